"""Runs something on Paddle's cpu and on the device, and compares."""

import unittest
import warnings

import numpy as np
import paddle


def plain(value):
    if isinstance(value, paddle.Tensor):
        return [value.numpy()]
    if isinstance(value, (list, tuple)):
        return [each for item in value for each in plain(item)]
    return [np.asarray(value)]


def run_on(device, program):
    """The arrays that the program returns."""
    paddle.set_device(device)
    paddle.seed(5)
    try:
        with warnings.catch_warnings(), paddle.utils.unique_name.guard():
            warnings.simplefilter("ignore")
            return plain(program())
    finally:
        paddle.set_device("weir:0")


def numbers(*shape, dtype="float32", seed=0):
    """The same on every device, and inside the domain of most functions."""
    values = np.random.default_rng(seed).uniform(0.1, 0.9, shape)
    if dtype == "bool":
        values = values > 0.5
    elif "int" in dtype:
        values = values * 9 + 1
    return paddle.to_tensor(np.asarray(values).astype(dtype))


class Agreement(unittest.TestCase):
    def assert_same(self, got, expected):
        """To the last bit, since the same kernels did the work."""
        self.assertEqual(len(got), len(expected))
        for ours, theirs in zip(got, expected):
            np.testing.assert_array_equal(ours, theirs, strict=True)

    def assert_agrees(self, program, device="weir:0"):
        self.assert_same(run_on(device, program), run_on("cpu", program))
