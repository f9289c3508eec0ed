"""torch.weir: what PyTorch expects of a device's own module. Programs do better with torch.accelerator."""

import os
from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext

import torch
from torch import Event, Stream
from torch.accelerator import (
    empty_cache,
    max_memory_allocated,
    max_memory_reserved,
    memory_allocated,
    memory_reserved,
    memory_stats,
    reset_accumulated_memory_stats,
    reset_peak_memory_stats,
    set_stream,
    synchronize,
)

from .. import DeviceInfo
from . import _kernels
from ._handles import DeviceLike, device_of, index_of, stream_of

__all__ = [
    "Event",
    "Stream",
    "current_device",
    "current_stream",
    "default_stream",
    "device",
    "device_count",
    "empty_cache",
    "get_amp_supported_dtype",
    "get_device_name",
    "get_device_properties",
    "get_rng_state",
    "get_rng_state_all",
    "initial_seed",
    "is_available",
    "is_bf16_supported",
    "is_current_stream_capturing",
    "is_initialized",
    "manual_seed",
    "manual_seed_all",
    "max_memory_allocated",
    "max_memory_reserved",
    "mem_get_info",
    "memory_allocated",
    "memory_reserved",
    "memory_stats",
    "reset_accumulated_memory_stats",
    "reset_peak_memory_stats",
    "set_device",
    "set_rng_state",
    "set_rng_state_all",
    "set_stream",
    "stream",
    "synchronize",
]

_initialized_in: int | None = None  # the process


def _lazy_init() -> None:
    """PyTorch calls this before it first uses the device. It raises the reason if there is none."""
    global _initialized_in
    if _initialized_in is None:
        torch.ops.weir.device_count()
        _kernels.add_own_kernels()
        _initialized_in = os.getpid()


def _is_in_bad_fork() -> bool:
    return _initialized_in not in (None, os.getpid())


def is_initialized() -> bool:
    return _initialized_in == os.getpid()


def __getattr__(name: str) -> object:
    # Without this one, a checkpoint would not restore the random numbers, and its gradients would be wrong.
    if name == "_initialized":
        return is_initialized()
    if name == "default_generators":
        return tuple(map(_get_generator, range(device_count())))
    raise AttributeError(f"torch.weir has no attribute {name!r}")


def device_count() -> int:
    try:
        return int(torch.ops.weir.device_count())
    except RuntimeError:
        return 0


def is_available() -> bool:
    return device_count() > 0


def current_device() -> int:
    return torch.accelerator.current_device_index()


def set_device(device: DeviceLike) -> None:
    torch.accelerator.set_device_index(index_of(device))


def device(device: DeviceLike) -> AbstractContextManager[None]:
    """Makes it the current device within a `with`. None, or a negative index, changes nothing."""
    index = -1 if device is None else index_of(device)
    return torch.accelerator.device_index(None if index < 0 else index)


def get_device_properties(device: DeviceLike = None) -> DeviceInfo:
    return device_of(device).info


def get_device_name(device: DeviceLike = None) -> str:
    return device_of(device).info.name


def mem_get_info(device: DeviceLike = None) -> tuple[int, int]:
    return torch.accelerator.get_memory_info(index_of(device))


def is_bf16_supported() -> bool:
    return True


def get_amp_supported_dtype() -> list[torch.dtype]:
    return [torch.float16, torch.bfloat16]


def current_stream(device: DeviceLike = None) -> torch.Stream:
    return torch.accelerator.current_stream(index_of(device))


def default_stream(device: DeviceLike = None) -> torch.Stream:
    current = current_stream(device)
    return torch.Stream(stream_id=0, device_index=current.device_index, device_type=current.device_type)


def stream(stream: torch.Stream | None) -> AbstractContextManager[object]:
    """Makes it the current stream within a `with`."""
    if stream is None:
        return nullcontext()
    # A torch.Stream keeps the stream that it replaced in itself, so threads must not enter the same object.
    return torch.Stream(stream_id=stream.stream_id, device_index=stream.device_index, device_type=stream.device_type)


def is_current_stream_capturing() -> bool:
    return stream_of().info.capturing


def _get_generator(device: DeviceLike = None) -> torch.Generator:
    generator: torch.Generator = torch.ops.weir.default_generator(index_of(device))
    return generator


def manual_seed(seed: int) -> None:
    _get_generator().manual_seed(seed)


def manual_seed_all(seed: int) -> None:
    for index in range(device_count()):
        _get_generator(index).manual_seed(seed)


def initial_seed() -> int:
    return _get_generator().initial_seed()


def get_rng_state(device: DeviceLike = None) -> torch.Tensor:
    return _get_generator(device).get_state()


def set_rng_state(new_state: torch.Tensor, device: DeviceLike = None) -> None:
    _get_generator(device).set_state(new_state)


def get_rng_state_all() -> list[torch.Tensor]:
    return [get_rng_state(index) for index in range(device_count())]


def set_rng_state_all(new_states: Iterable[torch.Tensor]) -> None:
    for index, state in enumerate(new_states):
        set_rng_state(state, index)
