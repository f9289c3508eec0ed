"""Streams, events, the allocators, and what happens when work fails or a wait is interrupted."""

import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import torch
import weir.torch
from support import Case, held, needs_two_devices


class Streams(Case):
    def test_non_blocking_copies_return_at_once_and_keep_their_sources(self):
        ordinary, pinned = torch.arange(500.0), torch.arange(500.0).pin_memory()
        self.assertEqual((ordinary.is_pinned(), pinned.is_pinned()), (False, True))
        with held():
            there = [each.to("weir", non_blocking=True) for each in (ordinary, pinned)]
            back = there[1].clone().to("cpu", non_blocking=True)
            ordinary.zero_()
            del pinned
            torch.zeros(500).pin_memory()
            self.assertFalse(torch.accelerator.current_stream().query())
        torch.accelerator.synchronize()
        for each in *there, back:
            self.assertTrue(torch.equal(each.cpu(), torch.arange(500.0)))

    def test_an_event_orders_two_streams_and_an_operator_waits_for_its_own(self):
        first, second, third = torch.Stream(), torch.Stream(priority=-1), torch.Stream()
        values = torch.zeros(999, device="weir")
        torch.accelerator.synchronize()
        with held(first):
            with first:
                values.fill_(7)
                filled = first.record_event()
            second.wait_event(filled)
            with second:
                copied = values.clone()
            with third:
                self.assertEqual(torch.ones(3, device="weir").sum().item(), 3)
            self.assertEqual([filled.query(), second.query(), third.query()], [False, False, True])
        with second:
            self.assertEqual(copied.sum().item(), 7 * 999)
        self.assertEqual(weir.torch.stream_of(second).info.priority, weir.Priority.HIGH)

    def test_timing_events_measure_what_lies_between_them(self):
        start, end = torch.Event(enable_timing=True), torch.weir.Event(enable_timing=True)
        start.record()
        start.synchronize()
        with held():
            end.record()
            threading.Event().wait(0.02)
        end.synchronize()
        self.assertGreater(start.elapsed_time(end), 15)

    def test_each_thread_has_its_own_current_stream(self):
        seen = []
        with torch.weir.stream(torch.weir.Stream()):
            other = threading.Thread(target=lambda: seen.append(torch.accelerator.current_stream()))
            other.start()
            other.join()
            self.assertNotEqual(torch.weir.current_stream(), torch.weir.default_stream())
        self.assertEqual(seen, [torch.weir.default_stream()])

    def test_streams_come_from_a_pool(self):
        self.assertEqual(len({torch.Stream().stream_id for _ in range(100)}), 32)

    def test_backward_follows_the_stream_of_its_forward(self):
        weight, side = torch.ones(300, device="weir", requires_grad=True), torch.Stream()
        side.wait_stream(torch.accelerator.current_stream())
        with side:
            loss = (weight * 3).sum()
        torch.accelerator.current_stream().wait_stream(side)
        loss.backward()
        self.assert_same(weight.grad, torch.full((300,), 3.0))

    @needs_two_devices
    def test_a_copy_between_devices_follows_both_streams(self):
        source, target = torch.zeros(999, device="weir:0"), torch.zeros(999, device="weir:1")
        with held("weir:1"):
            target.fill_(1)
            source.fill_(2)
            target.copy_(source)
            source.fill_(3)
        self.assert_same(target, torch.full((999,), 2.0))


class Memory(Case):
    def test_record_stream_keeps_memory_for_work_that_weir_cannot_see(self):
        reader = torch.Stream()
        values = torch.ones(1000, device="weir")
        torch.accelerator.synchronize()
        values.record_stream(reader)
        with held(reader):
            address = values.data_ptr()
            del values
            later = [torch.empty(1000, device="weir") for _ in range(20)]
            self.assertNotIn(address, [each.data_ptr() for each in later])

    def test_statistics_follow_tensors_and_can_be_reset(self):
        accelerator, before = torch.accelerator, self.settled_bytes()
        accelerator.empty_cache()
        accelerator.reset_peak_memory_stats()
        accelerator.reset_accumulated_memory_stats()
        reserved = accelerator.memory_reserved()
        for _ in range(3):
            torch.zeros(1 << 20, device="weir")
        stats = accelerator.memory_stats()
        self.assertEqual([stats[f"allocated_bytes.all.{each}"] for each in ("allocated", "freed")], [12 << 20] * 2)
        self.assertEqual(accelerator.max_memory_allocated(), before + (4 << 20))
        self.assertEqual(stats["num_device_alloc"], 1)
        accelerator.empty_cache()
        accelerator.reset_peak_memory_stats()
        self.assertEqual((accelerator.max_memory_allocated(), accelerator.max_memory_reserved()), (before, reserved))
        free, total = accelerator.get_memory_info()
        self.assertTrue(0 < free <= total)

    def test_training_steps_leave_no_memory_behind(self):
        layers = torch.nn.Sequential(torch.nn.Conv1d(2, 4, 3), torch.nn.LayerNorm(6)).to("weir")
        after = []
        for _ in range(3):
            layers(torch.ones(20, 2, 8, device="weir")).sum().backward()
            after.append(self.settled_bytes())
        self.assertEqual(len(set(after)), 1)

    def test_running_out_raises_pytorchs_error_and_harms_nothing(self):
        values = torch.ones(1, 999, device="weir")
        weir.torch.device_of().set_memory_limit(self.settled_bytes() + 100_000)
        try:
            self.assertRaises(torch.OutOfMemoryError, torch.empty, 1 << 20, device="weir")
            self.assertRaises(torch.OutOfMemoryError, values.index_select, 0, torch.zeros(99, dtype=int, device="weir"))
        finally:
            weir.torch.device_of().set_memory_limit(None)
        self.assertEqual(values.sum().item(), 999)
        self.assertGreaterEqual(torch.accelerator.memory_stats()["num_ooms"], 2)


def break_stream(stream=None):
    weir.torch.stream_of(stream).call(lambda: 1 / 0)


class Failures(Case):
    def test_a_failure_is_raised_once_and_what_it_lost_cannot_be_read(self):
        kept, lost = torch.ones(99, device="weir"), torch.ones(99, device="weir")
        with held():
            break_stream()
            lost.fill_(2)
        self.assertRaisesRegex(RuntimeError, "division by zero", kept.sum)
        self.assertEqual(kept.sum().item(), 99)
        for read in lost.sum, lost.cpu, lambda: (lost.clone() * 2).cpu():
            self.assertRaisesRegex(RuntimeError, "division by zero", read)
        torch.sinh(kept, out=lost)
        self.assert_same(lost, torch.ones(99).sinh())

    def test_a_skipped_download_is_raised_though_another_thread_recovers_the_stream(self):
        values, pinned = torch.ones(99, device="weir"), torch.zeros(99).pin_memory()
        with held():
            break_stream()
            pinned.copy_(values, non_blocking=True)
        with ThreadPoolExecutor() as pool:
            self.assertIn("division by zero", str(pool.submit(torch.accelerator.synchronize).exception()))
        self.assertRaisesRegex(RuntimeError, "another thread", torch.accelerator.synchronize)

    def test_a_wait_in_a_host_function_is_refused_and_its_download_harms_nothing(self):
        values = torch.ones(10_000_000, device="weir")
        weir.torch.stream_of().call(values.cpu)
        self.assertRaisesRegex(RuntimeError, "may not wait", torch.accelerator.synchronize)

    def test_a_failed_stream_of_the_pool_does_not_spoil_later_syncs(self):
        side = torch.Stream()
        break_stream(side)
        self.assertRaisesRegex(RuntimeError, "division by zero", torch.accelerator.synchronize)
        torch.accelerator.synchronize()
        with side:
            self.assert_same(torch.ones(2, device="weir"), torch.ones(2))

    def test_ctrl_c_ends_each_wait_and_other_threads_run_meanwhile(self):
        values, event = torch.arange(9999.0, device="weir"), torch.Event()
        stream = torch.accelerator.current_stream()
        for wait in torch.accelerator.synchronize, stream.synchronize, event.synchronize, values.cpu, values.sum:
            with held(), self.assertRaises(KeyboardInterrupt):
                event.record()
                threading.Timer(0.03, os.kill, (os.getpid(), signal.SIGINT)).start()
                wait()
            self.assert_same(values, torch.arange(9999.0))
