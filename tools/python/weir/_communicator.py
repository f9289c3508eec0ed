"""Communicators and their collectives."""

from typing import NamedTuple, Protocol, Self

from . import _native
from ._buffer import Buffer
from ._choices import DataType, Reduction
from ._device import Device
from ._errors import InvalidArgumentError
from ._object import Resource
from ._stream import Stream


class _MpiComm(Protocol):
    @property
    def handle(self) -> int: ...


class Send(NamedTuple):
    """A message to the rank `peer`, for Communicator.send_receive."""

    buffer: Buffer
    peer: int
    dtype: object = DataType.UINT8


class Receive(NamedTuple):
    """A message from the rank `peer`, for Communicator.send_receive."""

    buffer: Buffer
    peer: int
    dtype: object = DataType.UINT8


def _elements(dtype: object, *ends: tuple[str, Buffer | None, int]) -> tuple[int, DataType]:
    """The count and type of one block, from each end's name, buffer and number of blocks."""
    kind = DataType.of(dtype)
    counts = {}
    for name, buffer, blocks in ends:
        if not isinstance(buffer, Buffer):
            raise TypeError(f"expected a Buffer for {name}, not {type(buffer).__name__}")
        counts[name], rest = divmod(buffer.size, kind.itemsize * blocks)
        if rest:
            each = f" for each of {blocks} ranks" if blocks > 1 else ""
            raise InvalidArgumentError(f"{name}'s {buffer.size} bytes are no whole number of {kind.name.lower()}{each}")
    if len(set(counts.values())) > 1:
        raise InvalidArgumentError(f"dst has blocks of {counts['dst']} elements, and src of {counts['src']}")
    return counts.popitem()[1], kind


class Communicator(Resource):
    """Ranks that do collectives together, each on a stream of its own device.

    Every rank queues the same collectives in the same order. A buffer may be a range, and its size gives the count.
    `dtype` is a DataType, its name, or NumPy's or PyTorch's type. The calls that make a communicator wait for all ranks;
    `engine` insists on one such as "mpi" or "nccl", and `timeout` is the seconds to wait with nothing moving.
    """

    __slots__ = ()

    @staticmethod
    def make_id(device: Device) -> bytes:
        """What one rank makes, and passes to the others in any way, for from_id."""
        return _native.comm_make_id(device)

    @classmethod
    def from_id(
        cls,
        device: Device,
        shared_id: bytes,
        rank: int,
        ranks: int,
        *,
        name: str | None = None,
        engine: str | None = None,
        timeout: float | None = None,
    ) -> Self:
        """A communicator of the `ranks` callers that give this id."""
        return _native.comm_from_id(cls, device, shared_id, rank, ranks, (name, engine, timeout))

    @classmethod
    def from_mpi(
        cls,
        device: Device,
        comm: int | _MpiComm,
        *,
        name: str | None = None,
        engine: str | None = None,
        timeout: float | None = None,
    ) -> Self:
        """A communicator with the ranks of one of mpi4py 4, or of a valid MPI_Comm that is given as a number."""
        return _native.comm_from_mpi(
            cls, device, comm if isinstance(comm, int) else comm.handle, (name, engine, timeout)
        )

    @classmethod
    def from_handle(cls, handle: int) -> Self:
        """The communicator that has this id in C, which stays its owner's."""
        return _native.borrow(cls, "comm", handle)

    def split(
        self,
        color: int | None,
        key: int = 0,
        *,
        name: str | None = None,
        engine: str | None = None,
        timeout: float | None = None,
    ) -> Self | None:
        """A communicator of the ranks that give the same `color`, in the order of `key`; None for the color None."""
        return _native.comm_split(type(self), self, -1 if color is None else color, key, (name, engine, timeout))

    @property
    def device(self) -> Device:
        """This rank's device."""
        return Device.from_handle(_native.comm_info(self)[0])

    @property
    def rank(self) -> int:
        """This rank's number, from 0."""
        return _native.comm_info(self)[1]

    @property
    def ranks(self) -> int:
        """How many ranks there are."""
        return _native.comm_info(self)[2]

    @property
    def engine(self) -> str:
        """What moves the data, such as "mpi" or "nccl"."""
        return _native.comm_info(self)[3]

    def all_reduce(
        self, stream: Stream, dst: Buffer, src: Buffer, dtype: object, reduction: Reduction | str = Reduction.SUM
    ) -> None:
        """Every rank's `dst` gets the reduction of all their `src`. The two may be the same."""
        count, kind = _elements(dtype, ("dst", dst, 1), ("src", src, 1))
        _native.all_reduce(self, stream, dst, src, count, kind, Reduction.of(reduction))

    def reduce(
        self,
        stream: Stream,
        dst: Buffer | None,
        src: Buffer,
        dtype: object,
        reduction: Reduction | str = Reduction.SUM,
        *,
        root: int = 0,
    ) -> None:
        """The same for the root's `dst` alone. Other ranks may give None."""
        ends = [("dst", dst, 1)] if self.rank == root else []
        count, kind = _elements(dtype, *ends, ("src", src, 1))
        _native.reduce(self, stream, dst if ends else None, src, count, kind, Reduction.of(reduction), root)

    def broadcast(
        self, stream: Stream, dst: Buffer, src: Buffer | None, dtype: object = DataType.UINT8, *, root: int = 0
    ) -> None:
        """Every rank's `dst` gets the root's `src`. Other ranks may give None."""
        ends = [("src", src, 1)] if self.rank == root else []
        count, kind = _elements(dtype, ("dst", dst, 1), *ends)
        _native.broadcast(self, stream, dst, src if ends else None, count, kind, 0, root)

    def all_gather(self, stream: Stream, dst: Buffer, src: Buffer, dtype: object = DataType.UINT8) -> None:
        """`dst` has a block for each rank, and gets that rank's `src` there."""
        _native.all_gather(self, stream, dst, src, *_elements(dtype, ("dst", dst, self.ranks), ("src", src, 1)))

    def reduce_scatter(
        self, stream: Stream, dst: Buffer, src: Buffer, dtype: object, reduction: Reduction | str = Reduction.SUM
    ) -> None:
        """`src` has a block for each rank, whose `dst` gets the reduction of that block."""
        count, kind = _elements(dtype, ("dst", dst, 1), ("src", src, self.ranks))
        _native.reduce_scatter(self, stream, dst, src, count, kind, Reduction.of(reduction))

    def all_to_all(self, stream: Stream, dst: Buffer, src: Buffer, dtype: object = DataType.UINT8) -> None:
        """Block j of rank i's `src` goes to block i of rank j's `dst`."""
        ranks = self.ranks
        _native.all_to_all(self, stream, dst, src, *_elements(dtype, ("dst", dst, ranks), ("src", src, ranks)))

    def barrier(self, stream: Stream) -> None:
        """Later work on the stream waits until every rank's stream has reached its barrier. The caller does not."""
        _native.barrier(self, stream)

    def send_receive(self, stream: Stream, *messages: Send | Receive) -> None:
        """Sends and receives a group of messages at once. Ranks that swap data put both in one group."""
        rows = []
        for each in messages:
            if not isinstance(each, Send | Receive):
                raise TypeError(f"expected a Send or a Receive, not {type(each).__name__}")
            count, kind = _elements(each.dtype, ("the message", each.buffer, 1))
            rows.append((1 if isinstance(each, Send) else 2, each.peer, each.buffer, count, kind))
        _native.send_receive(self, stream, tuple(rows))

    def abort(self) -> None:
        """Fails the communicator, and cancels each stream that has yet to finish one of its operations."""
        _native.comm_abort(self)
