"""What the tests of the PyTorch device share. They run on the backend in WEIR_DEVICE."""

import contextlib
import gc
import subprocess
import sys
import unittest

import torch
import weir
import weir.torch

CAPABILITIES = weir.torch.device_of().info.capabilities
needs_kernels = unittest.skipUnless(weir.Capability.KERNELS in CAPABILITIES, "the plugin has no kernels")
needs_two_devices = unittest.skipUnless(torch.accelerator.device_count() > 1, "the backend has one device")


@contextlib.contextmanager
def held(stream=None):
    """Nothing that the stream is given runs before the end of the block, so a call that waits for it would hang."""
    with weir.Event().hold() as hold:
        weir.torch.stream_of(stream).wait(hold)
        try:
            yield
        finally:
            hold.signal()


def operators_on_cpu():
    return {each.operator.removeprefix("aten::") for each in weir.torch.fallbacks(reset=True)}


def run_python(source, *launcher, **options):
    command = [*launcher, sys.executable, "-c", "import torch, weir, weir.torch\n" + source]
    return subprocess.run(command, capture_output=True, text=True, timeout=100, **options)


class Case(unittest.TestCase):
    def setUp(self):
        torch.manual_seed(0)
        weir.torch.fallbacks(reset=True)

    def tearDown(self):
        torch.accelerator.synchronize()

    def assert_same(self, on_device, expected):
        self.assertEqual(on_device.device.type, "weir")
        torch.testing.assert_close(on_device.cpu(), expected, rtol=0, atol=0, equal_nan=True)

    def settled_bytes(self):
        gc.collect()
        torch.accelerator.synchronize()
        return torch.accelerator.memory_allocated()
