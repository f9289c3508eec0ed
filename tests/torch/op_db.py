"""Runs PyTorch's own database of operators on the device and on the CPU, and compares.

    op_db.py [--seed N --share 0.1 --samples 2] [--types float32,int64] [NAME...]

Each sample runs forward, backward, in place and with out=, as it is and with gaps in its tensors. Arguments are compared
afterwards too. A result may not differ, and only what docs/pytorch.md lists may raise.
"""

import argparse
import collections
import random
import re
import sys
import warnings
from pathlib import Path

import torch
import weir.torch  # noqa: F401
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_leaves, tree_map

MANUAL = Path(__file__).parents[2] / "docs" / "pytorch.md"


def listed_as_raising():
    section = MANUAL.read_text().split("### What raises")[1].split("\n#")[0]
    return set(re.findall(r"`([\w.]+)`", section))


def mover(device):
    """Moves tensors with their layouts, and keeps those that share memory together."""
    storages, tensors = {}, {}

    def move(value):
        if isinstance(value, torch.device) or (isinstance(value, str) and value == "cpu"):
            return device
        if not isinstance(value, torch.Tensor):
            return value
        if value.layout != torch.strided:
            return value.detach().to(device, copy=True).requires_grad_(value.requires_grad)
        if id(value) not in tensors:
            storage = value.untyped_storage()
            if storage._cdata not in storages:
                whole = torch.empty(0, dtype=torch.uint8).set_(storage)
                storages[storage._cdata] = whole.to(device, copy=True).untyped_storage()
            made = torch.empty(0, dtype=value.dtype, device=device)
            made.set_(storages[storage._cdata], value.storage_offset(), value.shape, value.stride())
            made = made.conj() if value.is_conj() else made
            made = torch._neg_view(made) if value.is_neg() else made
            tensors[id(value)] = made.detach().requires_grad_(value.requires_grad)
        return tensors[id(value)]

    return move


def tensors_in(tree):
    return [each for each in tree_leaves(tree) if isinstance(each, torch.Tensor)]


def forward(op, first, args, kwargs):
    return op.op(first, *args, **kwargs)


def backward(op, first, args, kwargs):
    outputs = [each for each in tensors_in(op.op(first, *args, **kwargs)) if each.requires_grad]
    inputs = [each for each in tensors_in((first, args, kwargs)) if each.requires_grad]
    same = torch.Generator().manual_seed(1)
    weights = [torch.randn(each.shape, dtype=each.dtype, generator=same).to(each.device) for each in outputs]
    return torch.autograd.grad(outputs, inputs, weights, allow_unused=True)


def in_place(op, first, args, kwargs):
    with torch.no_grad():
        return op.inplace_variant(first, *args, **kwargs)


class WrongOnTheCpu(Exception):
    """Some of the CPU's kernels put their result in the wrong places of an `out`, and so give nothing to compare with."""


def expect_consistent(op, out, arguments, random_state):
    torch.set_rng_state(random_state)
    first, args, kwargs = arguments
    for given, plain in zip(tensors_in(out), tensors_in(op.op(first, *args, **kwargs))):
        if (
            plain.layout == torch.strided
            and given.shape == plain.shape
            and not torch.allclose(given, plain, 1e-3, 1e-3, equal_nan=True)
        ):
            raise WrongOnTheCpu


def with_out(make_out):
    def run(op, first, args, kwargs):
        with torch.no_grad():
            result = op.op(first, *args, **kwargs)
            out = make_out(result) if isinstance(result, torch.Tensor) else tuple(map(make_out, result))
            before = (
                tree_map(lambda each: each.clone() if isinstance(each, torch.Tensor) else each, (first, args, kwargs)),
                torch.get_rng_state(),
            )
            returned = op.op(first, *args, **kwargs, out=out)
            assert returned is None or all(a is b for a, b in zip(tensors_in(returned), tensors_in(out))), "not out"
            if tensors_in(out)[0].is_cpu and "empty" not in op.name:
                expect_consistent(op, out, *before)
            # What lies between its elements must stay as it was.
            return out, [each._base for each in tensors_in(out)]

    return run


FORMS = {
    "forward": (forward, lambda op, dtype: True),
    "backward": (backward, lambda op, dtype: can_differentiate(op, dtype)),
    "in place": (in_place, lambda op, dtype: op.inplace_variant),
    "out": (with_out(lambda like: like.new_full((*like.shape, 2), 1)[..., 1]), lambda op, dtype: op.supports_out),
    "empty out": (with_out(lambda like: like.new_empty(0)), lambda op, dtype: op.supports_out),
}


def can_differentiate(op, dtype):
    return (
        op.supports_autograd
        and dtype in op.supported_backward_dtypes("cpu")
        and (dtype.is_floating_point or dtype.is_complex)
    )


def outcome(run, op, sample, device):
    move = mover(torch.device(device))
    # Its indices must be on the CPU, as with CUDA.
    args = sample.args if op.name == "tensor_split" else tree_map(move, sample.args)
    arguments = tree_map(move, sample.input), args, tree_map(move, sample.kwargs)
    torch.manual_seed(0)
    return run(op, *arguments), arguments


def compare(op, seen, expected):
    """Returns whether the bits are the same too."""
    seen, expected = tree_leaves(seen), tree_leaves(expected)
    assert len(seen) == len(expected), "another number of results"
    exact = True
    for mine, theirs in zip(seen, expected):
        if isinstance(theirs, torch.Tensor):
            assert (mine.shape, mine.dtype) == (theirs.shape, theirs.dtype), f"{mine.shape} {mine.dtype}"
            if "empty" in op.name:
                continue
            mine, theirs = mine.detach().cpu(), theirs.detach()
            torch.testing.assert_close(mine, theirs, equal_nan=True)
            exact = exact and (theirs.layout != torch.strided or bool(((mine == theirs) | (mine != mine)).all()))
        elif isinstance(theirs, bool | int | float | complex):
            torch.testing.assert_close(mine, theirs, equal_nan=True, rtol=0, atol=0)
    return exact


def check(op, dtype, samples, counts, problems, raising):
    for number, plain in samples:
        for sample, layout in (plain, ""), (with_gaps(plain), ", with gaps"):
            for form, (run, applies) in FORMS.items():
                if sample is None or not applies(op, dtype):
                    continue
                try:
                    expected = outcome(run, op, sample, "cpu")
                except WrongOnTheCpu:
                    counts["wrong on the CPU itself"] += 1
                    continue
                except Exception:
                    counts["refused by the CPU"] += 1
                    continue
                where = f"{op.full_name} {dtype} sample {number}, {form}{layout}"
                try:
                    seen = outcome(run, op, sample, "weir")
                except Exception as error:
                    counts["raised"] += 1
                    raising.setdefault(op.name, f"{where}: {str(error)[:200]}")
                    continue
                try:
                    counts["the same bits" if compare(op, seen, expected) else "within rounding"] += 1
                except AssertionError as error:
                    counts["different"] += 1
                    problems.setdefault(
                        (op.full_name, dtype, form), f"DIFFERENT {where}: {' '.join(str(error).split())[:300]}"
                    )


def with_gaps(sample):
    try:
        return sample.noncontiguous()
    except RuntimeError:  # it has sparse tensors
        return None


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("names", nargs="*")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--share", type=float, default=1)
    parser.add_argument("--samples", type=int)
    parser.add_argument("--types", default="float32,int64,complex64")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    chance = random.Random(options.seed)
    ops = [op for op in op_db if op.name in options.names] or chance.sample(op_db, round(options.share * len(op_db)))
    counts, problems, raising = collections.Counter(), {}, {}
    for op in ops:
        for dtype in (getattr(torch, name) for name in options.types.split(",")):
            if dtype in op.supported_dtypes("cpu"):
                samples = list(enumerate(op.sample_inputs("cpu", dtype, requires_grad=can_differentiate(op, dtype))))
                samples = chance.sample(samples, min(options.samples or len(samples), len(samples)))
                check(op, dtype, samples, counts, problems, raising)
    listed = listed_as_raising()
    lines = [*problems.values(), *(f"RAISES {why}" for name, why in raising.items() if name not in listed)]
    if len(ops) == len(op_db) and not options.samples:
        lines += [
            f"The manual says that {name} raises, and it does not"
            for name in listed & {op.name for op in ops} - set(raising)
        ]
    print(
        *lines,
        f"op_db, {len(ops)} of {len(op_db)} operators: " + ", ".join(f"{n} {what}" for what, n in counts.most_common()),
        sep="\n",
    )
    return bool(lines) or not counts["the same bits"]


sys.exit(main())
