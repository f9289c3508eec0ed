"""From PyTorch's objects to Weir's, which stay PyTorch's."""

import torch

from .. import Access, Buffer, Device, Stream

DeviceLike = torch.device | str | int | None


class _TorchStream(Stream):
    __slots__ = ()

    def recover(self, timeout: float | None = None) -> None:
        # The bridge must know, or it would read the tensors that the stream never wrote.
        torch.ops.weir.note_lost_work()
        super().recover(timeout)


def index_of(device: DeviceLike) -> int:
    """The index of a device weir, in any of the forms that PyTorch takes. None is the current device."""
    if isinstance(device, int):
        return device
    named = torch.device("weir" if device is None else device)
    if named.type != "weir":
        raise ValueError(f"expected a device weir, but got {named}")
    return torch.accelerator.current_device_index() if named.index is None else named.index


def device_of(device: DeviceLike = None) -> Device:
    """The Weir device behind "weir:N", or behind the current one."""
    return Device.from_handle(torch.ops.weir.device_handle(index_of(device)))


def stream_of(stream: torch.Stream | DeviceLike = None) -> Stream:
    """The Weir stream behind a torch.Stream, or behind a device's current stream."""
    if not isinstance(stream, torch.Stream):
        stream = torch.accelerator.current_stream(index_of(stream))
    index = index_of(stream.device)
    return _TorchStream.from_handle(stream.stream_id or torch.ops.weir.default_stream_handle(index))


def buffer_of(tensor: torch.Tensor, access: Access | str = Access.READ_WRITE) -> Buffer:
    """The bytes of a contiguous tensor that has elements, for work on the current stream of its device."""
    stream = stream_of(tensor.device)
    if not tensor.numel() or not tensor.is_contiguous() or tensor.is_conj() or tensor.is_neg():
        raise ValueError("expected a contiguous tensor that has elements, and no conjugate or negative bit")
    buffer = Buffer.find(tensor.data_ptr())[: tensor.nbytes].with_access(access)
    # The work must fail too if a failed stream never wrote the tensor.
    if buffer.access != Access.WRITE and torch.ops.weir.has_lost_work() and not stream.info.capturing:
        stream.wait_buffer(buffer, Access.READ)
    return buffer
