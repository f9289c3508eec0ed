"""What the library says of its objects. The C headers describe each field under the same name."""

from pathlib import Path
from typing import NamedTuple

from ._choices import Capability, DeviceKind, NumberFormat, Priority, Role


class Backend(NamedTuple):
    """A plugin file. If it has no device, `reason` says why."""

    name: str
    path: Path
    device_count: int
    reason: str


class DeviceInfo(NamedTuple):
    """A device's description. Zero or an empty text means that the driver does not say."""

    backend: str
    name: str
    kind: DeviceKind
    capabilities: Capability
    memory_total: int
    memory_free: int
    uuid: bytes
    driver_version: str
    module_format: str
    max_groups: tuple[int, int, int]
    max_group_size: tuple[int, int, int]
    max_group_items: int
    max_shared_bytes: int
    max_allocation_bytes: int
    max_allocations: int
    max_queues: int
    range_alignment: int
    number_formats: NumberFormat
    compute_units: int
    subgroup_size: int
    numa_node: int
    architecture: str
    pci_address: str
    peers: tuple[int, ...]


class MemoryStats(NamedTuple):
    """The bytes that Weir has allocated for one device, of one kind of memory."""

    in_use: int
    pending: int
    cached: int
    peak_in_use: int
    peak_reserved: int
    driver_allocs: int
    driver_frees: int
    cap: int
    limit: int
    total_allocated: int
    total_released: int
    total_reserved: int
    total_returned: int


class StreamInfo(NamedTuple):
    """A stream as it is now."""

    name: str
    priority: Priority
    role: Role
    pending_operations: int
    pending_callbacks: int
    capturing: bool
    recoveries: int


class KernelInfo(NamedTuple):
    """The groups that a kernel can have on its device."""

    max_group_items: int
    max_group_size: tuple[int, int, int]
    suggested_group_size: tuple[int, int, int]


class GraphInfo(NamedTuple):
    """A graph's size, and how many of its launches the plugin has taken as a whole."""

    operations: int
    branches: int
    temporary_bytes: int
    native_launches: int


class ObjectCounts(NamedTuple):
    """The handles that are valid in the process."""

    devices: int
    streams: int
    events: int
    buffers: int
    modules: int
    graphs: int
    comms: int
