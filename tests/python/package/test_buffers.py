"""Buffers, their ranges and views, and how long arrays are kept."""

import ctypes
import threading

import weir
from support import PATIENCE, Bytes, OnDevice, death_of


class Ranges(OnDevice):
    def test_each_call_works_on_its_range_alone(self):
        buffer = self.buffer_of(b"." * 16)
        self.stream.upload(buffer[1:4], b"abc")
        self.stream.copy(buffer[4:][1:4], buffer[1:4])
        self.stream.fill(buffer[8:12], b"xy")
        self.stream.fill(buffer[-2:], ord("!"))
        self.stream.fill(buffer[5:5], 0)
        self.assertEqual(self.read(buffer), b".abc.abcxyxy..!!")
        self.assertEqual(self.read(buffer[2:6]), b"bc.a")

    def test_a_range_keeps_its_buffer_until_that_is_closed(self):
        self.assertEqual(self.read(self.buffer_of(b"abcd")[2:]), b"cd")
        with self.buffer_of(b"abcd") as buffer:
            part = buffer[2:]
        with self.assertRaises(weir.StaleHandleError):
            self.read(part)

    def test_an_address_finds_its_range(self):
        buffer = self.buffer_of(b"abcdef")
        self.assertEqual(weir.Buffer.find(buffer[2:].address), buffer[2:])
        self.assertEqual(self.read(weir.Buffer.find(buffer.address + 2)[:2]), b"cd")
        with self.assertRaises(weir.NotFoundError):
            weir.Buffer.find(1)

    def test_mistakes_are_named(self):
        buffer = self.device.allocate(8)
        fixed = buffer.with_access("Read")
        for error, words, call in [
            (ValueError, "array has 3 bytes, and the buffer 8", lambda: self.stream.upload(buffer, b"abc")),
            (ValueError, "has 4 bytes, and the source 8", lambda: self.stream.copy(buffer[:4], buffer)),
            (ValueError, "read-only array", lambda: self.stream.download(bytes(8), buffer)),
            (ValueError, "read-only buffer", lambda: self.stream.fill(fixed[:4], 0)),
            (ValueError, "is read-only", lambda: fixed.with_access("read-write")),
            (ValueError, "from 0 to 255", lambda: self.stream.fill(buffer, 256)),
            (ValueError, "no step", lambda: buffer[::2]),
            (ValueError, "Python objects", lambda: self.stream.download((ctypes.py_object * 1)(), buffer)),
            (TypeError, "numpy.float32.*not float", lambda: self.stream.fill(buffer, 1.0)),
            (TypeError, "an array.*not list", lambda: self.stream.upload(buffer, [0] * 8)),
            (TypeError, "a slice", lambda: buffer[0]),
        ]:
            with self.subTest(words), self.assertRaisesRegex(error, words):
                call()
        self.assertTrue(self.stream.query())


class Views(OnDevice):
    def test_a_view_keeps_the_memory_past_close(self):
        before = self.bytes_in_use()
        with self.device.allocate(4096, "pinned") as buffer:
            self.stream.fill(buffer, 7)
            self.stream.sync(PATIENCE)
            view = memoryview(buffer[8:12])
            view[0] = 1
            self.assertEqual(self.read(buffer[7:10]), b"\7\1\7")
        self.assertEqual((self.bytes_in_use(), view.tobytes()), (before + 4096, b"\1\7\7\7"))
        view.release()
        self.assertEqual(self.bytes_in_use(), before)

    def test_only_memory_that_the_host_reaches_has_one(self):
        buffer = self.buffer_of(b"abc")
        if weir.Capability.HOST_ACCESS in self.device.info.capabilities:
            self.assertEqual(bytes(buffer), b"abc")
        else:
            self.assertRaisesRegex(BufferError, "cannot reach", memoryview, buffer)
        self.assertEqual(bytes(self.device.allocate(0, "pinned")), b"")

    def test_a_wrapped_array_is_used_in_place_and_kept_for_queued_work(self):
        array, target = Bytes(b"abc"), self.device.allocate(3)
        death, gate = death_of(array), self.hold()
        with weir.Buffer.wrap(self.device, array) as wrapped:
            self.stream.copy(target, wrapped)
        array[0] = ord("A")
        del array
        self.assertFalse(death.is_set())
        gate.signal()
        self.assert_dies(death)
        self.assertEqual(self.read(target), b"Abc")

    def test_a_declared_use_keeps_the_owner_of_wrapped_memory(self):
        for declare in weir.Buffer.use, weir.Buffer.use_until_release:
            owner, gate = ctypes.c_uint32(), self.hold()
            death = death_of(owner)
            with weir.Buffer.wrap_address(self.device, ctypes.addressof(owner), 4, owner=owner) as wrapped:
                self.stream.call(id, 0)
                declare(wrapped, self.stream)
            del owner
            self.assertFalse(death.wait(0.01))
            gate.signal()
            self.assert_dies(death)

    def test_wrapped_bytes_stay_read_only(self):
        wrapped = weir.Buffer.wrap(self.device, b"abc")
        self.assertTrue(memoryview(wrapped).readonly)
        self.assertRaisesRegex(ValueError, "read-only", self.stream.fill, wrapped, 0)


class Lending(OnDevice):
    def test_an_array_lives_while_queued_and_goes_with_no_later_call(self):
        buffer = self.device.allocate(4)
        for ending in "signal", "fail", "cancel", "close":
            with self.subTest(ending):
                stream, source, target = self.device.create_stream(), Bytes(b"abcd"), Bytes(8)
                deaths, gate = [death_of(source), death_of(target)], self.hold(stream)
                stream.upload(buffer, source)
                stream.download(memoryview(target)[::2], buffer)
                del source, target
                if ending == "close":
                    stream.close()
                self.assertEqual([death.is_set() for death in deaths], [False, False])
                stream.cancel() if ending == "cancel" else gate.signal(KeyError() if ending == "fail" else None)
                for death in deaths:
                    self.assert_dies(death)

    def test_an_array_is_read_in_stream_order_unless_staged(self):
        buffer, array, gate = self.device.allocate(6), bytearray(b"a.a."), self.hold()
        self.stream.upload(buffer[0:2], memoryview(array)[:2])
        self.stream.upload(buffer[2:4], memoryview(array)[::2])
        self.stream.upload(buffer[4:6], memoryview(array)[::2], staged=True)
        array[:] = b"b-b-"
        gate.signal()
        self.assertEqual(self.read(buffer), b"b-bbaa")

    def test_an_array_can_be_resized_once_a_sync_returns(self):
        buffer = self.device.allocate(4)
        for _ in range(200):
            array = bytearray(4)
            self.stream.download(array, buffer)
            self.stream.sync(PATIENCE)
            array.clear()

    def test_a_refused_transfer_keeps_nothing(self):
        array, buffer = Bytes(4), self.device.allocate(4)
        stale, death = weir.Buffer.from_handle(buffer.handle), death_of(array)
        buffer.close()
        with self.assertRaises(weir.StaleHandleError):
            self.stream.upload(stale, array)
        del array
        self.assert_dies(death)

    def test_a_stream_that_is_closed_under_a_waiting_transfer_keeps_what_is_queued(self):
        stream, array = self.device.create_stream(max_pending=2), Bytes(8)
        death, go = death_of(array), threading.Event()
        stream.call(go.wait, PATIENCE)

        # The array's packing is queued, and its upload then waits for room.
        def close_once_full():
            while stream.info.pending_operations < 2:
                continue
            stream.close()

        closer = threading.Thread(target=close_once_full)
        closer.start()
        with self.assertRaises(weir.StaleHandleError):
            stream.upload(self.device.allocate(4), memoryview(array)[::2])
        closer.join()
        del array
        self.assertFalse(death.is_set())
        go.set()
        self.assert_dies(death)

    def test_lending_does_not_swallow_the_failure_of_a_closed_stream(self):
        array, gate = Bytes(4), self.hold()
        death = death_of(array)
        self.stream.upload(self.device.allocate(4), array)
        self.stream.call(int, "not a number")
        self.stream.download(array, self.device.allocate(4))
        self.stream.close()
        del array
        gate.signal()
        self.assert_dies(death)
        with self.assertRaisesRegex(weir.FailedError, "not a number"):
            self.device.sync(PATIENCE)
