"""What concerns the whole process: plugins, backends and the registry."""

import os
from pathlib import Path

from . import _native
from ._device import Device
from ._info import Backend, ObjectCounts


def add_plugin_folder(folder: str | os.PathLike[str]) -> None:
    """Adds a folder to those in which plugins are looked for. It loads nothing."""
    _native.plugin_add_folder(os.fsencode(folder))


def load_plugin(path: str | os.PathLike[str]) -> None:
    """Loads a plugin's file under the name that it declares, ahead of any in the search path."""
    _native.plugin_load(os.fsencode(path))


def backends() -> list[Backend]:
    """Every plugin, usable or not. It loads each one and its driver, which can take seconds."""
    return [Backend(name, Path(os.fsdecode(path)), count, why) for name, path, count, why in _native.backend_list()]


def devices() -> list[Device]:
    """The devices of all usable backends. It loads every plugin and driver."""
    return [Device.from_handle(handle) for handle in memoryview(_native.device_list()).cast("Q")]


def count_devices(backend: str) -> int:
    """How many devices one backend has. It loads no other."""
    return _native.backend_count_devices(backend)


def count_objects() -> ObjectCounts:
    """How many objects of each kind are alive in the process."""
    return ObjectCounts(**_native.registry_counts())


def dump_streams() -> str:
    """A line for each stream: its pending work, its failure, and the wait that it has stopped at."""
    return _native.registry_dump()
