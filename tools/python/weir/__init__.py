"""The same streams, events and memory on every accelerator.

Start from a Device, which makes streams, buffers and modules:

    device = weir.Device()  # $WEIR_DEVICE, or the best one there is
    with device.create_stream() as stream, stream.allocate(array.nbytes) as buffer:
        stream.upload(buffer, array)
"""

import atexit
import os
import threading

from . import _errors, _native, _plugins
from ._buffer import Buffer
from ._choices import Access, Capability, DataType, DeviceKind, Memory, NumberFormat, Priority, Reduction, Role
from ._communicator import Communicator, Receive, Send
from ._device import Device
from ._errors import (
    AbiMismatchError,
    CancelledError,
    DeviceLostError,
    Error,
    FailedError,
    ForkedError,
    InvalidArgumentError,
    LimitExceededError,
    NotFoundError,
    NotReadyError,
    OutOfMemoryError,
    StaleHandleError,
    TimedOutError,
    UnavailableError,
    UnsupportedError,
    WaitInterruptedError,
    WouldDeadlockError,
)
from ._event import Event
from ._graph import Graph
from ._info import Backend, DeviceInfo, GraphInfo, KernelInfo, MemoryStats, ObjectCounts, StreamInfo
from ._module import Kernel, LaunchConfig, Module
from ._native import launch
from ._plugins import PREFIX
from ._process import add_plugin_folder, backends, count_devices, count_objects, devices, dump_streams, load_plugin
from ._stream import Stream

__all__ = [
    "PREFIX",
    "AbiMismatchError",
    "Access",
    "Backend",
    "Buffer",
    "CancelledError",
    "Capability",
    "Communicator",
    "DataType",
    "Device",
    "DeviceInfo",
    "DeviceKind",
    "DeviceLostError",
    "Error",
    "Event",
    "FailedError",
    "ForkedError",
    "Graph",
    "GraphInfo",
    "InvalidArgumentError",
    "Kernel",
    "KernelInfo",
    "LaunchConfig",
    "LimitExceededError",
    "Memory",
    "MemoryStats",
    "Module",
    "NotFoundError",
    "NotReadyError",
    "NumberFormat",
    "ObjectCounts",
    "OutOfMemoryError",
    "Priority",
    "Receive",
    "Reduction",
    "Role",
    "Send",
    "StaleHandleError",
    "Stream",
    "StreamInfo",
    "TimedOutError",
    "UnavailableError",
    "UnsupportedError",
    "WaitInterruptedError",
    "WouldDeadlockError",
    "add_plugin_folder",
    "backends",
    "count_devices",
    "count_objects",
    "devices",
    "dump_streams",
    "launch",
    "load_plugin",
]
__version__ = _native.VERSION

# Tracebacks and help() then show weir.Stream, and not the private module that defines it.
for _name in __all__:
    if callable(globals()[_name]):
        globals()[_name].__module__ = __name__

_native.start(_errors.from_status, threading.main_thread().ident or 0)
atexit.register(_native.stop)
os.register_at_fork(before=_native.before_fork, after_in_parent=_native.after_fork_in_parent)
for _folder in _plugins.vendor_folders():
    add_plugin_folder(_folder)
