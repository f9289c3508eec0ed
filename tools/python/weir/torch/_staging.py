"""Collectives through gloo, on copies in pinned memory. The caller waits for none of it, so compute goes on."""

import atexit
import sys
import threading
import time
from collections.abc import Callable, Sequence
from typing import Any
from weakref import WeakValueDictionary

import torch
import torch.distributed as dist

from .. import Event
from ._handles import stream_of
from ._side_streams import SideStreams
from ._work import Work

Twin = Callable[[Any], Any]
"""Gives the copy of a tensor, or of each one in a list."""

_THREADS = "weir-gloo"


class Staging:
    def __init__(self) -> None:
        self._downloads = SideStreams("PyTorch's downloads for gloo")
        self._uploads = SideStreams("PyTorch's uploads for gloo")
        self._lock = threading.Lock()
        self._last_issued = threading.Event()
        self._last_issued.set()
        self._skipped_for: str | None = None
        self._last_on: WeakValueDictionary[int, Event] = WeakValueDictionary()
        self._thread_name = f"{_THREADS} {id(self)}"

    def finish(self) -> None:
        """Waits for the collectives that are under way, since other ranks need them. Gloo's timeout bounds that."""
        _join(self._thread_name, None)

    def run(
        self,
        issue: Callable[[Twin], dist.Work],
        inputs: Sequence[torch.Tensor],
        outputs: Sequence[torch.Tensor],
        after: Callable[[dist.Work, Work, Twin], None] | None = None,
        is_message: bool = False,
    ) -> Work:
        """Downloads the inputs, has `issue` give the copies to gloo, and then uploads the outputs."""
        on_device = {id(each): each for each in (*inputs, *outputs) if not each.is_cpu}
        copies = {key: _pinned_like(each) for key, each in on_device.items()}

        def twin(given: Any) -> Any:
            return [twin(each) for each in given] if isinstance(given, list | tuple) else copies.get(id(given), given)

        work, issued, ended = Work(list(outputs)), threading.Event(), Event().hold()

        def carry_out(turn: threading.Event, ready: list[torch.Event]) -> None:
            failure = None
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
                failure = error
            ended.signal()
            work.end(failure)

        # Collectives on one storage take effect in order, as on a stream. A message keeps no such order, since a send
        # may have to pass a receive into another part of the same storage.
        storages = set() if is_message else {each.untyped_storage().data_ptr() for each in on_device.values()}
        with self._lock:
            earlier = [hold for each in storages if (hold := self._last_on.get(each))]
            devices = {each.device for each in on_device.values()}
            ready = [self._download(device, earlier, inputs, twin) for device in devices]
            # A thread for each, since a send may not end until a later receive has begun.
            threading.Thread(
                target=carry_out, args=(self._last_issued, ready), name=self._thread_name, daemon=True
            ).start()
            self._last_issued = issued
            self._last_on.update(dict.fromkeys(storages, ended))
        return work

    def _download(
        self, device: torch.device, earlier: list[Event], inputs: Sequence[torch.Tensor], twin: Twin
    ) -> torch.Event:
        with self._downloads.after_current(device) as stream:
            own = stream_of(stream)
            recoveries = own.info.recoveries
            for hold in earlier:
                own.wait(hold)
            for each in inputs:
                if each.device == device:
                    twin(each).copy_(each.data, non_blocking=True)
            downloaded = stream.record_event()
        if own.info.recoveries != recoveries:
            self._skipped_for = "a failed stream, which another thread has recovered"
        return downloaded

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


def _join(name: str, seconds: float | None) -> None:
    start = time.monotonic()
    for thread in threading.enumerate():
        if thread.name.startswith(name) and thread is not threading.current_thread():
            thread.join(seconds and max(start + seconds - time.monotonic(), 0))


@atexit.register
def _let_threads_end() -> None:
    """A rank that has failed must not wait for the others. But a thread that is in PyTorch's C++ at exit may abort."""
    _join(_THREADS, 1 if hasattr(sys, "last_value") else None)
