"""Devices."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from types import TracebackType
from typing import Self

from . import _interop, _native
from ._buffer import Buffer
from ._choices import Capability, DeviceKind, Memory, NumberFormat, Priority, Role, memory_of
from ._errors import Error
from ._info import DeviceInfo, MemoryStats
from ._module import Module
from ._object import Array, Object
from ._stream import Stream

_NO_BOUND = 2**64 - 1


class Device(Object):
    """A device of any backend. It needs no closing; the end of a `with` block waits for all of its streams."""

    __slots__ = ()

    def __new__(cls, selector: str | None = None) -> Self:
        """Opens the first usable device that `selector` names, such as "cuda:1, cpu". None means $WEIR_DEVICE."""
        return _native.device_select(cls, selector)

    @classmethod
    def from_handle(cls, handle: int) -> Self:
        """The device that has this id in C."""
        return _native.borrow(cls, "device", handle)

    def sibling(self, index: int) -> Self:
        """Opens the device of the same backend that has this index, with the same options."""
        return _native.device_select_sibling(type(self), self, index)

    @property
    def backend(self) -> str:
        """The name of its plugin."""
        return str(_native.device_info(self)["backend"])

    @property
    def index(self) -> int:
        """Its number within its backend."""
        return int(_native.device_info(self)["index"])

    @property
    def info(self) -> DeviceInfo:
        """Its name, capabilities, memory and limits."""
        fields = _native.device_info(self)
        del fields["index"]
        peers = int.from_bytes(fields["peers"], "little")
        fields["peers"] = tuple(index for index in range(peers.bit_length()) if peers >> index & 1)
        fields["kind"] = DeviceKind(fields["kind"])
        fields["capabilities"] = Capability(fields["capabilities"])
        fields["number_formats"] = NumberFormat(fields["number_formats"])
        return DeviceInfo(**fields)

    def create_stream(
        self,
        foreign: _interop.HasCudaStream | None = None,
        *,
        name: str | None = None,
        priority: Priority | str = Priority.NORMAL,
        role: Role | str = Role.COMPUTE,
        max_pending: int = 0,
        fail_when_full: bool = False,
        reuse_waits: bool = True,
    ) -> Stream:
        """A new stream, or one that wraps another library's CUDA stream `foreign` and keeps that alive.

        With `max_pending` operations queued, more wait for room, or raise if `fail_when_full`. Without `reuse_waits` it
        never waits for another stream in order to reuse memory.
        """
        native = 0 if foreign is None else _interop.cuda_stream_of(foreign, self)
        flags = (1 if fail_when_full else 0) | (0 if reuse_waits else 2)
        return _native.stream_create(
            Stream, self, name, Priority.of(priority), Role.of(role), flags, max_pending, foreign, native
        )

    def allocate(self, size: int, memory: Memory | str = Memory.DEVICE) -> Buffer:
        """`size` bytes with undefined contents, which any stream may use at once."""
        return _native.buffer_alloc(Buffer, self, size, memory_of(memory))

    def load_module(self, source: str | os.PathLike[str] | Array) -> Module:
        """Loads kernels from a path, with or without the ending that `weir build-kernel` adds, or from an image."""
        if isinstance(source, str | os.PathLike):
            return _native.module_load_file(Module, self, os.fsencode(source))
        return _native.module_load(Module, self, source)

    def sync(self, timeout: float | None = None) -> None:
        """Waits for every stream of the device, as Stream.sync does."""
        _native.device_sync(self, timeout)

    def memory_stats(self, memory: Memory | str = Memory.DEVICE) -> MemoryStats:
        """What the pool holds of one kind of memory."""
        return MemoryStats(**_native.device_memory_stats(self, Memory.of(memory)))

    def reset_memory_stats(
        self, memory: Memory | str = Memory.DEVICE, *, peaks: bool = True, totals: bool = True
    ) -> None:
        """Starts the peaks again from the present figures, and the totals from zero."""
        _native.device_reset_memory_stats(self, Memory.of(memory), (1 if peaks else 0) | (2 if totals else 0))

    def set_memory_cap(self, size: int | None, memory: Memory | str = Memory.DEVICE) -> None:
        """Bounds the released bytes that the pool keeps. None is no bound."""
        _native.device_set_memory_cap(self, Memory.of(memory), _NO_BOUND if size is None else size)

    def set_memory_limit(self, size: int | None, memory: Memory | str = Memory.DEVICE) -> None:
        """Bounds the bytes in use; an allocation past that raises OutOfMemoryError. None is no bound."""
        _native.device_set_memory_limit(self, Memory.of(memory), _NO_BOUND if size is None else size)

    def trim(self) -> None:
        """Gives the driver back the memory that nothing needs."""
        _native.device_trim(self)

    @contextmanager
    def current(self) -> Iterator[Self]:
        """Makes it the driver's current device on this thread for a `with` block, for calls into vendors' libraries."""
        _native.device_push(self)
        try:
            yield self
        finally:
            _native.device_pop(self)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        if kind is None:
            self.sync()

    def __repr__(self) -> str:
        try:
            return f"weir.Device('{self.backend}:{self.index}')"
        except Error:
            return super().__repr__()
