"""Buffers."""

from typing import TYPE_CHECKING, Self

from . import _interop, _native
from ._choices import Access, Memory, access_of
from ._object import Array, Resource

if TYPE_CHECKING:
    from ._device import Device
    from ._stream import Stream


class Buffer(Resource, _native.Range):
    """Bytes of a device's memory. Device.allocate and Stream.allocate make one.

    buffer[a:b] is a Buffer for a range of its bytes, which every call takes. Closing a buffer closes its ranges, and
    its memory is reused only when queued work and every view are done with it. Where the host can reach the memory, it
    has the buffer protocol; that waits for nothing, so sync first.
    """

    __slots__ = ()

    @classmethod
    def from_handle(cls, handle: int) -> Self:
        """The whole buffer that has this id in C, which stays its owner's."""
        return _native.buffer_borrow(cls, handle)

    @classmethod
    def find(cls, address: int) -> Self:
        """The range from `address` to the end of the live buffer that contains it, which stays its owner's."""
        handle, offset = _native.buffer_find(address)
        return cls.from_handle(handle)[offset:]

    @classmethod
    def wrap(cls, device: "Device", array: Array) -> Self:
        """A pinned buffer that is the memory of a contiguous array, which it keeps alive."""
        return _native.buffer_wrap_array(cls, device, array)

    @classmethod
    def wrap_address(
        cls,
        device: "Device",
        address: int,
        size: int,
        memory: Memory | str = Memory.PINNED,
        *,
        owner: object = None,
        read_only: bool = False,
    ) -> Self:
        """A buffer of memory that stays the caller's. It keeps `owner` alive for as long as it needs that memory."""
        return _native.buffer_wrap_address(cls, device, Memory.of(memory), address, size, read_only, owner)

    @classmethod
    def from_dlpack(cls, device: "Device", source: _interop.HasDLPack) -> Self:
        """A buffer that is the memory of another library's contiguous tensor, on the host or on `device`.

        It waits for that library's work on the tensor, so any stream may use the buffer at once.
        """
        memory, (address, size, read_only, owner) = _interop.take_tensor(device, source)
        return cls.wrap_address(device, address, size, memory, owner=owner, read_only=read_only)

    @property
    def device(self) -> "Device":
        """The device whose memory it is."""
        from ._device import Device

        return Device.from_handle(_native.buffer_info(self)[0])

    @property
    def memory(self) -> Memory:
        """Its kind of memory."""
        return Memory(_native.buffer_info(self)[1])

    @property
    def address(self) -> int:
        """The address of its first byte. For opaque memory that is only a name, which find() knows."""
        return _native.buffer_pointer(self)

    @property
    def access(self) -> Access:
        """What a kernel that is given it is taken to do."""
        return Access(self._access)

    def with_access(self, access: Access | str) -> Self:
        """The same bytes, declared to be only read, or only written. What is read-only stays so."""
        return _native.buffer_with_access(self, access_of(access))

    def use(self, stream: "Stream", access: Access | str = Access.READ_WRITE) -> None:
        """Declares that the stream's work so far uses the buffer in a way that Weir cannot see."""
        _native.buffer_use(self, stream, Access.of(access))

    def use_until_release(self, stream: "Stream") -> None:
        """Declares the same of all the work that the stream gets until the buffer is released."""
        _native.buffer_use_until_release(self, stream)

    def __dlpack_device__(self) -> tuple[int, int]:
        """DLPack's type and number of its device. Opaque memory has none, and raises BufferError."""
        return _interop.place_of(self)

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        """Its bytes as a DLPack vector of uint8. It first waits for the work on the buffer, unless `stream` is -1."""
        return _interop.give_tensor(self, stream, max_version, dl_device, copy)

    def _identity(self) -> tuple[object, ...]:
        return self.handle, self.offset, self.size

    def __repr__(self) -> str:
        return f"{super().__repr__()[:-1]}, bytes {self.offset}:{self.offset + self.size}>"
