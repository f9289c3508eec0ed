"""Usage: test_paddle.py BUILD. Real Paddle on the bridge, with the backend that WEIR_DEVICE names.

The bridge's operators wait for their stream, so these tests queue Weir's work there, as a vendor's operator would.
"""

import ctypes as c
import os
import re
import shutil
import subprocess
import sys
import tempfile
import unittest

import numpy as np
import paddle
from test_in_place import InPlace  # noqa: F401
from test_operators import Errors, Operands, Training  # noqa: F401

BUILD = sys.argv.pop(1)
weir = c.CDLL(f"{BUILD}/lib/libweir.so")
weir.weir_last_error.restype = c.c_char_p
bridge = c.CDLL(f"{os.environ['CUSTOM_DEVICE_ROOT']}/libweir-paddle.so")
helper = c.CDLL(f"{BUILD}/tests/paddle/helper.so")
helper.open_stream.restype = helper.allocate.restype = helper.allocate_pinned.restype = c.c_uint64
PLACE = paddle.CustomPlace("weir", 0)


def ok(status):
    assert status == 0, weir.weir_last_error()


def handle_of(stream):
    return c.c_uint64(stream.stream_base.raw_stream)


def buffer_of(tensor):
    buffer, offset = c.c_uint64(), c.c_size_t()
    ok(bridge.weir_paddle_buffer(c.c_void_p(tensor.data_ptr()), c.byref(buffer), c.byref(offset)))
    return buffer, offset


def fill(stream, tensor, byte):
    ok(weir.weir_fill(handle_of(stream), *buffer_of(tensor), c.c_size_t(tensor.size), bytes([byte]), c.c_size_t(1)))


def hold(handle):
    """Stops the stream until the function that this returns is called."""
    event = c.c_uint64()
    ok(weir.weir_event_create(c.c_uint64(0), c.byref(event)))
    ok(weir.weir_event_hold(event))
    ok(weir.weir_stream_wait_event(handle, event))
    return lambda: (ok(weir.weir_event_signal(event, 0)), ok(weir.weir_event_destroy(event)))


def make_slow(handle):
    """A sync that did not wait would find the stream still in this."""
    ok(weir.weir_stream_call(handle, c.CDLL(None).usleep, c.c_void_p(100_000)))


def zeros(size=4096):
    tensor = paddle.to_tensor(np.zeros(size, "uint8"), place=PLACE)
    paddle.device.synchronize()
    return tensor


def run_python(program, under=(), **environment):
    command = [*under, sys.executable, "-c", f"import numpy, paddle\n{program}"]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, timeout=60)


def setUpModule():
    paddle.set_device("weir:0")


class Tensors(unittest.TestCase):
    def test_go_to_the_device_and_come_back_equal(self):
        random = np.random.default_rng(1)
        for dtype in "bool", "uint8", "int16", "int64", "float16", "float32", "float64", "complex64":
            for shape in (), (0,), (1,), (3, 5, 7), (1 << 20,):
                with self.subTest(dtype=dtype, shape=shape):
                    sent = random.integers(0, 100, shape).astype(dtype)
                    tensor = paddle.to_tensor(sent, place=PLACE)
                    self.assertTrue(tensor.place.is_custom_place())
                    np.testing.assert_array_equal(tensor.numpy(), sent, strict=True)
                    np.testing.assert_array_equal(tensor.cpu().numpy(), sent, strict=True)

    def test_a_large_one_comes_back_equal(self):
        sent = np.arange(20 << 20, dtype="int32")
        np.testing.assert_array_equal(paddle.to_tensor(sent, place="cpu").to(PLACE, blocking=False).numpy(), sent)

    def test_live_in_buffers_of_the_selected_backend(self):
        selected, info = c.c_uint64(), (c.c_uint64 * 2)(16)  # a weir_stream_info as far as its device
        stream = paddle.device.current_stream()
        ok(weir.weir_device_select(None, c.byref(selected)))
        ok(weir.weir_stream_get_info(handle_of(stream), info))
        self.assertEqual(info[1], selected.value)
        before, tensor, after = zeros(), zeros(), zeros()
        fill(stream, tensor, 7)
        self.assertEqual([set(each.numpy()) for each in (before, tensor, after)], [{0}, {7}, {0}])

    def test_host_memory_is_no_buffer(self):
        with self.assertRaisesRegex(AssertionError, "not into memory of the Paddle device"):
            buffer_of(paddle.to_tensor([1], place="cpu"))

    def test_copy_within_and_between_devices(self):
        sent = np.arange(5000, dtype="float32")
        for number in range(paddle.device.device_count("weir")):
            copy = paddle.to_tensor(sent, place=PLACE)._copy_to(paddle.CustomPlace("weir", number), True)
            self.assertEqual(copy.place.custom_device_id(), number)
            np.testing.assert_array_equal(copy.numpy(), sent)

    def test_queued_upload_is_done_with_its_source_at_once(self):
        source = paddle.to_tensor(np.full(4096, 3, "uint8"), place="cpu")
        release = hold(handle_of(paddle.device.current_stream()))
        copy = source._copy_to(PLACE, False)
        c.memset(source.data_ptr(), 9, source.size)
        release()
        self.assertEqual(set(copy.numpy()), {3})

    def test_operators_fall_back_to_paddles_own(self):
        tensor = paddle.to_tensor([[1.0, 2.0], [3.0, 4.0]], place=PLACE)
        self.assertEqual((tensor @ tensor + 1).numpy().tolist(), [[8, 11], [16, 23]])

    def test_training_gives_the_losses_of_paddles_cpu(self):
        def losses(device):
            paddle.set_device(device)
            layer = paddle.nn.Linear(2, 1, weight_attr=paddle.nn.initializer.Constant(0.5))
            optimizer = paddle.optimizer.SGD(0.05, parameters=layer.parameters())
            for _ in range(3):
                loss = layer(paddle.to_tensor([[1.0, 2.0]])).square().sum()
                loss.backward()
                optimizer.step()
                optimizer.clear_grad(set_to_zero=False)
                yield loss.item()

        expected = list(losses("cpu"))
        self.assertGreater(expected[0], expected[2])
        self.assertEqual(list(losses("weir:0")), expected)

    def test_too_much_memory_is_an_error_and_no_more(self):
        tensor = paddle.base.core.DenseTensor()
        tensor._set_dims([1 << 50])
        with self.assertRaises(OSError):
            tensor._alloc_float(PLACE)
        self.assertEqual(set(zeros().numpy()), {0})


class Streams(unittest.TestCase):
    def setUp(self):
        self.first, self.second, self.event = paddle.device.Stream(), paddle.device.Stream(), paddle.device.Event()

    def test_query_shows_pending_work_of_that_stream_alone(self):
        self.assertTrue(self.event.query())
        release = hold(handle_of(self.first))
        self.event.record(self.first)
        self.second.synchronize()
        self.assertEqual((self.first.query(), self.event.query(), self.second.query()), (False, False, True))
        release()
        self.first.synchronize()
        self.assertEqual((self.first.query(), self.event.query()), (True, True))

    def test_wait_event_orders_two_streams(self):
        tensor = zeros()
        release = hold(handle_of(self.first))
        fill(self.first, tensor, 1)
        self.event.record(self.first)
        self.second.wait_event(self.event)
        fill(self.second, tensor, 2)
        pending = not self.second.query()
        release()
        paddle.device.synchronize()
        self.assertEqual((pending, set(tensor.numpy())), (True, {2}))

    # Paddle syncs the event that it makes for this, so a hold would never end.
    def test_wait_stream_orders_two_streams(self):
        tensor = zeros()
        make_slow(handle_of(self.first))
        fill(self.first, tensor, 1)
        self.second.wait_stream(self.first)
        fill(self.second, tensor, 2)
        paddle.device.synchronize()
        self.assertEqual(set(tensor.numpy()), {2})

    def test_each_sync_waits(self):
        for sync in self.first.synchronize, self.event.synchronize, paddle.device.synchronize:
            make_slow(handle_of(self.first))
            self.event.record(self.first)
            sync()
            self.assertTrue(self.event.query())

    def test_stream_guard_moves_the_copies(self):
        source = paddle.to_tensor(np.full(4096, 5, "uint8"), place="cpu")
        release = hold(handle_of(paddle.device.current_stream()))
        with paddle.device.stream_guard(self.first):
            self.assertEqual(set(source._copy_to(PLACE, False).numpy()), {5})
        release()

    def test_a_write_through_a_view_neither_waits_for_another_stream_nor_undoes_its_work(self):
        whole = zeros(4096).reshape([256, 16])
        release = hold(handle_of(self.first))
        fill(self.first, whole[100, 1:], 7)
        whole[:, 0].fill_(1)
        release()
        self.first.synchronize()
        expected = np.zeros((256, 16), "uint8")
        expected[:, 0], expected[100, 1:] = 1, 7
        np.testing.assert_array_equal(whole.numpy(), expected)

    def test_an_operator_on_a_failed_stream_raises(self):
        tensor = zeros()
        ok(weir.weir_stream_call(handle_of(self.first), c.CDLL(None).abs, c.c_void_p(2)))
        with paddle.device.stream_guard(self.first), self.assertRaisesRegex(OSError, "weir: .*host function"):
            tensor.fill_(1)
        with paddle.device.stream_guard(self.first):
            self.assertEqual(set(tensor.fill_(2).tolist()), {2})

    def test_failure_is_raised_once_by_a_sync_and_the_stream_then_works(self):
        for number, sync in enumerate([self.first.synchronize, paddle.device.synchronize], 1):
            tensor = zeros()
            ok(weir.weir_stream_call(handle_of(self.first), c.CDLL(None).abs, c.c_void_p(2)))
            self.assertRaises(OSError, sync)
            fill(self.first, tensor, number)
            sync()
            self.assertEqual(set(tensor.tolist()), {number})

    def test_callbacks_run_in_order_after_earlier_work(self):
        release = hold(c.c_uint64(helper.open_stream()))
        for digit in 1, 2, 3:
            helper.add_callback(digit)
        self.second.synchronize()
        self.assertEqual(helper.digits_so_far(), 0)
        release()
        helper.close_stream()
        self.assertEqual(helper.digits_so_far(), 123)


class RawMemory(unittest.TestCase):
    """The entries that operators use, and that Paddle's fallback to the host does not."""

    SIZE = c.c_size_t(4096)

    def setUp(self):
        self.stream = paddle.device.Stream()
        self.handle = handle_of(self.stream)

    def on_device(self, number=0):
        start = c.c_void_p(helper.allocate(number, self.SIZE))
        self.addCleanup(helper.deallocate, number, start, self.SIZE)
        return start

    def pinned(self, byte):
        start = c.c_void_p(helper.allocate_pinned(self.SIZE))
        self.addCleanup(helper.deallocate_pinned, start, self.SIZE)
        c.memset(start, byte, self.SIZE)
        return start

    def test_download_to_ordinary_memory_waits_and_sees_a_fill(self):
        start, seen = self.on_device(), c.create_string_buffer(self.SIZE.value)
        helper.set_bytes(start, 1, self.SIZE)
        helper.set_bytes(c.c_void_p(start.value + 96), 2, c.c_size_t(4000))
        make_slow(self.handle)
        helper.queue_download(self.handle, seen, start, self.SIZE)
        self.assertEqual(seen.raw, bytes([1] * 96 + [2] * 4000))

    def test_copies_of_pinned_and_device_memory_are_queued(self):
        for other in range(paddle.device.device_count("weir")):
            sent, received, near, far = self.pinned(0), self.pinned(0), self.on_device(), self.on_device(other)
            back = self.on_device()
            release = hold(self.handle)
            helper.queue_upload(self.handle, near, sent, self.SIZE)
            helper.queue_copy(self.handle, 0, other, far, near, self.SIZE)
            helper.queue_copy(self.handle, other, 0, back, far, self.SIZE)
            helper.queue_download(self.handle, received, back, self.SIZE)
            c.memset(sent, 7 + other, self.SIZE)
            release()
            self.stream.synchronize()
            self.assertEqual(set(c.string_at(received, self.SIZE.value)), {7 + other})

    def test_freed_memory_is_no_buffer_any_more(self):
        start, buffer, offset = c.c_void_p(helper.allocate(0, self.SIZE)), c.c_uint64(), c.c_size_t()
        ok(bridge.weir_paddle_buffer(start, c.byref(buffer), c.byref(offset)))
        helper.deallocate(0, start, self.SIZE)
        with self.assertRaisesRegex(AssertionError, "released"):
            ok(weir.weir_buffer_address(buffer, c.byref(c.c_void_p())))
        self.assertNotEqual(bridge.weir_paddle_buffer(start, c.byref(buffer), c.byref(offset)), 0)

    def test_statistics_show_some_memory_free(self):
        total, free = c.c_size_t(), c.c_size_t()
        helper.memory_stats(c.byref(total), c.byref(free))
        self.assertTrue(0 < free.value <= total.value, (free, total))


class Entries(unittest.TestCase):
    def test_pass_on_arguments_that_overflow_both_kinds_of_register(self):
        helper.call_entry.restype = c.c_char_p
        for number in 0, 1, helper.entry_count() - 1:
            self.assertEqual(helper.call_entry(number).decode().split(), [str(number), *map(str, range(-1, -25, -1))])


class Interpreter(unittest.TestCase):
    def test_exits_cleanly_with_everything_still_alive(self):
        ended = run_python(
            "paddle.set_device('weir')\n"
            "stream, event = paddle.device.Stream(), paddle.device.Event()\n"
            "with paddle.device.stream_guard(stream):\n"
            "    kept = paddle.to_tensor(numpy.ones(1 << 22), place='cpu')._copy_to(paddle.CustomPlace('weir', 0), False)\n"
            "event.record(stream)\n"
            "print('the end')"
        )
        self.assertEqual((ended.returncode, ended.stdout), (0, "the end\n"), ended.stderr)
        self.assertNotRegex(ended.stderr, r"(?m)^weir:|Error|Fatal")

    def test_leaves_weir_check_nothing_to_find(self):
        ended = run_python(
            "stream = paddle.device.Stream()\n"
            "event, kept = stream.record_event(), paddle.ones([4, 4]).t().exp_()\n"
            "for never_freed in stream, event, kept:\n"
            "    __import__('ctypes').pythonapi.Py_IncRef(__import__('ctypes').py_object(never_freed))\n"
            "print(kept.place)",
            under=[f"{BUILD}/bin/weir", "check", "--"],
        )
        self.assertEqual((ended.returncode, ended.stdout), (0, "Place(weir:0)\n"), ended.stderr)
        self.assertNotRegex(ended.stderr, r"(?m)^weir:|alive at exit")

    def test_a_vendors_operator_comes_before_ours_in_either_order_of_loading(self):
        libraries = [bridge._name, os.path.abspath(f"{BUILD}/tests/paddle/vendor.so")]
        program = (
            "print(paddle.zeros([1]).tanh().item(), paddle.zeros([1], 'float64').tanh().item(), end=' ')\n"
            "whole = paddle.zeros([2, 2])\n"
            "whole[:, 1].tanh_()\n"
            "whole[0].exp_()\n"
            "compiled = paddle.jit.to_static(paddle.nn.Tanh(), full_graph=True)\n"
            "print(whole[:, 0].tolist(), whole[1].tolist(), compiled(whole[0]).tolist())"
        )
        library_path = os.pathsep.join([f"{BUILD}/lib", os.environ["CUSTOM_DEVICE_ROOT"]])
        orders = set()
        # Paddle takes the files in the folder's own order, so the two swap names.
        for first, second in libraries, reversed(libraries):
            with tempfile.TemporaryDirectory() as folder:
                os.symlink(first, f"{folder}/one.so")
                os.symlink(second, f"{folder}/other.so")
                ended = run_python(program, CUSTOM_DEVICE_ROOT=folder, LD_LIBRARY_PATH=library_path)
            expected = "42.0 0.0 [1.0, 0.0] [0.0, 42.0] [42.0, 42.0]\n"
            self.assertEqual((ended.returncode, ended.stdout), (0, expected), ended.stderr)
            orders.update(re.findall(r"the vendor came (\w+)", ended.stderr))
        self.assertEqual(orders, {"first", "second"})

    @unittest.skipUnless(os.environ["WEIR_DEVICE"] == "cpu", "no backend is opened, so one run is enough")
    def test_another_build_of_paddle_is_refused(self):
        libraries = f"{os.path.dirname(paddle.__file__)}/libs"
        with tempfile.TemporaryDirectory() as folder:
            with open(shutil.copy(f"{libraries}/libphi_core.so", folder), "ab") as other:
                other.write(b"\0")
            ended = run_python("print(paddle.get_device())", LD_PRELOAD=other.name, LD_LIBRARY_PATH=libraries)
        self.assertEqual((ended.returncode, ended.stdout), (0, "cpu\n"), ended.stderr)
        self.assertIn("built for another release", ended.stderr)

    def test_unknown_backend_is_named_and_leaves_paddle_usable(self):
        ended = run_python("print(paddle.ones([2]).sum().item(), paddle.get_device())", WEIR_DEVICE="nonesuch")
        self.assertEqual((ended.returncode, ended.stdout), (0, "2.0 cpu\n"), ended.stderr)
        self.assertRegex(ended.stderr, "weir: .*nonesuch")


if __name__ == "__main__":
    unittest.main()
