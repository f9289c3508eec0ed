"""Python code on Weir's threads, and waits that let go of the GIL and answer signals."""

import ctypes
import os
import queue
import signal
import socket
import sys
import threading
from unittest import mock

import weir
from support import BUILD, PATIENCE, Bytes, OnDevice, death_of


class HostCode(OnDevice):
    def test_a_host_function_runs_between_its_neighbours(self):
        buffer, array = self.buffer_of(b"abc"), bytearray(3)
        self.stream.download(array, buffer)
        self.stream.call(bytearray.reverse, array)
        self.stream.upload(buffer, array)
        self.assertEqual(self.read(buffer), b"cba")

    def test_an_exception_fails_the_stream_and_later_functions_are_let_go_unrun(self):
        def divide(number):
            return 1 / number

        skipped, ran = Bytes(), []
        death = death_of(skipped)
        self.stream.call(divide, number=0)
        self.stream.call(ran.append, skipped)
        del skipped
        with self.assertRaisesRegex(weir.FailedError, r"(?s)divide.*ZeroDivisionError.*return 1 / number"):
            self.stream.sync(PATIENCE)
        self.assert_dies(death)
        self.assertEqual(ran, [])

    def test_a_coroutine_is_refused_since_it_would_never_run(self):
        async def later():
            pass

        self.assertRaisesRegex(TypeError, "coroutine", self.stream.call, later)

    def test_a_host_function_may_not_wait(self):
        self.stream.call(self.stream.sync)
        self.assertRaises(weir.WouldDeadlockError, self.stream.sync, PATIENCE)

    def test_callbacks_get_the_outcome(self):
        outcomes, gate = queue.SimpleQueue(), weir.Event().hold()
        self.stream.notify(outcomes.put)
        self.assertIsNone(outcomes.get(timeout=PATIENCE))
        self.stream.wait(gate)
        self.stream.notify(outcomes.put)
        gate.notify(outcomes.put)
        gate.signal(weir.NotFoundError("gone"))
        for _ in range(2):
            error = outcomes.get(timeout=PATIENCE)
            self.assertIsInstance(error, weir.NotFoundError)
            self.assertIn("gone", str(error))

    def test_a_callbacks_exception_is_reported_and_stops_no_other(self):
        seen = []
        with mock.patch.object(sys, "unraisablehook", lambda report: seen.append(report.exc_type)):
            self.stream.notify(lambda _: 1 / 0)
            self.stream.notify(seen.append)
            self.stream.sync_callbacks(PATIENCE)
        self.assertEqual(seen, [ZeroDivisionError, None])


class Waits(OnDevice):
    def setUp(self):
        super().setUp()
        self.addCleanup(sys.setswitchinterval, sys.getswitchinterval())
        sys.setswitchinterval(1000)  # the interpreter itself never hands the GIL over

    def each_wait(self):
        """The name of each wait, a function that makes it, and a stream to make it on."""
        buffer = self.device.allocate(4)
        foreign_sync = ctypes.PyDLL(BUILD / "tests/python/foreign_caller.so").sync_without_gil
        foreign_sync.argtypes = ctypes.c_uint64, ctypes.c_uint64
        waits = {
            "sync": weir.Stream.sync,
            "recover": weir.Stream.recover,
            "flush": weir.Stream.flush,
            "event": lambda stream: stream.record().sync(),
            "device": lambda stream: stream.device.sync(),
            "callbacks": lambda stream: (stream.notify(id), stream.sync_callbacks()),
            "room": lambda stream: [stream.upload(buffer, b"abcd") for _ in range(8)],
            "block": lambda stream: stream.__exit__(None, None, None),
            # As a bridge in C++ calls: with no GIL, and raising the exception that a signal handler has left.
            "foreign": lambda stream: foreign_sync(stream.handle, 2**64 - 1),
        }
        for name, wait in waits.items():
            yield name, wait, self.device.create_stream(max_pending=4)

    def test_each_lets_go_of_the_gil(self):
        for name, wait, stream in self.each_wait():
            with self.subTest(name):
                ran = []
                stream.call(ran.append, True)
                wait(stream)
                self.assertEqual(ran, [True])

    def test_a_call_that_blocks_in_the_driver_lets_go_of_the_gil(self):
        ours, modules = map(self.enterContext, socket.socketpair())
        ours.settimeout(PATIENCE)
        answer = threading.Thread(target=lambda: ours.send(ours.recv(1)))
        answer.start()
        with mock.patch.dict(os.environ, TEST_SOCKET=str(modules.fileno())):
            weir.Device("cpu").load_module(BUILD / "tests/python/slow_module")
        answer.join()
        self.assertEqual(ours.recv(1), b"!")

    def test_each_answers_ctrl_c(self):
        self.addCleanup(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, signal.default_int_handler))
        for name, wait, stream in self.each_wait():
            over, timed_out = threading.Event(), []

            # It gets the GIL only once the wait has begun.
            def interrupt(over=over, timed_out=timed_out):
                signal.raise_signal(signal.SIGINT)
                timed_out.append(not over.wait(PATIENCE))

            with self.subTest(name):
                with self.assertRaises(KeyboardInterrupt):
                    stream.call(interrupt)
                    wait(stream)
                over.set()
                self.device.sync(PATIENCE)
                self.assertEqual(timed_out, [False])

    def test_a_handler_that_returns_leaves_the_wait_going_and_may_call_weir(self):
        gate = weir.Event().hold()
        self.addCleanup(signal.signal, signal.SIGUSR1, signal.signal(signal.SIGUSR1, lambda *_: gate.signal()))
        self.stream.call(signal.raise_signal, signal.SIGUSR1)
        gate.sync(PATIENCE)
        self.assertTrue(gate.query())
