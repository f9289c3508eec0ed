"""Modules, kernels and their grids."""

from collections.abc import Sequence
from typing import Self, SupportsIndex

from . import _native
from ._errors import InvalidArgumentError
from ._info import KernelInfo
from ._object import Object, Resource


class Kernel(Object):
    """A kernel, for weir.launch. It keeps its module from being collected."""

    __slots__ = ()

    @property
    def info(self) -> KernelInfo:
        """Its largest and its suggested group."""
        return KernelInfo(*_native.kernel_info(self))


class Module(Resource):
    """Compiled kernels on one device. Device.load_module makes one."""

    __slots__ = ()

    @classmethod
    def from_handle(cls, handle: int) -> Self:
        """The module that has this id in C, which stays its owner's."""
        return _native.borrow(cls, "module", handle)

    def get_kernel(self, name: str) -> Kernel:
        """The kernel of that name, or NotFoundError."""
        return _native.module_kernel(Kernel, self, name)


def _three(what: str, sizes: SupportsIndex | Sequence[SupportsIndex]) -> tuple[SupportsIndex, ...]:
    given = tuple(sizes) if isinstance(sizes, Sequence) else (sizes,)
    if not 1 <= len(given) <= 3:
        raise InvalidArgumentError(f"a {what} has 1 to 3 dimensions, not {len(given)}")
    return (*given, 1, 1)[:3]


class LaunchConfig(_native.Grid):
    """The shape of a launch: a `grid` of groups, each a `block` of items with `shared_bytes` of scratch memory."""

    __slots__ = ()

    def __new__(
        cls,
        grid: SupportsIndex | Sequence[SupportsIndex],
        block: SupportsIndex | Sequence[SupportsIndex],
        shared_bytes: int = 0,
    ) -> Self:
        return super().__new__(cls, _three("grid", grid), _three("block", block), shared_bytes)

    @property
    def grid(self) -> tuple[int, int, int]:
        """The groups along x, y and z."""
        return self._fields()[0]

    @property
    def block(self) -> tuple[int, int, int]:
        """The items of a group along x, y and z."""
        return self._fields()[1]

    @property
    def shared_bytes(self) -> int:
        """The scratch memory of each group."""
        return self._fields()[2]

    def __repr__(self) -> str:
        return f"weir.LaunchConfig{self._fields()}"
