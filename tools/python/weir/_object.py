"""What the classes have in common."""

from types import TracebackType
from typing import TYPE_CHECKING, Self, TypeAlias

from . import _native

# Anything with the buffer protocol, for which Python has a type only from 3.12 on.
if TYPE_CHECKING:
    Array: TypeAlias = _native._Array
else:
    Array = object


class Object(_native.Handle):
    """One of Weir's objects. Two instances are equal if they stand for the same one."""

    __slots__ = ("__weakref__",)

    def _identity(self) -> tuple[object, ...]:
        return (self.handle,)

    def __eq__(self, other: object) -> bool:
        return self._identity() == other._identity() if isinstance(other, Object) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._identity())

    def __repr__(self) -> str:
        return f"<weir.{type(self).__name__} {self.handle:#x}{', closed' if self._closed else ''}>"


class Resource(Object):
    """An object that is released by close(), by the end of a `with` block, or when it is collected."""

    __slots__ = ()

    @property
    def closed(self) -> bool:
        """Whether it has been closed."""
        return self._closed

    def close(self) -> None:
        """Releases it at once; work that is queued still runs. An instance that owns nothing only closes itself."""
        self._close()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self.close()
