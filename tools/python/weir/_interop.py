"""The protocols by which other libraries share memory and streams: DLPack and __cuda_stream__."""

from typing import TYPE_CHECKING, Any, Protocol

from . import _native
from ._choices import Access, Capability, Memory
from ._errors import InvalidArgumentError, UnsupportedError

if TYPE_CHECKING:
    from ._buffer import Buffer
    from ._device import Device

# DLPack's numbers for the types of device.
_CPU, _CUDA, _CUDA_HOST, _ROCM, _ROCM_HOST, _CUDA_MANAGED = 1, 2, 3, 10, 11, 13
_HOST = (_CPU, 0)
_TYPES = {
    ("cuda", Memory.DEVICE): _CUDA,
    ("cuda", Memory.UNIFIED): _CUDA_MANAGED,
    ("hip", Memory.DEVICE): _ROCM,
}
_NO_WAIT = -1


class HasCudaStream(Protocol):
    def __cuda_stream__(self) -> tuple[int, int]: ...


class HasDLPack(Protocol):
    @property
    def __dlpack__(self) -> Any: ...  # its keywords differ between libraries and versions

    def __dlpack_device__(self) -> tuple[int, int]: ...


def cuda_stream_of(foreign: HasCudaStream, device: "Device") -> int:
    if not hasattr(foreign, "__cuda_stream__"):
        raise TypeError(f"expected an object with __cuda_stream__, not {type(foreign).__name__}")
    if device.backend != "cuda":
        raise UnsupportedError(f"a CUDA stream cannot be a stream of {device.backend}")
    version, native = foreign.__cuda_stream__()
    if version != 0:
        raise UnsupportedError(f"__cuda_stream__ is of version {version}, and Weir knows version 0")
    return native


def _host_reaches(buffer: "Buffer") -> bool:
    return buffer.memory != Memory.DEVICE or Capability.HOST_ACCESS in buffer.device.info.capabilities


def place_of(buffer: "Buffer") -> tuple[int, int]:
    device = buffer.device
    if kind := _TYPES.get((device.backend, buffer.memory)):
        return kind, device.index
    if _host_reaches(buffer):
        return _HOST
    raise BufferError(f"DLPack cannot describe the memory of {device.backend}; download it, or allocate pinned memory")


def give_tensor(
    buffer: "Buffer",
    stream: int | None,
    max_version: tuple[int, int] | None,
    wanted: tuple[int, int] | None,
    copy: bool | None,
) -> object:
    place = place_of(buffer) if wanted is None else (int(wanted[0]), wanted[1])
    if place != _HOST and place != place_of(buffer):
        raise BufferError(f"the buffer is on DLPack's device {place_of(buffer)}, and cannot be given on {place}")
    moves = place == _HOST and not _host_reaches(buffer)
    if moves and copy is False:
        raise BufferError("the host cannot reach this buffer without a copy")
    copies = moves or bool(copy)
    versioned = max_version is not None and max_version[0] >= 1
    if buffer.access == Access.READ and not copies and not versioned:
        raise BufferError("a read-only buffer needs DLPack 1.0, which can say that it is")

    if copies or stream != _NO_WAIT:
        with buffer.device.create_stream(name="DLPack", role="transfer") as own:
            own.wait_buffer(buffer, Access.READ if copies or buffer.access == Access.READ else Access.READ_WRITE)
            if copies:
                source, buffer = buffer, own.allocate(buffer.size, Memory.PINNED if moves else buffer.memory)
                own.copy(buffer, source)
    return _native.dlpack_export(buffer, place, versioned, copies)


def _capsule_of(source: HasDLPack, stream: int | None) -> object:
    try:
        return source.__dlpack__(stream=stream, max_version=(1, 0))
    except TypeError:  # the standard's way to tell a library from before DLPack 1.0
        return source.__dlpack__(stream=stream)


def take_tensor(device: "Device", source: HasDLPack) -> tuple[Memory, tuple[int, int, bool, object]]:
    if not hasattr(source, "__dlpack__"):
        raise TypeError(f"expected an object with __dlpack__, not {type(source).__name__}")
    kind, index = source.__dlpack_device__()
    if kind in (_CPU, _CUDA_HOST, _ROCM_HOST):
        return Memory.PINNED, _native.dlpack_import(_capsule_of(source, None))
    memory = next((each for each in Memory if _TYPES.get((device.backend, each)) == kind), None)
    if memory is None or (memory == Memory.DEVICE and index != device.index):
        raise InvalidArgumentError(f"the tensor is on DLPack's device ({kind:d}, {index}), which is not {device!r}")
    # The producer makes this stream wait for its own work, and the end of the block waits for the stream.
    with device.create_stream(name="DLPack", role="transfer") as own:
        return memory, _native.dlpack_import(_capsule_of(source, own.native()))
