/* Streams: order, independence, syncs and destruction. */
#include <sched.h>

#include "conformance/kit/kit.h"

CASE(S1, host_functions_run_in_the_order_queued, CORE) {
  static witness steps[600];
  SCOPED_STREAM stream = new_stream();
  SCOPED_EVENT hold = hold_stream(stream);
  for (size_t i = 0; i < COUNT(steps); i++) {
    /* The second half is queued while the backlog drains. */
    if (i == COUNT(steps) / 2) LET_GO(hold);
    witness_call(&steps[i], stream);
  }
  FINISH(stream);
  for (size_t i = 0; i < COUNT(steps); i++) {
    EXPECT_EQUAL(1, steps[i].runs);
    EXPECT_EQUAL(steps[0].turn + i, steps[i].turn);
  }
}

CASE(S1, queueing_does_not_wait_for_earlier_work, CORE) {
  SCOPED_STREAM stream = new_stream();
  SCOPED_MIRROR first = new_mirror(MIB), second = new_mirror(MIB);
  SCOPED_BYTES *seen = zeroed_bytes(MIB);
  gate stuck;
  gate_stream(&stuck, stream);
  mirror_upload(stream, &first, 0, MIB);
  mirror_fill(stream, &first, 1, 4096, 8);
  mirror_copy_all(stream, &second, &first);
  OK(weir_download(stream, seen, second.buffer, 0, MIB));
  EXPECT_PENDING(stream);
  gate_open(&stuck);
  FINISH(stream);
  expect_bytes(second.model, seen, MIB, "work queued behind a host function");
}

CASE(S1, host_function_starts_without_a_wait, CORE) {
  SCOPED_STREAM stream = new_stream();
  /* Many rounds, as the wake-up that gets lost is the one that meets a worker going to sleep. */
  for (int round = 0; round < 300; round++) {
    witness step;
    witness_call(&step, stream);
    witness_await(&step);
    /* By the clock, as each yield can cost a whole time slice on a loaded machine. */
    for (uint64_t until = now_ns() + random_below(100000); now_ns() < until;) sched_yield();
  }
}

CASE(S1, device_work_starts_without_a_wait, PLUGIN, .checks = "P5", .entries = "copy, marker_record") {
  SCOPED_STREAM stream = new_stream();
  SCOPED_MIRROR src = new_mirror(64);
  SCOPED_BUFFER pinned = buffer_of(target.device, WEIR_MEMORY_PINNED, 64);
  uint8_t *place = address_of(pinned);
  *place = (uint8_t)~src.model[0];
  OK(weir_copy(stream, pinned, 0, src.buffer, 0, 64));
  watch_for(place, src.model[0]);
  FINISH(stream);
}

static void expect_new_stream_works(void) {
  SCOPED_STREAM stream = new_stream();
  SCOPED_MIRROR data = new_mirror(4 * KIB);
  witness called, told;
  mirror_fill(stream, &data, 0, KIB, 4);
  witness_call(&called, stream);
  witness_notify(&told, stream);
  mirror_check(stream, &data);
  EXPECT_CALLBACK(WEIR_OK, &told);
  EXPECT_EQUAL(1, called.runs);
}

CASE(S2, held_streams_stall_no_other, CORE) {
  weir_stream held[100];
  SCOPED_EVENT hold = held_event();
  for (size_t i = 0; i < COUNT(held); i++) {
    held[i] = new_stream();
    OK(weir_stream_wait_event(held[i], hold));
    OK(weir_stream_call(held[i], do_nothing, NULL));
  }
  expect_new_stream_works();
  LET_GO(hold);
  for (size_t i = 0; i < COUNT(held); i++) drop_stream(&held[i]);
}

/* More than any pool of workers starts with. */
static size_t more_than_the_cores(void) {
  cpu_set_t cores;
  EXPECT_EQUAL(0, sched_getaffinity(0, sizeof cores, &cores));
  return 40 + (size_t)CPU_COUNT(&cores);
}

static void expect_progress_beside(void (*get_stuck)(gate *self, weir_stream stream)) {
  static gate gates[40 + CPU_SETSIZE];
  size_t count = more_than_the_cores();
  for (size_t i = 0; i < count; i++) {
    SCOPED_STREAM stream = new_stream();
    get_stuck(&gates[i], stream);
  }
  expect_new_stream_works();
  for (size_t i = 0; i < count; i++) gate_open(&gates[i]);
  OK(weir_registry_release_all(WEIR_FOREVER));
}

CASE(S2, stuck_host_functions_stall_no_other, CORE) { expect_progress_beside(gate_stream); }

CASE(S2, stuck_callbacks_stall_no_other, CORE) { expect_progress_beside(gate_callbacks); }

CASE(S2, streams_woken_together_all_start, CORE) {
  weir_stream streams[16];
  gate gates[COUNT(streams)];
  SCOPED_STREAM waker = new_stream();
  SCOPED_EVENT hold = hold_stream(waker);
  OK(weir_stream_call(waker, do_nothing, NULL));
  for (size_t i = 0; i < COUNT(streams); i++) {
    streams[i] = i ? new_stream() : waker;
    gate_init(&gates[i]);
    OK(weir_stream_wait_stream(streams[i], waker));
  }
  for (size_t i = 0; i < COUNT(streams); i++) OK(weir_stream_call(streams[i], gate_host_fn, &gates[i]));
  LET_GO(hold);
  for (size_t i = 0; i < COUNT(streams); i++) gate_await(&gates[i]);
  for (size_t i = 0; i < COUNT(streams); i++) gate_open(&gates[i]);
  OK(weir_registry_release_all(WEIR_FOREVER));
}

CASE(S2, failed_stream_harms_no_other, CORE) {
  SCOPED_STREAM failed = new_stream(), older = new_stream();
  SCOPED_MIRROR shared = new_mirror(KIB);
  mirror_upload(failed, &shared, 0, KIB);
  break_stream(failed);
  EXPECT_FAILURE(BROKEN, failed);
  mirror_check(older, &shared);
  OK(weir_stream_destroy(failed));
  expect_new_stream_works();
}

CASE(S2, sharing_a_buffer_orders_nothing, CORE) {
  SCOPED_STREAM held = new_stream(), other = new_stream();
  SCOPED_MIRROR shared = new_mirror(KIB);
  SCOPED_EVENT hold = hold_stream(held);
  mirror_fill(held, &shared, 0, 512, 1);
  mirror_fill(other, &shared, 512, 512, 1);
  FINISH(other);
  LET_GO(hold);
  mirror_check(held, &shared);
}

CASE(S2, many_streams_each_keep_their_own_work, PLUGIN, .checks = "P5", .entries = "copy, fill, queue_create") {
  /* More than the pools of 32 or so queues that other runtimes share out. */
  weir_stream streams[80];
  SCOPED_MIRROR first = new_mirror(COUNT(streams) * 256), second = new_mirror(COUNT(streams) * 256);
  for (size_t i = 0; i < COUNT(streams); i++) streams[i] = new_stream();
  for (size_t i = 0; i < COUNT(streams); i++) mirror_fill(streams[i], &first, i * 256, 256, 8);
  for (size_t i = 0; i < COUNT(streams); i++) mirror_copy(streams[i], &second, i * 256, &first, i * 256, 256);
  OK(weir_device_sync(target.device, WEIR_FOREVER));
  mirror_check(streams[0], &second);
  for (size_t i = 0; i < COUNT(streams); i++) drop_stream(&streams[i]);
}

CASE(S4, destroy_returns_while_work_events_and_callbacks_go_on, CORE) {
  SCOPED_STREAM stream = new_stream(), reader = new_stream();
  SCOPED_MIRROR data = new_mirror(KIB);
  gate stuck;
  witness called, told;
  gate_stream(&stuck, stream);
  mirror_upload(stream, &data, 0, KIB);
  witness_call(&called, stream);
  witness_notify(&told, stream);
  SCOPED_EVENT done = recorded_event(stream);
  OK(weir_stream_destroy(stream));
  EXPECT_STATUS(WEIR_NOT_READY, weir_event_sync(done, A_MOMENT_NS));
  EXPECT_EQUAL(0, told.runs);
  gate_open(&stuck);
  OK(weir_event_sync(done, WEIR_FOREVER));
  EXPECT_EQUAL(1, called.runs);
  EXPECT_CALLBACK(WEIR_OK, &told);
  mirror_check(reader, &data);
}

CASE(S4, destroy_does_not_end_a_hold, CORE) {
  weir_stream stream = new_stream();
  SCOPED_EVENT hold = hold_stream(stream);
  witness called;
  witness_call(&called, stream);
  OK(weir_stream_destroy(stream));
  EXPECT_STATUS(WEIR_NOT_READY, weir_device_sync(target.device, A_MOMENT_NS));
  EXPECT_EQUAL(0, called.runs);
  LET_GO(hold);
  witness_await(&called);
}

CASE(S4, short_lived_streams_all_finish, PLUGIN, .checks = "P5, P6, P9",
     .entries = "fill, queue_create, queue_destroy, marker_record, marker_query") {
  enum { STREAMS = 300 };
  SCOPED_MIRROR data = new_mirror((size_t)STREAMS * 8);
  for (size_t i = 0; i < STREAMS; i++) {
    SCOPED_STREAM stream = new_stream();
    mirror_fill(stream, &data, i * 8, 8, 8);
  }
  OK(weir_device_sync(target.device, WEIR_FOREVER));
  SCOPED_STREAM reader = new_stream();
  mirror_check(reader, &data);
}

CASE(S6, native_queues_are_unsupported_unless_declared, CORE, .lacks = WEIR_CAP_NATIVE_QUEUES) {
  SCOPED_STREAM stream = new_stream();
  void *native = &native;
  weir_stream wrapper = {1};
  EXPECT_STATUS(WEIR_UNSUPPORTED, weir_stream_native(stream, &native));
  EXPECT(!native, "expected a refused call to clear its output");
  EXPECT_STATUS(WEIR_UNSUPPORTED, weir_stream_wrap(target.device, NULL, NULL, &wrapper));
  EXPECT_EQUAL(0, wrapper.id);
  FINISH(stream);
}

CASE(S7, priorities_past_the_ends_are_clamped, CORE) {
  static const weir_priority asked[] = {INT32_MIN, -2, -1, 0, 1, 2, INT32_MAX};
  for (size_t i = 0; i < COUNT(asked); i++) {
    SCOPED_STREAM stream = described_stream((weir_stream_desc){.priority = asked[i]});
    EXPECT_EQUAL((asked[i] > 0) - (asked[i] < 0), stream_info(stream).priority);
    OK(run_as_host_function(stream, do_nothing, NULL));
  }
}

CASE(S9, idle_and_held_streams_take_no_thread, CORE) {
  /* Each stream of a driver may have a thread that is not Weir's, so the count starts once they exist. */
  weir_stream streams[400];
  SCOPED_EVENT hold = held_event();
  size_t before = thread_count();
  for (size_t i = 0; i < COUNT(streams); i++) streams[i] = new_stream();
  if (device_has(WEIR_CAP_NATIVE_QUEUES)) before = thread_count();
  for (size_t i = 0; i < COUNT(streams); i++) {
    if (i % 2) OK(weir_stream_wait_event(streams[i], hold));
    OK(weir_stream_call(streams[i], do_nothing, NULL));
    if (i % 2 == 0) FINISH(streams[i]);
  }
  EXPECT_PENDING(streams[1]);
  size_t after = thread_count();
  EXPECT(after < before + more_than_the_cores() + 60,
         "expected no thread for each of %zu streams, saw %zu threads become %zu", COUNT(streams), before, after);
  LET_GO(hold);
  for (size_t i = 0; i < COUNT(streams); i++) drop_stream(&streams[i]);
}
