"""One exception for each of Weir's statuses."""

from typing import ClassVar


class Error(Exception):
    """The base of Weir's exceptions. `status` is the number of the C status."""

    status: ClassVar[int] = 14


class NotReadyError(Error, TimeoutError):
    """The timeout passed, and the work is still pending."""

    status = 1


class InvalidArgumentError(Error, ValueError):
    """An argument is not valid."""

    status = 2


class StaleHandleError(Error, ValueError):
    """The object has been closed."""

    status = 3


class NotFoundError(Error, LookupError):
    """Nothing has that name or index."""

    status = 4


class UnavailableError(Error, RuntimeError):
    """The plugin is there, but its driver or device is not."""

    status = 5


class AbiMismatchError(Error, RuntimeError):
    """The file is not one that this library can load."""

    status = 6


class UnsupportedError(Error, NotImplementedError):
    """The device, or this version of Weir, cannot do that."""

    status = 7


class OutOfMemoryError(Error, MemoryError):
    """There is not enough memory."""

    status = 8


class LimitExceededError(Error, RuntimeError):
    """A stated limit was reached."""

    status = 9


class WouldDeadlockError(Error, RuntimeError):
    """This wait may not be made from here, such as from a host function."""

    status = 10


class CancelledError(Error, RuntimeError):
    """The work was cancelled. This is not asyncio's exception, which would end the task that awaits the work."""

    status = 11


class ForkedError(Error, RuntimeError):
    """The object belongs to the parent process."""

    status = 12


class DeviceLostError(Error, RuntimeError):
    """The device has stopped working."""

    status = 13


class FailedError(Error, RuntimeError):
    """The work failed."""

    status = 14


class TimedOutError(Error, TimeoutError):
    """Another rank did not answer in time."""

    status = 15


class WaitInterruptedError(Error, InterruptedError):
    """A wait was ended early. After Ctrl-C a program gets KeyboardInterrupt instead."""

    status = 16


_CLASSES = {each.status: each for each in Error.__subclasses__()}


def from_status(status: int, message: str) -> Error:
    return _CLASSES.get(status, Error)(message)


def to_c_text(text: str) -> bytes:
    return text.replace("\0", "\\0").encode(errors="backslashreplace")


def to_status(error: BaseException) -> tuple[int, bytes]:
    """What waiters are told of an exception."""
    if isinstance(error, Error):
        return error.status, to_c_text(str(error))
    return FailedError.status, to_c_text(f"{type(error).__name__}: {error}")
