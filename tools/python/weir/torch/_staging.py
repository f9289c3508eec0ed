"""Collectives through gloo, on copies in pinned memory. The caller waits for none of it, so compute goes on."""

import atexit
import threading
import time
from collections.abc import Callable, Sequence
from typing import Any

import torch
import torch.distributed as dist

from ._side_streams import SideStreams
from ._work import Work

Twin = Callable[[Any], Any]
"""Gives the copy of a tensor, or of each one in a list."""

_THREAD = "weir-gloo"


class Staging:
    def __init__(self) -> None:
        self._downloads = SideStreams("PyTorch's downloads for gloo")
        self._uploads = SideStreams("PyTorch's uploads for gloo")
        self._lock = threading.Lock()
        self._last_issued = threading.Event()
        self._last_issued.set()
        self._skipped_for: str | None = None

    def run(
        self,
        issue: Callable[[Twin], dist.Work],
        inputs: Sequence[torch.Tensor],
        outputs: Sequence[torch.Tensor],
        after: Callable[[dist.Work, Work, Twin], None] | None = None,
    ) -> Work:
        """Downloads the inputs, has `issue` give the copies to gloo, and then uploads the outputs."""
        on_device = {id(each): each for each in (*inputs, *outputs) if not each.is_cpu}
        copies = {key: _pinned_like(each) for key, each in on_device.items()}

        def twin(given: Any) -> Any:
            return [twin(each) for each in given] if isinstance(given, list | tuple) else copies.get(id(given), given)

        ready = []
        for device in {each.device for each in on_device.values()}:
            with self._downloads.after_current(device) as stream:
                for each in inputs:
                    if each.device == device:
                        twin(each).copy_(each.data, non_blocking=True)
                ready.append(stream.record_event())
        work, issued = Work(list(outputs)), threading.Event()

        def carry_out(turn: threading.Event) -> None:
            try:
                try:
                    # Gloo matches the ranks' collectives by their order.
                    turn.wait()
                    self._await_inputs(ready)
                    in_gloo = issue(twin)
                finally:
                    issued.set()
                in_gloo.wait()
                if after:
                    after(in_gloo, work, twin)
                self._upload([each for each in outputs if not each.is_cpu], twin)
            except Exception as error:
                work.end(error)
            else:
                work.end(None)

        # A thread for each, since a send may not end until a later receive has begun.
        with self._lock:
            threading.Thread(target=carry_out, args=(self._last_issued,), name=_THREAD, daemon=True).start()
            self._last_issued = issued
        return work

    def _await_inputs(self, ready: list[torch.Event]) -> None:
        """Once this rank has skipped a collective, gloo would match its next one with the others' skipped one."""
        if self._skipped_for:
            raise dist.DistBackendError(f"weir: the group has skipped a collective, because of: {self._skipped_for}")
        try:
            for event in ready:
                event.synchronize()
        except RuntimeError as error:
            self._skipped_for = str(error)
            raise

    def _upload(self, outputs: list[torch.Tensor], twin: Twin) -> None:
        for device in {each.device for each in outputs}:
            with self._uploads.on(device) as stream:
                for each in outputs:
                    if each.device == device:
                        # Through .data, since a collective does not count as a change for autograd.
                        each.data.copy_(twin(each), non_blocking=True)
                stream.synchronize()


def _pinned_like(tensor: torch.Tensor) -> torch.Tensor:
    with torch.inference_mode(False):
        return torch.empty(tensor.shape, dtype=tensor.dtype, device="cpu", pin_memory=True)


@atexit.register
def _let_threads_end() -> None:
    """A thread that is still leaving PyTorch's C++ when Python ends would abort the process."""
    deadline = time.monotonic() + 1
    for thread in threading.enumerate():
        if thread.name == _THREAD:
            thread.join(max(deadline - time.monotonic(), 0))
