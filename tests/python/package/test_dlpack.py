"""DLPack, with NumPy at the other end."""

import threading

import numpy as np
import weir
from support import PATIENCE, OnDevice, death_of


class Unversioned:
    """As a library from before DLPack 1.0."""

    def __init__(self, inner):
        self.inner, self.__dlpack_device__ = inner, inner.__dlpack_device__

    def __dlpack__(self, stream=None):
        return self.inner.__dlpack__(stream=stream)


class Giving(OnDevice):
    def test_the_memory_is_shared_and_lasts_as_long_as_the_array(self):
        for adapt in lambda buffer: buffer, Unversioned:
            before = self.bytes_in_use()
            with self.buffer_of(bytes(range(256)), "pinned") as buffer:
                array = np.from_dlpack(adapt(buffer[4:7]))
                self.assertEqual(array.ctypes.data, buffer.address + 4)
            self.assertEqual((self.bytes_in_use(), list(array)), (before + 256, [4, 5, 6]))
            del array
            self.assertEqual(self.bytes_in_use(), before)

    def test_a_capsule_that_nobody_takes_lets_go(self):
        before = self.bytes_in_use()
        for version in None, (1, 0):
            self.device.allocate(256, "pinned").__dlpack__(max_version=version)
        self.assertEqual(self.bytes_in_use(), before)

    def test_it_waits_for_queued_writes(self):
        buffer = self.buffer_of(b"old", "pinned")
        timer = threading.Timer(0.01, self.hold().signal)
        self.stream.upload(buffer, b"new")
        timer.start()
        self.assertEqual(np.from_dlpack(buffer).tobytes(), b"new")

    def test_read_only_and_empty_buffers(self):
        fixed = self.buffer_of(b"abc", "pinned").with_access("read")
        self.assertFalse(np.from_dlpack(fixed).flags.writeable)
        self.assertRaises(BufferError, np.from_dlpack, Unversioned(fixed))
        self.assertEqual(np.from_dlpack(self.device.allocate(0, "pinned")).shape, (0,))

    def test_any_memory_can_be_copied_to_the_host(self):
        buffer = self.buffer_of(b"abc")
        array = np.from_dlpack(buffer[1:], device="cpu", copy=True)
        self.stream.fill(buffer, 0)
        self.stream.sync(PATIENCE)
        self.assertEqual(array.tobytes(), b"bc")
        if weir.Capability.HOST_ACCESS not in self.device.info.capabilities:
            self.assertRaises(BufferError, np.from_dlpack, buffer, device="cpu", copy=False)
            self.assertRaises((BufferError, RuntimeError), np.from_dlpack, buffer)


class Taking(OnDevice):
    def test_the_array_is_used_in_place_until_its_work_is_done(self):
        for adapt in lambda array: array, Unversioned:
            array, gate = np.zeros((3, 2), "u2"), self.hold()
            death, target = death_of(array), self.device.allocate(8)
            with weir.Buffer.from_dlpack(self.device, adapt(array[1:])) as buffer:
                self.stream.copy(target, buffer)
            array[2] = 0x6161
            del array
            self.assertFalse(death.is_set())
            gate.signal()
            self.assert_dies(death)
            self.assertEqual(self.read(target), b"\0\0\0\0aaaa")

    def test_a_read_only_array_stays_so(self):
        buffer = weir.Buffer.from_dlpack(self.device, np.frombuffer(b"abc", "u1"))
        self.assertEqual((buffer.access, self.read(buffer)), (weir.Access.READ, b"abc"))

    def test_an_array_with_gaps_is_refused_and_not_kept(self):
        array = np.zeros((2, 3))
        death = death_of(array)
        with self.assertRaisesRegex(BufferError, "not C-contiguous"):
            weir.Buffer.from_dlpack(self.device, array.T)
        del array
        self.assert_dies(death)
