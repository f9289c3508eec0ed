"""What the tests of the Python package share. They run on the device in WEIR_DEVICE."""

import gc
import os
import subprocess
import sys
import textwrap
import threading
import unittest
import weakref
from pathlib import Path

import weir

PATIENCE = 20
BUILD = Path(os.environ["TEST_BUILD"])


class Bytes(bytearray):
    """A bytearray that can have a weak reference."""


def death_of(thing):
    """An event that is set when `thing` has been collected."""
    died = threading.Event()
    weakref.finalize(thing, died.set)
    return died


def run_python(source, *prefix, **environment):
    command = [*prefix, sys.executable, "-S", "-c", textwrap.dedent(source)]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, timeout=PATIENCE)


class OnDevice(unittest.TestCase):
    def setUp(self):
        self.device = weir.Device()
        self.stream = self.device.create_stream()
        self.addCleanup(self.stream.close)

    def hold(self, stream=None):
        """Holds back the stream's later work until the event that this returns is signalled."""
        gate = weir.Event().hold()
        (stream or self.stream).wait(gate)
        return gate

    def buffer_of(self, data, memory="device"):
        buffer = self.device.allocate(len(data), memory)
        self.stream.upload(buffer, data)
        self.stream.sync(PATIENCE)
        return buffer

    def read(self, buffer):
        data = bytearray(buffer.size)
        self.stream.download(data, buffer)
        self.stream.sync(PATIENCE)
        return bytes(data)

    def bytes_in_use(self, memory="pinned"):
        gc.collect()
        return self.device.memory_stats(memory).in_use

    def assert_dies(self, death):
        self.assertTrue(death.wait(PATIENCE), "it was never let go")
