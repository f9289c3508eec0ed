"""Graphs."""

from typing import TYPE_CHECKING, Self

from . import _native
from ._buffer import Buffer
from ._choices import Access
from ._errors import InvalidArgumentError
from ._info import GraphInfo
from ._module import LaunchConfig
from ._object import Array, Resource

if TYPE_CHECKING:
    from ._stream import Stream


class Graph(Resource):
    """Work that Stream.capture has recorded. It keeps alive the buffers, arrays and functions that it uses.

    An update takes effect for the launches that are queued after it. Stream.last_operation gives an operation's number.
    """

    __slots__ = ()

    @classmethod
    def from_handle(cls, handle: int) -> Self:
        """The graph that has this id in C, which stays its owner's."""
        return _native.borrow(cls, "graph", handle)

    @property
    def info(self) -> GraphInfo:
        """How much it holds."""
        return GraphInfo(*_native.graph_info(self))

    def launch(self, stream: "Stream") -> None:
        """Queues all of its work as one operation, on any stream of its device."""
        _native.graph_launch(self, stream)

    def set_buffer(self, recorded: Buffer, replacement: Buffer) -> None:
        """Uses the whole buffer `replacement` wherever the capture used `recorded`, which may be closed by now."""
        for each in recorded, replacement:
            if not isinstance(each, Buffer):
                raise TypeError(f"expected a Buffer, not {type(each).__name__}")
            if not each._is_whole:
                raise InvalidArgumentError("a graph replaces whole buffers, and not ranges of them")
        if replacement.access == Access.READ and recorded.access != Access.READ:
            raise InvalidArgumentError("a read-only buffer cannot replace one that the graph may write")
        _native.graph_set_buffer(self, recorded.handle, replacement)

    def set_value(self, operation: int, argument: int, value: Array) -> None:
        """Gives a kernel's argument, counted from 0, another value of the same size."""
        _native.graph_set_value(self, operation, argument, value)

    def set_config(self, operation: int, config: LaunchConfig) -> None:
        """Gives a kernel's launch another grid."""
        _native.graph_set_grid(self, operation, config)

    def to_dot(self) -> str:
        """The graph in Graphviz's DOT language."""
        return _native.graph_to_dot(self)
