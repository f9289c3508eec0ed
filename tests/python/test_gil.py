"""Usage: test_gil.py LIBWEIR. Code written in Python runs on Weir's threads while the main thread waits.

PyDLL keeps the GIL through every call, so each wait here ends only if the hooks let go of it.
"""

import ctypes as c
import sys
import threading
import unittest

OK, NOT_READY = 0, 1
PATIENCE = c.c_uint64(15_000_000_000)
HostFn = c.CFUNCTYPE(c.c_int32, c.c_void_p)
Callback = c.CFUNCTYPE(None, c.c_int32, c.c_void_p)

weir = c.PyDLL(sys.argv.pop(1))


def struct(*fields):
    """A pointer to a struct of 8-byte fields that begins with its size."""
    words = [f if isinstance(f, int) else c.cast(f, c.c_void_p).value for f in fields]
    return (c.c_uint64 * (len(words) + 1))(8 * (len(words) + 1), *words)


def make(function, *arguments):
    handle = c.c_uint64()
    assert function(*arguments, c.byref(handle)) == OK
    return handle


class Waits(unittest.TestCase):
    def setUp(self):
        sys.setswitchinterval(1000)  # the interpreter itself never hands the GIL over
        hooks = struct(c.pythonapi.PyEval_SaveThread, c.pythonapi.PyEval_RestoreThread, 0)
        self.assertEqual(weir.weir_wait_hooks_set(hooks), OK)
        self.threads = []
        self.work = HostFn(lambda _: self.threads.append(threading.get_ident()) or OK)
        self.notice = Callback(lambda *_: self.threads.append(threading.get_ident()))
        self.device = make(weir.weir_device_select, b"cpu")

    def tearDown(self):
        self.assertEqual(weir.weir_shutdown(PATIENCE), OK)
        self.assertNotIn(threading.get_ident(), self.threads)

    def test_without_the_hooks_a_wait_gets_nowhere(self):
        executor = make(weir.weir_executor_create, None)
        self.assertEqual(weir.weir_wait_hooks_set(None), OK)
        self.assertEqual(weir.weir_executor_push(executor, struct(0, self.work, 0, 0, 0), None), OK)
        self.assertEqual(weir.weir_executor_wait(executor, c.c_uint64(50_000_000)), NOT_READY)
        weir.weir_wait_hooks_set(struct(c.pythonapi.PyEval_SaveThread, c.pythonapi.PyEval_RestoreThread, 0))
        self.assertEqual(weir.weir_executor_wait(executor, PATIENCE), OK)

    def test_executor_with_a_full_queue(self):
        executor = make(weir.weir_executor_create, struct(4))
        for _ in range(100):
            self.assertEqual(
                weir.weir_executor_push(executor, struct(0, self.work, self.work, self.notice, 0), None), OK
            )
        self.assertEqual(weir.weir_executor_wait_all(executor, PATIENCE), OK)
        self.assertEqual(len(self.threads), 300)

    def test_stream_with_a_full_queue_and_its_callbacks(self):
        stream = make(weir.weir_stream_create, self.device, struct(0, 0, 0, 4))
        for _ in range(50):
            self.assertEqual(weir.weir_stream_call(stream, self.work, None), OK)
            self.assertEqual(weir.weir_stream_notify(stream, self.notice, None), OK)
        self.assertEqual(weir.weir_stream_sync(stream, PATIENCE), OK)
        self.assertEqual(weir.weir_stream_sync_callbacks(stream, PATIENCE), OK)
        self.assertEqual(len(self.threads), 100)

    def test_permits_and_the_sync_of_a_state(self):
        state = make(weir.weir_state_create, self.device, struct(0, 1))
        compute = make(weir.weir_state_stream, state, 0)
        for _ in range(20):
            self.assertEqual(weir.weir_state_acquire_permit(state, PATIENCE), OK)
            self.assertEqual(weir.weir_stream_call(compute, self.work, None), OK)
            self.assertEqual(weir.weir_state_release_permit(state, compute), OK)
        self.assertEqual(weir.weir_state_destroy(state, PATIENCE), OK)
        self.assertEqual(len(self.threads), 20)


if __name__ == "__main__":
    unittest.main()
