"""A collective that is under way."""

import threading
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist


class Work(dist.Work):
    """It is complete once its results are in place, so any stream may then use them."""

    def __init__(self, outputs: list[torch.Tensor]) -> None:
        super().__init__()
        self._outputs = outputs
        self._error: BaseException | None = None
        self._done = threading.Event()
        # With devices, a future makes the stream of whoever waits for it follow the work of its callbacks.
        devices: set[int | str | torch.device] = {each.device for each in outputs if not each.is_cpu}
        self._ended: torch.futures.Future[Any] = torch.futures.Future(devices=list(devices))
        self.source: int | None = None
        # Only a callback that raises gives a future an error that PyTorch's C++ sees. It must not refer to this
        # object, since the collector cannot see through a future.
        self._future = self._ended.then(lambda ended: ended.wait() or outputs)

    def end(self, error: BaseException | None) -> None:
        self._error = error
        self._done.set()
        if error:
            self._ended.set_exception(error if isinstance(error, Exception) else RuntimeError(repr(error)))
        else:
            self._ended.set_result(None)

    def wait(self, timeout: timedelta | None = None) -> bool:
        if not self._done.wait(timeout.total_seconds() if timeout else None):
            raise dist.DistBackendError(f"weir: the collective is not done after {timeout}")
        if self._error:
            raise self._error
        return True

    def get_future(self) -> torch.futures.Future[list[torch.Tensor]]:
        return self._future

    def is_completed(self) -> bool:
        return self._done.is_set()

    def is_success(self) -> bool:
        return self._done.is_set() and not self._error

    def exception(self) -> BaseException | None:
        return self._error

    def result(self) -> list[torch.Tensor]:
        self.wait()
        return self._outputs

    def _source_rank(self) -> int:
        if self.source is None:
            raise RuntimeError("weir: only a receive from any rank that has ended has a source")
        return self.source


def all_of(parts: list[Work], outputs: list[torch.Tensor]) -> Work:
    """Ends when they all have, with the first of their errors."""
    whole = Work(outputs)

    def go_on(rest: list[Work], error: BaseException | None) -> None:
        while rest and rest[0].is_completed():
            rest, error = rest[1:], error or rest[0].exception()
        if rest:
            rest[0].get_future().add_done_callback(lambda _: go_on(rest, error))
        else:
            whole.end(error)

    go_on(parts, None)
    return whole
