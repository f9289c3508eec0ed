"""Sharing streams and memory with other CUDA libraries, whose part the driver's own calls play here."""

import ctypes
import os
import threading

import weir
from support import PATIENCE, OnDevice, death_of

driver = ctypes.CDLL(os.environ["WEIR_CUDA_DRIVER"])


def cuda(name, *arguments):
    status = getattr(driver, name)(*(ctypes.c_uint64(each) if isinstance(each, int) else each for each in arguments))
    assert status == 0, (name, status)


class ForeignStream:
    def __init__(self, device):
        self.native = ctypes.c_void_p()
        with device.current():
            cuda("cuStreamCreate", ctypes.byref(self.native), 1)

    def __cuda_stream__(self):
        return 0, self.native.value


class Cuda(OnDevice):
    def test_foreign_work_on_weirs_stream_comes_after_weirs(self):
        buffer = self.device.allocate(4)
        timer = threading.Timer(0.01, self.hold().signal)
        self.stream.upload(buffer, b"weir")
        timer.start()
        version, native = self.stream.__cuda_stream__()
        with self.device.current():
            cuda("cuMemsetD8Async", buffer.address, ord("!"), 2, native)
        self.assertEqual((version, self.read(buffer)), (0, b"!!ir"))

    def test_a_foreign_stream_is_wrapped_and_kept_while_it_has_work(self):
        foreign, buffer = ForeignStream(self.device), self.device.allocate(4)
        death, stream = death_of(foreign), self.device.create_stream(foreign)
        self.assertEqual(stream.__cuda_stream__(), foreign.__cuda_stream__())
        gate = self.hold(stream)
        stream.upload(buffer, b"late")
        done = stream.record()
        self.assertRaisesRegex(weir.NotReadyError, "flush", stream.close)
        del foreign, stream
        self.assertFalse(death.is_set())
        gate.signal()
        self.assert_dies(death)
        done.sync(PATIENCE)
        self.assertEqual(self.read(buffer), b"late")

    def test_device_memory_goes_through_dlpack_in_place(self):
        for memory, kind in ("device", 2), ("unified", 13):
            buffer = self.buffer_of(b"abcd", memory)
            self.assertEqual(buffer.__dlpack_device__(), (kind, 0))
            taken = weir.Buffer.from_dlpack(self.device, buffer[1:])
            self.assertEqual((taken.address, taken.memory), (buffer.address + 1, buffer.memory))
            buffer.close()
            self.assertEqual(self.read(taken), b"bcd")
        with self.assertRaisesRegex(ValueError, "which is not"):
            weir.Buffer.from_dlpack(weir.Device("cpu"), self.device.allocate(4))
