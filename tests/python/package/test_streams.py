"""Devices, streams, events and exceptions."""

import asyncio
import re
import threading
import unittest

import weir
from support import PATIENCE, OnDevice


def header(name):
    return (weir.PREFIX / "include/weir" / name).read_text()


class AgreesWithTheHeaders(unittest.TestCase):
    def test_each_status_has_its_own_exception(self):
        statuses = {name: int(number) for name, number in re.findall(r"X\(([A-Z_]+), (\d+),", header("status.h"))}
        classes = {each.status: each for each in weir.Error.__subclasses__()}
        self.assertEqual(set(classes), set(statuses.values()) - {0})
        for name, number in statuses.items():
            if number:
                self.assertTrue(classes[number].__name__.endswith(name.title().replace("_", "") + "Error"), name)
                self.assertIs(getattr(weir, classes[number].__name__), classes[number])

    def test_each_constant_has_its_value(self):
        text = "".join(map(header, ["types.h", "device.h", "stream.h", "comm.h"]))
        values = {name: int(value, 0) for name, value in re.findall(r"WEIR_(\w+)(?: = | UINT64_C\()(-?\w+)", text)}
        prefixes = {weir.Memory: "MEMORY_", weir.Priority: "PRIORITY_", weir.Role: "ROLE_", weir.Capability: "CAP_"}
        prefixes |= {weir.DeviceKind: "DEVICE_", weir.NumberFormat: "FORMAT_"}
        for kind, prefix in prefixes.items():
            wanted = {name.removeprefix(prefix): value for name, value in values.items() if name.startswith(prefix)}
            self.assertEqual(dict(kind.__members__), wanted)
        for member in [*weir.Access, *weir.DataType, *weir.Reduction]:
            self.assertEqual(member, values[member.name])


class Devices(OnDevice):
    def test_describes_itself(self):
        selector = f"{self.device.backend}:{self.device.index}"
        self.assertEqual(weir.Device(f"  {selector.upper()} "), self.device)
        self.assertEqual(repr(self.device), f"weir.Device('{selector}')")
        self.assertEqual(self.device.sibling(0), self.stream.device)
        self.assertEqual(self.device.info.backend, self.device.backend)
        with self.assertRaises(weir.NotFoundError):
            self.device.sibling(weir.count_devices(self.device.backend))

    def test_an_unknown_backend_is_named(self):
        with self.assertRaisesRegex(LookupError, "nowhere"):
            weir.Device("nowhere")

    def test_memory_limit_and_statistics(self):
        self.device.reset_memory_stats()
        self.device.set_memory_limit(self.bytes_in_use("device") + 4096)
        self.addCleanup(self.device.set_memory_limit, None)
        with self.device.allocate(4096), self.assertRaises(MemoryError):
            self.device.allocate(4096)
        stats = self.device.memory_stats()
        self.assertEqual((stats.total_allocated, stats.total_released), (4096, 4096))

    def test_the_pool_keeps_memory_until_a_trim_or_a_cap(self):
        self.addCleanup(self.device.set_memory_cap, self.device.memory_stats().cap)
        self.device.allocate(4096).close()
        cached = self.device.memory_stats().cached
        self.device.trim()
        self.assertLess(self.device.memory_stats().cached, cached)
        self.device.set_memory_cap(1234)
        self.assertEqual(self.device.memory_stats().cap, 1234)


class Streams(OnDevice):
    def test_options_are_read_as_people_type_them(self):
        with self.device.create_stream(name="naïve %s", priority=" High ", role=weir.Role.TRANSFER) as stream:
            self.assertEqual(stream.info, ("naïve %s", weir.Priority.HIGH, weir.Role.TRANSFER, 0, 0, False, 0))
            self.assertIn("naïve %s", weir.dump_streams())
        with self.assertRaisesRegex(ValueError, "'urgent' is no Priority; the choices are low, normal, high"):
            self.device.create_stream(priority="urgent")

    def test_a_stream_may_refuse_to_wait_for_room(self):
        go, stream = threading.Event(), self.device.create_stream(max_pending=1, fail_when_full=True)
        stream.call(go.wait, PATIENCE)
        self.assertRaises(weir.LimitExceededError, stream.call, print)
        go.set()

    def test_a_hold_keeps_work_back(self):
        gate, other = self.hold(), self.device.create_stream()
        other.wait(self.stream)
        done = other.record()
        self.assertEqual((self.stream.query(), done.query()), (False, False))
        for wait in self.stream.sync, done.sync, self.device.sync:
            with self.assertRaises(TimeoutError):
                wait(0.001)
        gate.signal()
        done.sync(PATIENCE)
        self.assertEqual((self.stream.query(), done.query()), (True, True))

    def test_a_failure_comes_with_its_class_and_can_be_recovered_from(self):
        self.hold().signal(weir.OutOfMemoryError("no room in 100% of 倉庫"))
        for wait in self.stream.sync, self.stream.query, self.stream.recover:
            with self.assertRaisesRegex(weir.OutOfMemoryError, "no room in 100% of 倉庫"):
                wait()
        self.assertEqual(self.read(self.buffer_of(b"again")), b"again")

    def test_a_block_waits_for_its_stream_and_raises_its_failure(self):
        with self.assertRaisesRegex(weir.FailedError, "KeyError: 'late'"), self.stream:
            threading.Timer(0.01, self.hold().signal, [KeyError("late")]).start()
        self.assertTrue(self.stream.closed)

    def test_a_block_that_an_exception_ends_does_not_wait(self):
        gate = self.hold()
        with self.assertRaises(KeyError), self.stream:
            raise KeyError
        self.assertTrue(self.stream.closed)
        gate.signal()

    def test_objects_go_when_closed_or_collected_but_not_through_a_borrower(self):
        before = weir.count_objects()
        made = [self.device.create_stream(), weir.Event(), self.device.allocate(8)]
        for each in made:
            borrower = type(each).from_handle(each.handle)
            self.assertEqual({borrower}, {each})
            borrower.close()
        self.assertEqual(sum(weir.count_objects()), sum(before) + 3)
        made[0].close()
        with self.assertRaisesRegex(weir.StaleHandleError, "a Stream was used after it was closed"):
            made[0].sync()
        del made[1:], each
        self.assertEqual(weir.count_objects(), before)

    def test_bad_arguments_are_named(self):
        for error, words, call in [
            (TypeError, "an Event or a Stream, not int", lambda: self.stream.wait(1)),
            (TypeError, "an Event, not Stream", lambda: self.stream.record(self.stream)),
            (TypeError, "cannot create", weir.Stream),
            (TypeError, "a function, not int", lambda: self.stream.notify(1)),
            (ValueError, "not -1", lambda: self.stream.sync(-1)),
            (ValueError, "not nan", lambda: self.stream.sync(float("nan"))),
            (ValueError, "not -8", lambda: self.device.allocate(-8)),
            (ValueError, "not held", weir.Event().signal),
            (NotImplementedError, "not a CUDA stream", weir.Device("cpu").create_stream().__cuda_stream__),
        ]:
            with self.subTest(words), self.assertRaisesRegex(error, words):
                call()

    def test_timing(self):
        start = self.stream.record(weir.Event(timing=True))
        start.sync(PATIENCE)
        self.stream.call(threading.Event().wait, 0.005)
        end = self.stream.record(weir.Event(timing=True))
        end.sync(PATIENCE)
        self.assertTrue(0.004 < end.seconds_since(start) < PATIENCE)


class Asyncio(OnDevice):
    def run_loop(self, coroutine):
        complaints = []

        async def main():
            asyncio.get_running_loop().set_exception_handler(lambda _, context: complaints.append(context))
            await asyncio.wait_for(coroutine, PATIENCE)

        asyncio.run(main())
        self.assertEqual(complaints, [])

    def test_the_loop_runs_while_it_awaits(self):
        async def main():
            asyncio.get_running_loop().call_soon(self.hold().signal)
            await self.stream
            self.assertTrue(self.stream.query())
            await weir.Event()

        self.run_loop(main())

    def test_a_failure_is_raised(self):
        async def main():
            gate = self.hold()
            asyncio.get_running_loop().call_soon(self.stream.cancel)
            with self.assertRaises(weir.CancelledError):
                await self.stream.record()
            gate.signal()

        self.run_loop(main())

    def test_cancelling_the_task_leaves_the_work_alone(self):
        async def main():
            gate = self.hold()
            done = self.stream.record()
            with self.assertRaises(TimeoutError):
                await asyncio.wait_for(done, 0.001)
            self.assertFalse(done.query())
            asyncio.get_running_loop().call_soon(gate.signal)
            await done

        self.run_loop(main())
