/* Streams whose queue others can reach: wrapped ones, exposed ones, and flushes. */
#include "conformance/kit/native.h"

static void copy_when_busy(trial *t, weir_stream stream) {
  trial_occupy(t, stream);
  mirror_copy_all(stream, &t->middle, &t->source);
  mirror_copy_all(stream, &t->result, &t->middle);
  FLUSH(stream);
}

CASE(S5, wrapper_is_described_and_listed, CORE, NATIVE) {
  need_queues(1);
  SCOPED_STREAM owner = new_stream(), other = new_stream(), wrapper = {0};
  weir_stream_desc desc = {.size = sizeof desc, .name = "borrowed"};
  OK(weir_stream_wrap(target.device, native_of(owner), &desc, &wrapper));
  weir_stream_info info = stream_info(wrapper);
  EXPECT_EQUAL(1, info.wrapped);
  EXPECT_EQUAL(0, stream_info(owner).wrapped);
  EXPECT_CONTAINS(info.name, "borrowed");
  EXPECT(native_of(wrapper) == native_of(owner), "expected a wrapper to give the queue that it wraps");
  EXPECT(native_of(other) != native_of(owner), "expected two streams to have two native queues");
  weir_stream listed[4];
  size_t count;
  OK(weir_registry_streams(listed, COUNT(listed), &count));
  EXPECT_EQUAL(3, count);
  EXPECT_EQUAL(wrapper.id, listed[2].id);
}

/* Repeats the trial with `await` on one name as the only way to learn of work that came by the other. */
static void expect_unseen_work_covered(bool on_wrapper, void (*await)(weir_stream stream)) {
  need_queues(1);
  SCOPED_STREAM owner = new_stream(), wrapper = wrapper_of(owner);
  for (trial t = trial_begin(); trial_next(&t);) {
    copy_when_busy(&t, on_wrapper ? owner : wrapper);
    trial_confirm(&t);
    await(on_wrapper ? wrapper : owner);
    expect_result(&t);
  }
}

static void await_stream(weir_stream stream) { FINISH(stream); }

static void poll_stream(weir_stream stream) {
  weir_status status;
  while ((status = weir_stream_query(stream)) == WEIR_NOT_READY) let_time_pass(20000);
  OK(status);
}

static void await_event(weir_stream stream) {
  SCOPED_EVENT event = recorded_event(stream);
  OK(weir_event_sync(event, WEIR_FOREVER));
}

static void await_waiter(weir_stream stream) {
  SCOPED_STREAM waiter = new_stream();
  OK(weir_stream_wait_stream(waiter, stream));
  FINISH(waiter);
}

static void await_host_function(weir_stream stream) { OK(run_as_host_function(stream, do_nothing, NULL)); }

#define COVERS PLUGIN, .checks = "P6, P13", .entries = "queue_wrap, queue_native, marker_record", NATIVE
CASE(S5, sync_covers_the_owners_work, COVERS) { expect_unseen_work_covered(true, await_stream); }
CASE(S5, query_covers_the_owners_work, COVERS) { expect_unseen_work_covered(true, poll_stream); }
CASE(S5, record_covers_the_owners_work, COVERS) { expect_unseen_work_covered(true, await_event); }
CASE(S5, wait_covers_the_owners_work, COVERS) { expect_unseen_work_covered(true, await_waiter); }
CASE(S5, host_function_follows_the_owners_work, COVERS) { expect_unseen_work_covered(true, await_host_function); }
CASE(S6, sync_covers_work_submitted_to_the_native_queue, COVERS) { expect_unseen_work_covered(false, await_stream); }

CASE(S5, owner_works_on_after_its_wrapper, PLUGIN, .checks = "P13", .entries = "queue_wrap, queue_unwrap", NATIVE) {
  need_queues(1);
  SCOPED_STREAM owner = new_stream();
  for (trial t = trial_begin(); trial_next(&t);) {
    weir_stream wrapper = wrapper_of(owner);
    copy_when_busy(&t, wrapper);
    /* The driver has all of the work, so Weir holds none. */
    OK(weir_stream_destroy(wrapper));
    trial_confirm(&t);
    mirror_copy_all(owner, &t.source, &t.result);
    mirror_check(owner, &t.source);
  }
}

CASE(S5, wrapper_with_held_work_is_not_destroyed, CORE, NATIVE) {
  need_queues(1);
  SCOPED_STREAM owner = new_stream(), wrapper = wrapper_of(owner);
  SCOPED_MIRROR data = new_mirror(KIB);
  SCOPED_EVENT hold = hold_stream(wrapper);
  mirror_fill(wrapper, &data, 0, 512, 4);
  EXPECT_STATUS(WEIR_NOT_READY, weir_stream_destroy(wrapper));
  mirror_fill(wrapper, &data, 256, 512, 8);
  FINISH(owner);
  LET_GO(hold);
  FLUSH(wrapper);
  OK(weir_stream_destroy(wrapper));
  EXPECT_STATUS(WEIR_STALE_HANDLE, weir_stream_query(wrapper));
  mirror_check(owner, &data);
}

CASE(S5, owner_may_destroy_its_queue_once_the_wrapper_is_gone, CORE, NATIVE) {
  need_queues(1);
  for (trial t = trial_begin(); trial_next(&t);) {
    weir_stream owner = new_stream(), wrapper = wrapper_of(owner);
    copy_when_busy(&t, wrapper);
    SCOPED_EVENT done = recorded_event(wrapper);
    OK(weir_stream_destroy(wrapper));
    trial_confirm(&t);
    FINISH(owner);
    OK(weir_stream_destroy(owner));
    OK(weir_device_trim(target.device));
    /* None of these may ask the queue for a marker. */
    SCOPED_STREAM waiter = new_stream();
    OK(weir_stream_wait_event(waiter, done));
    OK(weir_stream_wait_buffer(waiter, t.result.buffer, WEIR_WRITE));
    OK(weir_buffer_release(t.middle.buffer));
    mirror_check(waiter, &t.result);
  }
}

CASE(S5, failure_of_a_wrapper_spares_the_owner, CORE, NATIVE) {
  need_queues(1);
  SCOPED_STREAM owner = new_stream(), wrapper = wrapper_of(owner);
  SCOPED_MIRROR data = new_mirror(KIB);
  break_stream(wrapper);
  EXPECT_FAILURE(BROKEN, wrapper);
  mirror_fill(owner, &data, 0, KIB, 4);
  mirror_check(owner, &data);
}

CASE(S5, default_stream_works_or_is_refused, PLUGIN, .checks = "P8, P13", .entries = "queue_wrap, queue_unwrap",
     NATIVE) {
  SCOPED_MIRROR data = new_mirror(KIB);
  for (int round = 0; round < 2; round++) {
    SCOPED_STREAM stream = {1};
    weir_status status = weir_stream_wrap(target.device, NULL, NULL, &stream);
    if (status == WEIR_UNSUPPORTED || status == WEIR_INVALID_ARGUMENT) {
      EXPECT_EQUAL(0, stream.id);
      return;
    }
    OK(status);
    mirror_fill(stream, &data, 0, KIB, 4);
    mirror_check(stream, &data);
  }
}

CASE(S5, native_calls_refuse_bad_arguments, ARGUMENT, NATIVE) {
  need_queues(1);
  SCOPED_STREAM owner = new_stream();
  weir_stream gone = new_stream(), wrapper = {1};
  void *native = &native;
  OK(weir_stream_destroy(gone));
  EXPECT_STATUS(WEIR_STALE_HANDLE, weir_stream_native(gone, &native));
  EXPECT(!native, "expected a refused call to clear its output");
  EXPECT_STATUS(WEIR_STALE_HANDLE, weir_stream_flush(gone, 0));
  EXPECT_STATUS(WEIR_INVALID_ARGUMENT, weir_stream_native(owner, NULL));
  EXPECT_STATUS(WEIR_INVALID_ARGUMENT, weir_stream_wrap(target.device, native_of(owner), NULL, NULL));
  EXPECT_REFUSED(weir_stream_wrap((weir_device){0}, native_of(owner), NULL, &wrapper));
  EXPECT_EQUAL(0, wrapper.id);
}

CASE(S6, flush_does_not_wait_for_the_device, PLUGIN, .checks = "P5", .entries = "copy, marker_record", NATIVE) {
  SCOPED_STREAM stream = new_stream();
  for (trial t = trial_begin(); trial_next(&t);) {
    SCOPED_EVENT hold = hold_stream(stream);
    trial_occupy(&t, stream);
    LET_GO(hold);
    FLUSH(stream);
    trial_confirm(&t);
  }
}

CASE(S6, flush_waits_for_held_work_to_reach_the_queue, CORE, NATIVE) {
  need_queues(1);
  SCOPED_STREAM owner = new_stream(), direct = wrapper_of(owner);
  SCOPED_MIRROR first = new_mirror(4 * KIB), second = new_mirror(4 * KIB);
  for (int round = 0; round < 20; round++) {
    SCOPED_EVENT hold = hold_stream(owner);
    for (size_t at = 0; at < first.size; at += 64) mirror_fill(owner, &first, at, 64, 8);
    EXPECT_STATUS(WEIR_NOT_READY, weir_stream_flush(owner, round ? 0 : A_MOMENT_NS));
    LET_GO(hold);
    FLUSH(owner);
    mirror_copy_all(direct, &second, &first);
    mirror_check(direct, &second);
  }
}

CASE(S6, flush_may_not_block_a_host_function, CORE, NATIVE) {
  SCOPED_STREAM held = new_stream(), stream = new_stream();
  SCOPED_BUFFER buffer = new_buffer(8);
  SCOPED_EVENT hold = hold_stream(held);
  OK(weir_fill(held, buffer, 0, 8, "x", 1));
  EXPECT_STATUS(WEIR_WOULD_DEADLOCK, run_as_host_function(stream, flush_stream, &held));
  LET_GO(hold);
  FINISH(held);
}
