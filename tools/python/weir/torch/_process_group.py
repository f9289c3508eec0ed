"""The backend "weir" of torch.distributed: each collective goes to the plugin's engine if it can, and else to gloo.

That choice depends only on what all ranks must give alike, so they all make the same one.
"""

from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor
from torch._C import _distributed_c10d as c10d

from ._engine import Engine, reduction_of
from ._staging import Staging, Twin
from ._work import Work, all_of


def _flat(lists: Sequence[Sequence[Tensor]]) -> list[Tensor]:
    return [each for some in lists for each in some]


def _options(kind: Callable[[], Any], given: Any, **fields: object) -> Any:
    """ProcessGroup's methods also take the main option alone, in place of the whole."""
    if hasattr(given, "timeout"):
        return given
    made = kind()
    for name, value in fields.items():
        if value is not None:
            setattr(made, name, value)
    return made


class ProcessGroup(dist.ProcessGroup):
    def __init__(self, store: c10d.Store, rank: int, size: int, timeout: timedelta) -> None:
        super().__init__(rank, size)  # type: ignore[call-arg,arg-type]
        self._store, self._timeout = c10d.PrefixStore("weir", store), timeout
        self._gloo: Any = dist.ProcessGroupGloo(c10d.PrefixStore("gloo", store), rank, size, timeout)
        self._staging = Staging()
        self._engine: Engine | None = None
        self._has_agreed = False
        self._name = self._description = ""

    @property
    def engine(self) -> str:
        """What moves the device's tensors, such as "nccl" or "gloo". The first collective decides."""
        return self._engine.communicator.engine if self._engine else "gloo"

    def _engine_for(self, tensors: Sequence[Tensor]) -> Engine | None:
        if not all(each.device.type == "weir" for each in tensors) or not sum(each.numel() for each in tensors):
            return None
        if not self._has_agreed:
            self._engine = Engine.agree(self._store, self.rank(), self.size(), self._timeout, tensors[0].device)
            self._has_agreed = True
        return self._engine

    def _reduce_by_gloo(
        self, issue: Callable[[Twin, Any], dist.Work], opts: Any, inputs: list[Tensor], outputs: list[Tensor]
    ) -> Work:
        """Gloo has no average."""
        if not opts.reduceOp == dist.ReduceOp.AVG:
            return self._staging.run(lambda twin: issue(twin, opts), inputs, outputs)
        summed = type(opts)()
        summed.timeout = opts.timeout
        if hasattr(opts, "rootRank"):
            summed.rootRank = opts.rootRank

        def divide(_in_gloo: dist.Work, _work: Work, twin: Twin) -> None:
            with torch.inference_mode():
                for each in twin(outputs):
                    is_whole = not each.is_floating_point() and not each.is_complex()
                    each.data.div_(self.size(), rounding_mode="trunc" if is_whole else None)

        return self._staging.run(lambda twin: issue(twin, summed), inputs, outputs, divide)

    def allreduce(self, tensors: list[Tensor] | Tensor, opts: Any = None) -> Work:  # type: ignore[override]
        tensors = [tensors] if isinstance(tensors, Tensor) else tensors
        opts = _options(c10d.AllreduceOptions, opts, reduceOp=opts)
        how = reduction_of(opts.reduceOp, tensors[0].dtype)
        if how and len(tensors) == 1 and (engine := self._engine_for(tensors)):
            return engine.run(lambda comm, *ends: comm.all_reduce(*ends, *how), tensors, tensors)
        return self._reduce_by_gloo(lambda twin, o: self._gloo.allreduce(twin(tensors), o), opts, tensors, tensors)

    def allreduce_coalesced(self, tensors: list[Tensor], opts: Any = None) -> Work:
        opts = _options(c10d.AllreduceCoalescedOptions, opts)
        how = reduction_of(opts.reduceOp, tensors[0].dtype)
        if how and (engine := self._engine_for(tensors)):
            return engine.run(lambda comm, *ends: comm.all_reduce(*ends, *how), tensors, tensors)
        return self._reduce_by_gloo(
            lambda twin, o: self._gloo.allreduce_coalesced(twin(tensors), o), opts, tensors, tensors
        )

    def reduce(self, tensors: list[Tensor], opts: Any = None) -> Work:  # type: ignore[override]
        opts = _options(c10d.ReduceOptions, opts)
        how, root = reduction_of(opts.reduceOp, tensors[0].dtype), opts.rootRank
        if how and len(tensors) == 1 and (engine := self._engine_for(tensors)):
            return engine.run(lambda comm, *ends: comm.reduce(*ends, *how, root=root), tensors, tensors)
        outputs = tensors if root == self.rank() else []
        return self._reduce_by_gloo(lambda twin, o: self._gloo.reduce(twin(tensors), o), opts, tensors, outputs)

    def broadcast(self, tensors: list[Tensor] | Tensor, opts: Any = None) -> Work:  # type: ignore[override]
        tensors = [tensors] if isinstance(tensors, Tensor) else tensors
        opts = _options(c10d.BroadcastOptions, opts, rootRank=opts)
        if len(tensors) == 1 and (engine := self._engine_for(tensors)):
            return engine.run(lambda comm, *ends: comm.broadcast(*ends, root=opts.rootRank), tensors, tensors)
        inputs = tensors if opts.rootRank == self.rank() else []
        return self._staging.run(lambda twin: self._gloo.broadcast(twin(tensors), opts), inputs, tensors)

    def allgather(self, outputs: list[list[Tensor]], inputs: list[Tensor], opts: Any = None) -> Work:  # type: ignore[override]
        opts = _options(c10d.AllgatherOptions, opts)
        is_even = len(inputs) == 1 and all(each.shape == inputs[0].shape for each in outputs[0])
        if is_even and (engine := self._engine_for(_flat(outputs))):
            return engine.run(lambda comm, *ends: comm.all_gather(*ends), outputs[0], inputs)
        return self._staging.run(
            lambda twin: self._gloo.allgather(twin(outputs), twin(inputs), opts), inputs, _flat(outputs)
        )

    def all_gather_single(self, output: Tensor, input: Tensor, opts: Any = None) -> Work:
        opts = _options(c10d.AllgatherOptions, opts)
        if engine := self._engine_for([output]):
            return engine.run(lambda comm, *ends: comm.all_gather(*ends), [output], [input])
        return self._staging.run(
            lambda twin: self._gloo._allgather_base(twin(output).view(-1), twin(input).reshape(-1), opts),
            [input],
            [output],
        )

    def reduce_scatter(self, outputs: list[Tensor], inputs: list[list[Tensor]], opts: Any = None) -> Work:  # type: ignore[override]
        opts = _options(c10d.ReduceScatterOptions, opts)
        how = reduction_of(opts.reduceOp, outputs[0].dtype)
        is_even = len(outputs) == 1 and all(each.shape == inputs[0][0].shape for each in inputs[0])
        if how and is_even and (engine := self._engine_for(inputs[0])):
            return engine.run(lambda comm, *ends: comm.reduce_scatter(*ends, *how), outputs, inputs[0])
        return self._reduce_by_gloo(
            lambda twin, o: self._gloo.reduce_scatter(twin(outputs), twin(inputs), o), opts, _flat(inputs), outputs
        )

    def reduce_scatter_single(self, output: Tensor, input: Tensor, opts: Any = None) -> Work:
        opts = _options(c10d.ReduceScatterOptions, opts)
        how = reduction_of(opts.reduceOp, output.dtype)
        if how and (engine := self._engine_for([input])):
            return engine.run(lambda comm, *ends: comm.reduce_scatter(*ends, *how), [output], [input])
        return self._reduce_by_gloo(
            lambda twin, o: self._gloo._reduce_scatter_base(twin(output).view(-1), twin(input).reshape(-1), o),
            opts,
            [input],
            [output],
        )

    def all_gather_single_coalesced(self, outputs: list[Tensor], inputs: list[Tensor], opts: Any = None) -> Work:
        return all_of([self.all_gather_single(*pair, opts) for pair in zip(outputs, inputs, strict=True)], outputs)

    def reduce_scatter_single_coalesced(self, outputs: list[Tensor], inputs: list[Tensor], opts: Any = None) -> Work:
        return all_of([self.reduce_scatter_single(*pair, opts) for pair in zip(outputs, inputs, strict=True)], outputs)

    def all_to_all_single(
        self, output: Tensor, input: Tensor, output_splits: list[int], input_splits: list[int], opts: Any = None
    ) -> Work:
        # One rank's splits may be even while another's are not, so this is always gloo's.
        opts = _options(c10d.AllToAllOptions, opts)
        return self._staging.run(
            lambda twin: self._gloo.alltoall_base(twin(output), twin(input), output_splits, input_splits, opts),
            [input],
            [output],
        )

    def alltoall(self, outputs: list[Tensor], inputs: list[Tensor], opts: Any = None) -> Work:
        opts = _options(c10d.AllToAllOptions, opts)
        return self._staging.run(lambda twin: self._gloo.alltoall(twin(outputs), twin(inputs), opts), inputs, outputs)

    def gather(self, outputs: list[list[Tensor]], inputs: list[Tensor], opts: Any = None) -> Work:  # type: ignore[override]
        opts = _options(c10d.GatherOptions, opts)
        return self._staging.run(
            lambda twin: self._gloo.gather(twin(outputs), twin(inputs), opts), inputs, _flat(outputs)
        )

    def scatter(self, outputs: list[Tensor], inputs: list[list[Tensor]], opts: Any = None) -> Work:  # type: ignore[override]
        opts = _options(c10d.ScatterOptions, opts)
        return self._staging.run(
            lambda twin: self._gloo.scatter(twin(outputs), twin(inputs), opts), _flat(inputs), outputs
        )

    def send(self, tensors: list[Tensor], peer: int, tag: int) -> Work:
        return self._staging.run(lambda twin: self._gloo.send(twin(tensors), peer, tag), tensors, [], is_message=True)

    def recv(self, tensors: list[Tensor], peer: int, tag: int) -> Work:
        # A shorter message leaves the rest of the tensor as it was.
        return self._staging.run(
            lambda twin: self._gloo.recv(twin(tensors), peer, tag), tensors, tensors, is_message=True
        )

    def recv_anysource(self, tensors: list[Tensor], tag: int) -> Work:
        def note_source(in_gloo: dist.Work, work: Work, _twin: Twin) -> None:
            work.source = in_gloo._source_rank()

        return self._staging.run(
            lambda twin: self._gloo.recv_anysource(twin(tensors), tag), tensors, tensors, note_source, is_message=True
        )

    def barrier(self, opts: Any = None) -> Work:
        opts = _options(c10d.BarrierOptions, opts)
        return self._staging.run(lambda _twin: self._gloo.barrier(opts), [], [])

    def shutdown(self) -> None:
        self._staging.finish()
        if self._engine:
            self._engine.communicator.close()

    def abort(self) -> None:
        if self._engine:
            self._engine.communicator.abort()

    # PyTorch's C++ keeps these in a backend of each device, which a group that is written in Python lacks.
    def getBackendName(self) -> str:
        return "weir"

    def getGroupName(self) -> str:
        return self._name

    def setGroupName(self, name: str) -> None:
        self._name = name

    def getGroupDesc(self) -> str:
        return self._description

    def setGroupDesc(self, description: str) -> None:
        self._description = description
