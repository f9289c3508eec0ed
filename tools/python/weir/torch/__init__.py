"""After `import weir.torch`, PyTorch's device "weir" is the backend in WEIR_DEVICE.

torch.accelerator and torch.weir manage it. This module has what is particular to Weir: giving an operator a kernel, and
listing those that ran on the CPU.
"""

import atexit

import torch
from torch.utils.backend_registration import generate_methods_for_privateuse1_backend, rename_privateuse1_backend

from . import _build, _device_module, _fallbacks
from ._build import BuildError
from ._fallbacks import Fallback, fallbacks
from ._handles import buffer_of, device_of, stream_of
from ._kernels import replace, replace_elementwise
from ._switches import switch

__all__ = [
    "BuildError",
    "Fallback",
    "buffer_of",
    "device_of",
    "fallbacks",
    "replace",
    "replace_elementwise",
    "stream_of",
]


def _register() -> None:
    lists_fallbacks = switch("WEIR_TORCH_FALLBACKS", False)
    taken_by = torch._C._get_privateuse1_backend_name()
    if taken_by != "privateuseone":
        raise ImportError(f"PyTorch has one place for a device of another project, and '{taken_by}' has taken it")
    register_bridge = _build.load_bridge()
    rename_privateuse1_backend("weir")
    register_bridge()
    torch._register_device_module("weir", _device_module)  # type: ignore[no-untyped-call]
    generate_methods_for_privateuse1_backend(for_storage=True)
    if torch.distributed.is_available():
        from ._process_group import ProcessGroup

        torch.distributed.Backend.register_backend("weir", ProcessGroup, devices=["weir", "cpu"])
    if lists_fallbacks:
        atexit.register(_fallbacks.report)


_register()
