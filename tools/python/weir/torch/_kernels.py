"""Giving operators kernels of Weir."""

import os
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import torch

from .. import Capability, Error
from . import _build
from ._handles import device_of
from ._switches import switch

_Function = TypeVar("_Function", bound=Callable[..., Any])

# A registration lasts as long as its library.
_libraries: list[torch.library.Library] = []


def _overload_of(operator: str) -> torch._ops.OpOverload:
    space, _, rest = operator.strip().rpartition("::")
    name, _, overload = rest.partition(".")
    try:
        found: torch._ops.OpOverload = getattr(
            getattr(getattr(torch.ops, space or "aten"), name), overload or "default"
        )
    except AttributeError as error:
        raise ValueError(f"PyTorch has no operator {operator!r}; weir.torch.fallbacks() gives the names") from error
    return found


def _check_elementwise(found: torch._ops.OpOverload) -> None:
    schema = found._schema
    kinds = {str(each.type) for each in schema.arguments}
    if not kinds <= {"Tensor", "number"} or [str(each.type) for each in schema.returns] != ["Tensor"]:
        raise ValueError(f"{schema} must take only tensors and scalars, and give one tensor; use weir.torch.replace")
    has = torch._C._dispatch_has_kernel_for_dispatch_key
    composites = ("CompositeImplicitAutograd", "CompositeExplicitAutograd", "CompositeExplicitAutogradNonFunctional")
    if any(has(found.name(), each) for each in composites) and not has(found.name(), "PrivateUse1"):
        raise ValueError(
            f"PyTorch makes {found.name()} of other operators, such as its out form, so it would never reach the "
            "kernel; weir.torch.fallbacks() gives the names of those that do"
        )


def replace_elementwise(
    operator: str, module: str | os.PathLike[str], kernel: str, dtype: torch.dtype = torch.float32
) -> None:
    """Runs an operator such as "silu.out" by a kernel, wherever its tensors are all of that type.

    `module` is a name that `weir build-kernel` has written. The kernel takes the result, the operator's tensors, its
    scalars as values of the type, and the number of elements as a uint64_t. Broadcasts and views are done for it.
    """
    found = _overload_of(operator)
    _check_elementwise(found)
    path = str(Path(module).absolute())
    with device_of().load_module(path) as loaded:
        loaded.get_kernel(kernel)
    torch.ops.weir.add_elementwise(found.name(), dtype, path, kernel, False)


def replace(operator: str) -> Callable[[_Function], _Function]:
    """A decorator that makes a function the device's kernel for any operator.

    The function has the operator's parameters. For arguments that it does not take it returns NotImplemented, and they
    go to whatever ran the operator before.
    """
    found = _overload_of(operator)

    def register(function: _Function) -> _Function:
        earlier = torch.library.get_kernel(found, "PrivateUse1")

        def kernel(keys: torch.DispatchKeySet, *args: object, **kwargs: object) -> object:
            result = function(*args, **kwargs)
            return earlier.call_boxed(keys, *args, **kwargs) if result is NotImplemented else result

        _libraries.append(torch.library.Library(found.namespace, "IMPL"))  # type: ignore[no-untyped-call]
        _libraries[-1].impl(found, kernel, "PrivateUse1", with_keyset=True, allow_override=True)  # type: ignore[no-untyped-call]
        return function

    return register


def add_own_kernels() -> None:
    """The bridge's own examples. They come after any that a vendor has given, and only where work is being queued."""
    device = device_of(0)
    if not switch("WEIR_TORCH_KERNELS", True) or Capability.KERNELS not in device.info.capabilities:
        return
    try:
        path = str(_build.build_kernels(device.backend, device.info.module_format))
        device.load_module(path).close()
    except (_build.BuildError, Error) as error:
        warnings.warn(f"{error}\nWEIR_TORCH_KERNELS=0 goes without weir.torch's own kernels", stacklevel=2)
        return
    for operator in "add.out", "sub.out", "mul.out", "neg.out", "relu", "relu_":
        kernel = operator.removesuffix(".out").rstrip("_")
        torch.ops.weir.add_elementwise(f"aten::{operator}", torch.float32, path, kernel, True)
