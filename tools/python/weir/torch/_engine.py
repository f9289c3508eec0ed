"""Collectives on the plugin's own engine, such as NCCL, with no copy through the host."""

from collections.abc import Callable, Sequence
from datetime import timedelta

import torch
import torch.distributed as dist
from torch._C._distributed_c10d import Store

from .. import Buffer, Communicator, DataType, Error, Reduction, Stream
from ._handles import buffer_of, device_of, stream_of
from ._side_streams import SideStreams
from ._switches import switch
from ._work import Work

_TYPES = {getattr(torch, each.name.lower()): each for each in DataType}
_REDUCTIONS: list[tuple[object, Reduction]] = [
    (dist.ReduceOp.SUM, Reduction.SUM),
    (dist.ReduceOp.PRODUCT, Reduction.PRODUCT),
    (dist.ReduceOp.MIN, Reduction.MIN),
    (dist.ReduceOp.MAX, Reduction.MAX),
    (dist.ReduceOp.AVG, Reduction.AVERAGE),
]

Collective = Callable[[Communicator, Stream, Buffer, Buffer], None]


def reduction_of(op: dist.ReduceOp, dtype: torch.dtype) -> tuple[DataType, Reduction] | None:
    """None for what only gloo can do."""
    return next(((_TYPES[dtype], own) for theirs, own in _REDUCTIONS if op == theirs and dtype in _TYPES), None)


class Engine:
    def __init__(self, communicator: Communicator, device: torch.device) -> None:
        self.communicator = communicator
        self._device = device
        self._streams = SideStreams("PyTorch's collectives")

    @staticmethod
    def agree(store: Store, rank: int, ranks: int, timeout: timedelta, device: torch.device) -> "Engine | None":
        """Waits for every rank. None unless all their plugins have the same engine."""
        own = torch.ops.weir.engine(device.index) if switch("WEIR_TORCH_ENGINE", True) else ""
        store.set(f"engine of {rank}", own)
        if {store.get(f"engine of {each}") for each in range(ranks)} != {own.encode()} or not own:
            return None
        if rank == 0:
            store.set("id", Communicator.make_id(device_of(device)).hex())
        shared_id = bytes.fromhex(store.get("id").decode())
        made = Communicator.from_id(
            device_of(device), shared_id, rank, ranks, name="PyTorch's", engine=own, timeout=timeout.total_seconds()
        )
        return Engine(made, device)

    def run(self, collective: Collective, outputs: Sequence[torch.Tensor], inputs: Sequence[torch.Tensor]) -> Work:
        """Each side is one array to the engine, and is packed into one unless it is so already."""
        for each in (*outputs, *inputs):
            if each.device != self._device or each.dtype != inputs[0].dtype:
                raise ValueError(f"expected {inputs[0].dtype} on {self._device}, not {each.dtype} on {each.device}")
        work = Work(list(outputs))
        with self._streams.after_current(self._device):
            src = _packed(inputs)
            in_place = len(inputs) == len(outputs) and all(a is b for a, b in zip(inputs, outputs))
            dst = src if in_place else _packed(outputs, fills=False)
            stream = stream_of(self._device)
            collective(self.communicator, stream, buffer_of(dst), buffer_of(src))
            if not _is_array(outputs):
                for each, part in zip(outputs, dst.split_with_sizes([each.numel() for each in outputs])):
                    each.data.copy_(part.view(each.shape))
        # Not the stream's own callbacks, which run in order: one of the future's may wait for a later collective.
        stream.record().notify(lambda error: work.end(_as_torch_error(error)))
        return work


def _as_torch_error(error: Error | None) -> Exception | None:
    return error and dist.DistBackendError(f"weir: {error}")


def _is_array(tensors: Sequence[torch.Tensor]) -> bool:
    return len(tensors) == 1 and tensors[0].is_contiguous()


def _packed(tensors: Sequence[torch.Tensor], fills: bool = True) -> torch.Tensor:
    if _is_array(tensors):
        return tensors[0]
    sizes = [each.numel() for each in tensors]
    made = torch.empty(sum(sizes), dtype=tensors[0].dtype, device=tensors[0].device)
    for each, part in zip(tensors if fills else (), made.split_with_sizes(sizes)):
        part.view(each.shape).copy_(each.data)
    return made
