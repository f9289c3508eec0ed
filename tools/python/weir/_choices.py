"""Weir's enumerations. Where a call takes one, its name will do too, in any letter case."""

from enum import IntEnum, IntFlag
from functools import lru_cache
from typing import Self

from ._errors import InvalidArgumentError


class _Choice(IntEnum):
    @classmethod
    def of(cls, given: object) -> Self:
        """The member that `given` is, or names."""
        if isinstance(given, cls):
            return given
        member = cls.__members__.get(cls._name_of(given))
        if member is None:
            choices = ", ".join(name.lower() for name in cls.__members__)
            raise InvalidArgumentError(f"{given!r} is no {cls.__name__}; the choices are {choices}")
        return member

    @staticmethod
    def _name_of(given: object) -> str:
        return "_".join(given.replace("-", " ").upper().split()) if isinstance(given, str) else ""


class Memory(_Choice):
    """A kind of memory: the device's own, the host memory that it copies fastest, or memory that both address."""

    DEVICE = 0
    PINNED = 1
    UNIFIED = 2


class Access(_Choice):
    """What work does with a buffer."""

    READ = 1
    WRITE = 2
    READ_WRITE = 3


# For frequent calls, in which reading a name would take longer than all the rest.
memory_of = lru_cache(typed=True)(Memory.of)
access_of = lru_cache(typed=True)(Access.of)


class Priority(_Choice):
    """A hint for the order in which streams get their turns."""

    LOW = -1
    NORMAL = 0
    HIGH = 1


class Role(_Choice):
    """What a stream is for, which decides whether it may wait for another in order to reuse memory."""

    COMPUTE = 0
    TRANSFER = 1
    COMMUNICATION = 2
    CONTROL = 3


class DeviceKind(_Choice):
    """What sort of hardware a device is."""

    OTHER = 0
    CPU = 1
    GPU = 2
    ACCELERATOR = 3


class Reduction(_Choice):
    """How a collective combines the ranks' elements."""

    SUM = 1
    PRODUCT = 2
    MIN = 3
    MAX = 4
    AVERAGE = 5


class DataType(_Choice):
    """The type of a collective's elements. NumPy's and PyTorch's types of the same names will do too."""

    INT8 = 1
    UINT8 = 2
    INT32 = 3
    UINT32 = 4
    INT64 = 5
    UINT64 = 6
    FLOAT16 = 7
    BFLOAT16 = 8
    FLOAT32 = 9
    FLOAT64 = 10

    @property
    def itemsize(self) -> int:
        """The bytes of one element."""
        return (1, 1, 4, 4, 8, 8, 2, 2, 4, 8)[self - 1]

    @staticmethod
    def _name_of(given: object) -> str:
        return _Choice._name_of(given.__name__ if isinstance(given, type) else str(given).removeprefix("torch."))


class Capability(IntFlag):
    """What a device can do; weir/device.h describes each."""

    KERNELS = 0x1
    NATIVE_QUEUES = 0x2
    PINNED_MEMORY = 0x4
    UNIFIED_MEMORY = 0x8
    ADDRESSES = 0x10
    HOST_ACCESS = 0x20
    PEER_COPY = 0x40
    WRAP_MEMORY = 0x80
    FORK = 0x100
    SUBALLOCATION = 0x200


class NumberFormat(IntFlag):
    """The formats that a device's kernels compute in with its own instructions."""

    INT64 = 0x1
    FLOAT16 = 0x2
    BFLOAT16 = 0x4
    FLOAT32 = 0x8
    FLOAT64 = 0x10
