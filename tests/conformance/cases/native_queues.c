/* What the core owes a stream whose work has already gone to the driver: failures, cancelling, room and releases. */
#include "conformance/kit/native.h"

static void copy_when_busy(trial *t, weir_stream stream) {
  trial_occupy(t, stream);
  mirror_copy_all(stream, &t->result, &t->source);
}

static weir_status fail_natively(void *native, void *unused) {
  (void)native;
  (void)unused;
  return weir_fail(BROKEN, BROKEN_MESSAGE);
}

/* Unlike a host function, this fails while the driver still has the earlier work. */
static void break_natively(weir_stream stream) {
  OK(weir_stream_submit(stream, &(weir_task){.size = sizeof(weir_task), .native_fn = fail_natively}));
}

static void pass_a_failure_on(weir_device far) {
  need_any_thread();
  for (trial t = trial_begin(); trial_next(&t);) {
    SCOPED_STREAM origin = named_stream("headwater"), between = stream_on(far), last = new_stream();
    copy_when_busy(&t, origin);
    break_natively(origin);
    OK(weir_stream_wait_stream(between, origin));
    OK(weir_stream_wait_stream(last, between));
    witness skipped, told;
    witness_call(&skipped, last);
    witness_notify(&told, last);
    trial_confirm(&t);
    EXPECT_FAILURE(BROKEN, last);
    EXPECT_MESSAGE("headwater");
    EXPECT_MESSAGE(BROKEN_MESSAGE);
    expect_result(&t);
    EXPECT_CALLBACK(BROKEN, &told);
    EXPECT_EQUAL(0, skipped.runs);
    EXPECT_FAILURE(BROKEN, between);
  }
}

CASE(F4, failure_crosses_native_waits, CORE, NATIVE) { pass_a_failure_on(target.device); }
CASE(F4, failure_crosses_native_waits_between_devices, CORE, NATIVE, .needs_peer = true) {
  pass_a_failure_on(target.peer);
}

CASE(F4, native_wait_takes_no_failure_from_after_its_event, CORE, NATIVE) {
  need_any_thread();
  for (trial t = trial_begin(); trial_next(&t);) {
    SCOPED_STREAM producer = new_stream(), consumer = new_stream();
    copy_when_busy(&t, producer);
    SCOPED_EVENT produced = recorded_event(producer);
    break_natively(producer);
    OK(weir_stream_wait_event(consumer, produced));
    trial_confirm(&t);
    mirror_check(consumer, &t.result);
    OK(weir_event_query(produced));
    EXPECT_FAILURE(BROKEN, producer);
  }
}

CASE(F4, failed_stream_still_honours_a_native_wait, CORE, NATIVE) {
  need_any_thread();
  for (trial t = trial_begin(); trial_next(&t);) {
    SCOPED_STREAM producer = new_stream(), failed = new_stream();
    break_natively(failed);
    copy_when_busy(&t, producer);
    OK(weir_stream_wait_stream(failed, producer));
    trial_confirm(&t);
    EXPECT_FAILURE(BROKEN, failed);
    expect_result(&t);
  }
}

CASE(F3, work_after_a_known_failure_never_reaches_the_driver, CORE, NATIVE) {
  need_any_thread();
  for (trial t = trial_begin(); trial_next(&t);) {
    SCOPED_STREAM stream = new_stream();
    copy_when_busy(&t, stream);
    break_natively(stream);
    OK(weir_fill(stream, t.result.buffer, 0, t.result.size, "x", 1));
    trial_confirm(&t);
    EXPECT_FAILURE(BROKEN, stream);
    expect_result(&t);
  }
}

CASE(F5, unseen_failure_of_a_busy_stream_is_reported_once, CORE, NATIVE) {
  need_any_thread();
  for (trial t = trial_begin(); trial_next(&t);) {
    weir_stream stream = new_stream();
    copy_when_busy(&t, stream);
    break_natively(stream);
    OK(weir_stream_destroy(stream));
    trial_confirm(&t);
    EXPECT_STATUS(BROKEN, weir_device_sync(target.device, WEIR_FOREVER));
    expect_result(&t);
  }
}

CASE(S10, cancel_drops_the_backlog_and_waits_for_the_driver, CORE, NATIVE) {
  for (trial t = trial_begin(); trial_next(&t);) {
    SCOPED_STREAM stream = new_stream();
    copy_when_busy(&t, stream);
    OK(weir_stream_flush(stream, WEIR_FOREVER));
    SCOPED_EVENT hold = hold_stream(stream);
    OK(weir_fill(stream, t.result.buffer, 0, t.result.size, "x", 1));
    OK(weir_stream_cancel(stream));
    trial_confirm(&t);
    EXPECT_FAILURE(WEIR_CANCELLED, stream);
    EXPECT_STATUS(WEIR_NOT_READY, weir_event_query(hold));
    expect_result(&t);
  }
}

CASE(S10, native_waiter_agrees_with_the_event_of_a_cancelled_stream, CORE, NATIVE) {
  for (trial t = trial_begin(); trial_next(&t);) {
    SCOPED_STREAM producer = new_stream(), consumer = new_stream();
    copy_when_busy(&t, producer);
    SCOPED_EVENT produced = recorded_event(producer);
    OK(weir_stream_wait_event(consumer, produced));
    OK(weir_stream_flush(producer, WEIR_FOREVER));
    OK(weir_stream_cancel(producer));
    trial_confirm(&t);
    /* Work that the driver has may count as started or not. */
    weir_status status = weir_event_sync(produced, WEIR_FOREVER);
    if (status != WEIR_CANCELLED) OK(status);
    EXPECT_FAILURE(status, consumer);
    EXPECT_FAILURE(WEIR_CANCELLED, producer);
  }
}

CASE(S10, cancelled_native_waiter_spares_the_producer, CORE, NATIVE) {
  SCOPED_STREAM producer = new_stream();
  for (trial t = trial_begin(); trial_next(&t);) {
    weir_stream consumer = new_stream();
    copy_when_busy(&t, producer);
    OK(weir_stream_wait_stream(consumer, producer));
    OK(weir_stream_cancel(consumer));
    OK(weir_stream_destroy(consumer));
    trial_confirm(&t);
    mirror_check(producer, &t.result);
  }
}

enum { LIMIT = 300 };

CASE(S8, work_in_the_driver_fills_the_stream, CORE, NATIVE) {
  SCOPED_STREAM stream =
      described_stream((weir_stream_desc){.max_pending = LIMIT, .flags = WEIR_STREAM_FAIL_WHEN_FULL});
  for (trial t = trial_begin(); trial_next(&t);) {
    trial_occupy(&t, stream);
    weir_status status = WEIR_OK;
    for (int i = 0; i <= LIMIT && status == WEIR_OK; i++) status = weir_fill(stream, t.middle.buffer, 0, 8, "x", 1);
    /* Busy work that has finished unnoticed frees room, but for no more copies than it had. */
    for (unsigned i = 0; i < busy_work_copy_count(&t.level) && status == WEIR_OK; i++) {
      status = weir_fill(stream, t.middle.buffer, 0, 8, "x", 1);
    }
    if (trial_confirm(&t)) EXPECT_STATUS(WEIR_LIMIT_EXCEEDED, status);
  }
}

CASE(S8, room_comes_back_with_no_sync, CORE, NATIVE) {
  SCOPED_STREAM stream = described_stream((weir_stream_desc){.max_pending = 4, .flags = WEIR_STREAM_FAIL_WHEN_FULL});
  SCOPED_BUFFER buffer = new_buffer(64);
  for (uint8_t i = 0; i < 64; i++) {
    weir_status status;
    while ((status = weir_fill(stream, buffer, i, 1, &i, 1)) == WEIR_LIMIT_EXCEEDED) let_time_pass(20000);
    OK(status);
  }
  FINISH(stream);
}

CASE(S8, producer_waits_for_room_behind_a_native_wait, CORE, NATIVE) {
  SCOPED_STREAM producer = new_stream(), consumer = described_stream((weir_stream_desc){.max_pending = 2});
  for (trial t = trial_begin(); trial_next(&t);) {
    copy_when_busy(&t, producer);
    OK(weir_stream_wait_stream(consumer, producer));
    trial_confirm(&t);
    for (size_t at = 0; at < 4096; at += 256) mirror_copy(consumer, &t.middle, at, &t.result, at, 256);
    mirror_check(consumer, &t.middle);
  }
}

CASE(M4, memory_stays_pending_while_the_driver_has_its_work, CORE, NATIVE) {
  SCOPED_STREAM busy = new_stream(), quick = new_stream();
  for (trial t = trial_begin(); trial_next(&t);) {
    mirror_copy_all(quick, &t.middle, &t.source);
    FINISH(quick);
    copy_when_busy(&t, busy);
    OK(weir_buffer_release(t.source.buffer));
    uint64_t pending = memory_stats(WEIR_MEMORY_DEVICE).pending;
    if (trial_confirm(&t)) EXPECT_EQUAL(pooled_size(t.source.size), pending);
    mirror_check(busy, &t.result);
    OK(weir_device_trim(target.device));
    EXPECT_EQUAL(0, memory_stats(WEIR_MEMORY_DEVICE).pending);
  }
}

CASE(M4, release_follows_the_last_native_use_with_no_sync, CORE, NATIVE) {
  SCOPED_STREAM stream = new_stream();
  for (trial t = trial_begin(); trial_next(&t);) {
    SCOPED_BYTES *host = zeroed_bytes(t.source.size);
    witness released;
    weir_buffer wrapped = witness_wrap(&released, host, t.source.size);
    trial_occupy(&t, stream);
    OK(weir_copy(stream, wrapped, 0, t.source.buffer, 0, t.source.size));
    OK(weir_buffer_release(wrapped));
    trial_confirm(&t);
    EXPECT_CALLBACK(WEIR_OK, &released);
    expect_bytes(t.source.model, host, t.source.size, "wrapped memory, when its release was announced");
  }
}

CASE(M4, declared_use_covers_work_in_the_driver, CORE, NATIVE) {
  SCOPED_STREAM stream = new_stream();
  for (trial t = trial_begin(); trial_next(&t);) {
    char host[8];
    witness released;
    weir_buffer wrapped = witness_wrap(&released, host, sizeof host);
    copy_when_busy(&t, stream);
    OK(weir_buffer_use(wrapped, stream, WEIR_READ));
    OK(weir_buffer_release(wrapped));
    trial_confirm(&t);
    EXPECT_CALLBACK(WEIR_OK, &released);
    expect_result(&t);
  }
}

CASE(E1, wait_for_held_work_reaches_the_driver_after_it, CORE, NATIVE) {
  SCOPED_STREAM producer = new_stream(), consumer = new_stream(), bystander = new_stream();
  for (trial t = trial_begin(); trial_next(&t);) {
    SCOPED_EVENT hold = hold_stream(producer);
    copy_when_busy(&t, producer);
    OK(weir_stream_wait_stream(consumer, producer));
    mirror_copy_all(consumer, &t.middle, &t.result);
    EXPECT_STATUS(WEIR_NOT_READY, weir_stream_flush(consumer, 0));
    mirror_check(bystander, &t.source);
    LET_GO(hold);
    trial_confirm(&t);
    mirror_check(consumer, &t.middle);
  }
}

CASE(R3, shutdown_finishes_native_waits_before_it_closes, CORE, NATIVE) {
  enum { STREAMS = 6 };
  size_t size = fitting_bytes(2 * MIB, 2);
  SCOPED_BYTES *sent = random_bytes(size), *seen = zeroed_bytes(size);
  weir_buffer buffers[] = {new_buffer(size), new_buffer(size)};
  weir_stream streams[STREAMS];
  for (size_t i = 0; i < STREAMS; i++) streams[i] = new_stream();
  OK(weir_upload(streams[STREAMS - 1], buffers[0], 0, sent, size));
  FINISH(streams[STREAMS - 1]);
  /* Older streams wait for newer ones, against the order in which they are torn down. */
  for (size_t i = STREAMS - 1; i-- > 0;) {
    OK(weir_stream_wait_stream(streams[i], streams[i + 1]));
    OK(weir_copy(streams[i], buffers[1 - i % 2], 0, buffers[i % 2], 0, size));
  }
  OK(weir_download(streams[0], seen, buffers[1], 0, size));
  OK(weir_shutdown(WEIR_FOREVER));
  expect_bytes(sent, seen, size, "a download behind a chain of waits, after a shutdown");
  reselect_device();
}
