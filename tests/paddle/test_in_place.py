"""Every in-place method that Tensor has, through a view and through its base, against Paddle's cpu."""

import functools
import inspect
import itertools

import paddle
from agree import Agreement, numbers, run_on

METHODS = [name for name in dir(paddle.Tensor) if name.endswith("_") and not name.endswith("__")] + ["__setitem__"]
METHODS = [name for name in METHODS if callable(getattr(paddle.Tensor, name))]
DTYPES = "float32", "int64", "bool"

# Each gives the shape of a base, and from that base a 4 by 4 tensor to write through and another to watch.
WAYS = {
    "a packed view": ((64, 4, 4), lambda base: (base[1], base[1:3])),
    "a view with gaps": ((8, 9), lambda base: (base[1::2, 1::2], base[3])),
    "a transposed view": ((4, 4), lambda base: (base.t(), base[2])),
    "the base": ((4, 4), lambda base: (base, base[1:, 1::2])),
}


def choices(dtype):
    """By the name of a parameter, what it may be. A name that is missing here fails the sweep."""

    def like():
        return numbers(4, 4, dtype=dtype, seed=1)

    def row():
        return numbers(4, dtype=dtype, seed=2)

    def batch():
        return numbers(1, 4, 4, dtype=dtype, seed=3)

    def mask():
        return numbers(4, 4, dtype="bool", seed=4)

    def order():
        return paddle.to_tensor([2, 0, 3, 1])

    def orders():
        return paddle.to_tensor([[(row + column) % 4 for column in range(4)] for row in range(4)])

    tensor = [like, row, batch, 2]
    return {
        **dict.fromkeys(["x", "y", "src", "other", "values", "updates", "source"], tensor),
        **dict.fromkeys(["axis", "dim"], [0]),
        **dict.fromkeys(["weight", "probs", "max_norm", "max"], [0.5]),
        **dict.fromkeys(["n", "p", "scale"], [2]),
        **dict.fromkeys(["index", "indices"], [order, orders, lambda: (order(),)]),
        "value": [3, like],
        "mask": [mask],
        "item": [1, (slice(None), 2), mask, order],
        "dtype": ["int32", "float64"],
        "shape": [[2, 8], [2, 3], [5, 5]],
        "perm": [[1, 0]],
        "func": [lambda: lambda tensor: tensor + tensor],
        **dict.fromkeys(["blocking", "fill_zero"], [True]),
    }


# Python cannot see the parameters of these.
HIDDEN = {"copy_": ["other", "blocking"], "scatter_": ["index", "updates"], "_apply_": ["func"]}
# Without these, they would have nothing to write.
WANTED = {"where_": ["x", "y"], "clip_": ["max"], "clamp_": ["max"], "scale_": ["scale"], "set_": ["source"]}
# Without this, its new elements would be whatever the memory held.
WANTED["resize_"] = ["fill_zero"]
# Whose tensor to write is not their first argument, or has another rank.
ADAPTED = {
    "where_": lambda target, _, other: paddle.Tensor.where_(numbers(4, 4, dtype="bool"), target, other),
    "baddbmm_": lambda target, *rest: target.unsqueeze(0).baddbmm_(*rest),
}
# On Paddle's cpu these change a tensor's shape or state, or give it other memory. Every other one must be seen to write.
NEVER_WRITE = {"flatten_", "reshape_", "resize_", "squeeze_", "t_", "transpose_", "unsqueeze_"}
NEVER_WRITE |= {"_apply_", "apply_", "detach_", "reconstruct_from_", "requires_grad_"}
# It needs a process group.
DISTRIBUTED = {"_to_dist_"}


def parameters_of(name):
    if name in HIDDEN:
        return HIDDEN[name]
    after_self = list(inspect.signature(getattr(paddle.Tensor, name)).parameters.values())[1:]
    named = [each for each in after_self if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
    return [each.name for each in named if each.default is each.empty or each.name in WANTED.get(name, ())]


def is_undefined(name, way, arguments):
    """Here Paddle's cpu goes outside its memory, so there is no answer to compare with."""
    names = {getattr(each, "__name__", None) for each in arguments}
    if name == "__setitem__":
        return "order" in names and way in ("a view with gaps", "a transposed view")
    return name.startswith("gammainc") and "row" in names


def base_for(name, shape, dtype):
    base = numbers(*shape, dtype=dtype)
    if name in ("abs_", "copysign_") and dtype != "bool":
        return -base
    return (base - 0.5).log() if name == "nan_to_num_" and dtype == "float32" else base


def call(name, way, dtype, arguments):
    shape, split = WAYS[way]
    base = base_for(name, shape, dtype)
    target, watcher = split(base)
    values = [each() if callable(each) else each for each in arguments]
    if name in ADAPTED:
        ADAPTED[name](target, *values)
    elif name in WANTED:
        getattr(target, name)(**dict(zip(parameters_of(name), values)))
    else:
        getattr(target, name)(*values)
    return base, watcher, target


class InPlace(Agreement):
    def sweep(self, name):
        """Counts the calls that Paddle's cpu accepts, and says whether any changed what another tensor shows."""
        accepted, wrote = 0, False
        for dtype, way in itertools.product(DTYPES, WAYS):
            shape, split = WAYS[way]
            before = split(base_for(name, shape, dtype))[1].numpy()
            for arguments in itertools.product(*(choices(dtype)[each] for each in parameters_of(name))):
                if is_undefined(name, way, arguments):
                    continue
                program = functools.partial(call, name, way, dtype, arguments)
                try:
                    expected = run_on("cpu", program)
                except Exception:  # these arguments do not suit it
                    continue
                with self.subTest(name, through=way, dtype=dtype, arguments=arguments):
                    self.assert_same(run_on("weir:0", program), expected)
                accepted += 1
                wrote = wrote or expected[1].tobytes() != before.tobytes()
        return accepted, wrote

    def test_no_method_loses_a_write(self):
        results = {name: self.sweep(name) for name in METHODS if name not in DISTRIBUTED}
        self.assertEqual([name for name, (accepted, _) in results.items() if not accepted], [], "never ran")
        self.assertEqual({name for name, (_, wrote) in results.items() if not wrote}, NEVER_WRITE)
