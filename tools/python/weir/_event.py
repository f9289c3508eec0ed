"""Events."""

from collections.abc import Callable, Generator
from contextlib import suppress
from typing import Any, Self

from . import _native
from ._errors import Error, to_status
from ._object import Resource


class Event(Resource):
    """A moment in a stream, or a signal from the host. It belongs to no device, and asyncio can await it."""

    __slots__ = ()

    def __new__(cls, *, timing: bool = False) -> Self:
        """A new event, which is complete. With `timing` it notes when each record is reached."""
        return _native.event_create(cls, timing)

    @classmethod
    def from_handle(cls, handle: int) -> Self:
        """The event that has this id in C, which stays its owner's."""
        return _native.borrow(cls, "event", handle)

    def query(self) -> bool:
        """Whether its work is done. It raises that work's failure."""
        return _native.event_query(self)

    def sync(self, timeout: float | None = None) -> None:
        """Waits for its work, and raises that work's failure, or NotReadyError after `timeout` seconds."""
        _native.event_sync(self, timeout)

    def hold(self) -> Self:
        """Makes it pending until signal(), and returns it. If it is closed or collected first, its waiters fail."""
        _native.event_hold(self)
        return self

    def signal(self, error: BaseException | None = None) -> None:
        """Ends a hold. With an `error`, its waiters fail."""
        _native.event_signal(self, *((0, b"") if error is None else to_status(error)))

    def notify(self, callback: Callable[[Error | None], object]) -> None:
        """Calls `callback` once, on one of Weir's threads, with the failure of its work or None."""
        _native.event_notify(self, callback)

    def seconds_since(self, start: "Event") -> float:
        """The time from `start` to this. Both are timing events of one device, and done."""
        return _native.event_elapsed(start, self) / 1e9

    def __await__(self) -> Generator[Any, None, None]:
        """Waits for what it holds now, and raises that work's failure. Cancelling the task leaves the work alone."""
        if self.query():
            return
        import asyncio  # it takes longer to import than all the rest

        loop = asyncio.get_running_loop()
        outcome: asyncio.Future[Error | None] = loop.create_future()

        def settle(error: Error | None) -> None:
            if not outcome.cancelled():
                outcome.set_result(error)

        def wake(error: Error | None) -> None:
            with suppress(RuntimeError):  # the loop has been closed, so nobody waits
                loop.call_soon_threadsafe(settle, error)

        self.notify(wake)
        error = yield from outcome
        if error is not None:
            raise error
