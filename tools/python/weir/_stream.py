"""Streams."""

import traceback
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from inspect import iscoroutinefunction
from types import TracebackType
from typing import TYPE_CHECKING, Any, ParamSpec, Self

from . import _native
from ._buffer import Buffer
from ._choices import Access, Memory, Priority, Role, memory_of
from ._errors import Error, NotReadyError, UnsupportedError, to_c_text, to_status
from ._event import Event
from ._graph import Graph
from ._info import StreamInfo
from ._object import Array, Resource

if TYPE_CHECKING:
    from ._device import Device

_Args = ParamSpec("_Args")


def _run_host_function(function: Callable[[], object]) -> tuple[int, bytes] | None:
    try:
        function()
    except BaseException as error:
        status, message = to_status(error)
        frames = traceback.format_tb(error.__traceback__)[1:]
        return status, b"\n".join([message, *(to_c_text(frame.rstrip()) for frame in frames)])
    return None


class Stream(Resource):
    """A queue whose work runs in order, and independently of other streams. Device.create_stream makes one.

    A call that queues work returns at once, and a failure of that work is raised by the next sync. The end of a `with`
    block syncs, unless an exception ends it, and then closes the stream.
    """

    __slots__ = ()

    @classmethod
    def from_handle(cls, handle: int) -> Self:
        """The stream that has this id in C, which stays its owner's."""
        return _native.borrow(cls, "stream", handle)

    @property
    def device(self) -> "Device":
        """The device that it runs on."""
        from ._device import Device

        return Device.from_handle(_native.stream_info(self)[0])

    @property
    def info(self) -> StreamInfo:
        """Its name, and how much it has yet to do."""
        _, name, priority, role, operations, callbacks, capturing, recoveries = _native.stream_info(self)
        return StreamInfo(name, Priority(priority), Role(role), operations, callbacks, bool(capturing), recoveries)

    def allocate(self, size: int, memory: Memory | str = Memory.DEVICE) -> Buffer:
        """`size` bytes for this stream's later work. The host, and other streams, must wait for this one first."""
        return _native.buffer_alloc(Buffer, self, size, memory_of(memory))

    def upload(self, dst: Buffer, src: Array, *, staged: bool = False) -> None:
        """Queues a copy of an array's elements, in C order, to a buffer of as many bytes.

        The array is kept alive, and is read when the stream gets there. With `staged` it is read during the call.
        """
        if staged:
            _native.upload_staged(self, dst, src)
        else:
            _native.upload(self, dst, src)

    def download(self, dst: Array, src: Buffer) -> None:
        """Queues a copy of a buffer to the elements of an array of as many bytes, which is kept alive until then."""
        _native.download(self, dst, src)

    def copy(self, dst: Buffer, src: Buffer) -> None:
        """Queues a copy between buffers of the same size, of any devices."""
        _native.copy(self, dst, src)

    def fill(self, dst: Buffer, pattern: int | Array) -> None:
        """Queues a fill with one byte, or with a pattern of 1, 2, 4, 8 or 16 bytes such as numpy.float32(1)."""
        _native.fill(self, dst, pattern)

    def record(self, event: Event | None = None) -> Event:
        """Makes `event`, or a new one, stand for the work queued so far, and returns it."""
        return _native.event_record(_native.event_create(Event, False) if event is None else event, self)

    def wait(self, other: "Event | Stream") -> None:
        """Makes later work wait for an event, or for another stream's work so far, and inherit its failure."""
        _native.stream_wait(self, other)

    def wait_buffer(self, buffer: Buffer, access: Access | str = Access.READ_WRITE) -> None:
        """Makes later work wait for other streams' writes to the whole buffer, and unless it only reads, their reads."""
        _native.stream_wait_buffer(self, buffer, Access.of(access))

    def call(self, function: Callable[_Args, object], /, *args: _Args.args, **keywords: _Args.kwargs) -> None:
        """Queues a call, which runs on one of Weir's threads and may not wait. An exception fails the stream."""
        if not callable(function):
            raise TypeError(f"expected a function, not {type(function).__name__}")
        if iscoroutinefunction(function):
            raise TypeError("a stream cannot run a coroutine; in asyncio, await the stream instead")
        name = to_c_text(getattr(function, "__name__", type(function).__name__)[:40])
        _native.stream_call(self, partial(_run_host_function, partial(function, *args, **keywords)), name)

    def notify(self, callback: Callable[[Error | None], object]) -> None:
        """Calls `callback` once, with the failure of the work so far or None. It holds up no work, and may wait."""
        _native.stream_notify(self, callback)

    def query(self) -> bool:
        """Whether the work so far is done. It raises the stream's failure."""
        return _native.stream_query(self)

    def sync(self, timeout: float | None = None) -> None:
        """Waits for the work so far, and raises the stream's failure, or NotReadyError after `timeout` seconds."""
        _native.stream_sync(self, timeout)

    def sync_callbacks(self, timeout: float | None = None) -> None:
        """Waits until the callbacks queued so far have returned."""
        _native.stream_sync_callbacks(self, timeout)

    def flush(self, timeout: float | None = None) -> None:
        """Waits until the work so far has reached the driver."""
        _native.stream_flush(self, timeout)

    def recover(self, timeout: float | None = None) -> None:
        """A sync, after which a stream that has failed runs new work again. It still raises that failure."""
        _native.stream_recover(self, timeout)

    def cancel(self) -> None:
        """Fails the stream with CancelledError, and drops the work that has not started."""
        _native.stream_cancel(self)

    @contextmanager
    def capture(self, name: str | None = None, *, native: bool = True) -> Iterator[Graph]:
        """Records the work of a `with` block and runs none of it. The graph is ready when the block ends.

        Without `native`, the graph is never given to the plugin as a whole.
        """
        graph = _native.borrow(Graph, "graph", 0)
        _native.capture_begin(self, name, 0 if native else 1)
        try:
            yield graph
        except BaseException:
            graph.close()
            with suppress(Error):  # a closed instance takes no graph, so this discards it
                _native.capture_end(self, graph)
            raise
        _native.capture_end(self, graph)

    @property
    def last_operation(self) -> int:
        """During a capture, the number of the latest operation, by which the graph can update it."""
        return _native.capture_last_operation(self)

    def native(self) -> int:
        """The driver's own queue. It flushes first, so that what the caller adds comes after Weir's work."""
        queue = _native.stream_native(self)
        self.flush()
        return queue

    def __cuda_stream__(self) -> tuple[int, int]:
        """The protocol by which CUDA libraries share a stream."""
        if self.device.backend != "cuda":
            raise UnsupportedError(f"a stream of {self.device.backend} is not a CUDA stream")
        return 0, self.native()

    def __await__(self) -> Generator[Any, None, None]:
        """Waits in asyncio for the work so far."""
        return self.record().__await__()

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        try:
            if kind is None and not self.closed:
                self.sync()
        finally:
            with suppress(NotReadyError):  # a foreign stream that still has work is let go when this is collected
                self.close()
