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
    _check_not_composed(found, "CompositeExplicitAutograd", "CompositeExplicitAutogradNonFunctional")


def _check_not_composed(found: torch._ops.OpOverload, *also: str) -> None:
    """One that is implicitly composite has no gradient of its own, so a kernel in its place would lose it."""
    has = torch._C._dispatch_has_kernel_for_dispatch_key
    composites = ("CompositeImplicitAutograd", *also)
    if any(has(found.name(), each) for each in composites) and not has(found.name(), "PrivateUse1"):
        raise ValueError(
            f"PyTorch makes {found.name()} of other operators, such as its out form, so give those the kernel; "
            "weir.torch.fallbacks() has their names"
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


def _as_declared(value: object, declared: torch._C.Argument) -> object:
    """PyTorch gives a Python kernel a bare number where the program did, and then cannot take it back for a tensor."""
    if str(declared.type) != "Tensor" or not isinstance(value, int | float | complex):
        return value
    widest = {bool: torch.bool, int: torch.int64, float: torch.float64, complex: torch.complex128}[type(value)]
    number = torch.tensor(value, dtype=widest, device="cpu")
    torch.ops.weir.mark_as_number(number)
    return number


def replace(operator: str) -> Callable[[_Function], _Function]:
    """A decorator that makes a function the device's kernel for an operator that is not merely made of others.

    The function has the operator's parameters; a number in place of a tensor comes as a tensor on the CPU. For arguments
    that it does not take it returns NotImplemented, and they go to whatever ran the operator before.
    """
    found = _overload_of(operator)
    _check_not_composed(found)

    def register(function: _Function) -> _Function:
        earlier = torch.library.get_kernel(found, "PrivateUse1")

        def kernel(keys: torch.DispatchKeySet, *args: object, **kwargs: object) -> object:
            args = tuple(map(_as_declared, args, found._schema.arguments))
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
