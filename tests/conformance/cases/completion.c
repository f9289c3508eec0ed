/* Whoever is told that work is done finds its results. Each case reads pinned memory directly, so that nothing but the
 * report under test stands between the plugin's queue and the check. */
#include <sched.h>

#include "conformance/kit/kit.h"

static void write_pinned_when_busy(trial *t, weir_stream stream) {
  trial_occupy(t, stream);
  mirror_copy_all(stream, &t->pinned, &t->source);
}

/* Repeats the trial with `await` as the only way to learn that the stream is done. */
static void expect_results_after(void (*await)(weir_stream stream)) {
  SCOPED_STREAM stream = new_stream();
  for (trial t = trial_begin(); trial_next(&t);) {
    write_pinned_when_busy(&t, stream);
    trial_confirm(&t);
    await(stream);
    mirror_check_in_place(&t.pinned);
  }
}

static void await_stream(weir_stream stream) { FINISH(stream); }

static void poll_stream(weir_stream stream) {
  while (weir_stream_query(stream) == WEIR_NOT_READY) sched_yield();
  OK(weir_stream_query(stream));
}

static void await_stream_in_short_waits(weir_stream stream) {
  while (weir_stream_sync(stream, 20000) == WEIR_NOT_READY) sched_yield();
  OK(weir_stream_query(stream));
}

static void await_event(weir_stream stream) {
  SCOPED_EVENT event = recorded_event(stream);
  OK(weir_event_sync(event, WEIR_FOREVER));
}

static void poll_event(weir_stream stream) {
  SCOPED_EVENT event = recorded_event(stream);
  while (weir_event_query(event) == WEIR_NOT_READY) sched_yield();
  OK(weir_event_query(event));
}

static void await_device(weir_stream stream) { OK(weir_device_sync(stream_info(stream).device, WEIR_FOREVER)); }

static void await_callback(weir_stream stream) {
  witness told;
  witness_notify(&told, stream);
  EXPECT_CALLBACK(WEIR_OK, &told);
}

static void await_waiter(weir_stream stream) {
  SCOPED_STREAM waiter = new_stream();
  OK(weir_stream_wait_stream(waiter, stream));
  FINISH(waiter);
}

CASE(S3, sync_means_done, PLUGIN, .checks = "P5, P6", .entries = "copy, marker_record, marker_query") {
  expect_results_after(await_stream);
}
CASE(S3, query_means_done, PLUGIN, .checks = "P5, P6", .entries = "copy, marker_record, marker_query") {
  expect_results_after(poll_stream);
}
CASE(S3, timed_sync_means_done, PLUGIN, .checks = "P5, P6", .entries = "copy, marker_record, marker_query") {
  expect_results_after(await_stream_in_short_waits);
}
CASE(S3, device_sync_means_done, PLUGIN, .checks = "P5, P6", .entries = "copy, marker_record, marker_query") {
  expect_results_after(await_device);
}
CASE(E5, event_sync_means_done, PLUGIN, .checks = "P5, P6, P10",
     .entries = "copy, marker_record, marker_query, marker_wait") {
  expect_results_after(await_event);
}
CASE(E5, event_query_means_done, PLUGIN, .checks = "P5, P6", .entries = "copy, marker_record, marker_query") {
  expect_results_after(poll_event);
}
CASE(E5, waiter_being_done_means_done, PLUGIN, .checks = "P6, P7",
     .entries = "copy, marker_record, marker_query, queue_wait") {
  expect_results_after(await_waiter);
}
CASE(C3, callback_means_done, PLUGIN, .checks = "P5, P6", .entries = "copy, marker_record, marker_query") {
  expect_results_after(await_callback);
}

CASE(S3, sync_covers_the_end_of_a_large_download, PLUGIN, .checks = "P3, P5, P6",
     .entries = "copy, marker_record, marker_query") {
  enum { TAIL = 64 };
  SCOPED_STREAM stream = new_stream();
  SCOPED_MIRROR src = new_mirror(fitting_bytes(4 * MIB, 2));
  SCOPED_BUFFER pinned = buffer_of(target.device, WEIR_MEMORY_PINNED, src.size);
  SCOPED_BYTES *ordinary = zeroed_bytes(src.size);
  for (int round = 0; round < 8; round++) {
    uint8_t *dst = round % 2 ? ordinary : address_of(pinned);
    mirror_upload(stream, &src, src.size - TAIL, TAIL);
    OK(weir_download(stream, dst, src.buffer, 0, src.size));
    FINISH(stream);
    expect_bytes(src.model + src.size - TAIL, dst + src.size - TAIL, TAIL,
                 "the end of a download, just after the sync");
    expect_bytes(src.model, dst, src.size, "a large download");
  }
}

CASE(S4, destroyed_busy_stream_finishes, PLUGIN, .checks = "P5, P6",
     .entries = "copy, marker_record, marker_query, queue_destroy") {
  for (trial t = trial_begin(); trial_next(&t);) {
    weir_stream stream = new_stream();
    write_pinned_when_busy(&t, stream);
    OK(weir_stream_destroy(stream));
    trial_confirm(&t);
    OK(weir_device_sync(target.device, WEIR_FOREVER));
    mirror_check_in_place(&t.pinned);
  }
}

CASE(R2, release_all_finishes_a_busy_stream, PLUGIN, .checks = "P5, P6",
     .entries = "copy, marker_record, marker_query, queue_destroy") {
  for (trial t = trial_begin(); trial_next(&t);) {
    write_pinned_when_busy(&t, new_stream());
    trial_confirm(&t);
    OK(weir_registry_release_all(WEIR_FOREVER));
    mirror_check_in_place(&t.pinned);
  }
}

typedef struct host_copy {
  void *dst;
  const void *src;
  size_t size;
} host_copy;

static weir_status copy_on_host(void *arg) {
  const host_copy *copy = arg;
  memcpy(copy->dst, copy->src, copy->size);
  return WEIR_OK;
}

CASE(C1, host_function_runs_between_device_work, PLUGIN, .checks = "P5, P6",
     .entries = "copy, marker_record, marker_query") {
  SCOPED_STREAM stream = new_stream();
  for (trial t = trial_begin(); trial_next(&t);) {
    uint8_t *pinned = address_of(t.pinned.buffer);
    host_copy half = {pinned + 2048, pinned, 2048};
    write_pinned_when_busy(&t, stream);
    OK(weir_stream_call(stream, copy_on_host, &half));
    memcpy(t.pinned.model + 2048, t.pinned.model, 2048);
    mirror_copy_all(stream, &t.result, &t.pinned);
    trial_confirm(&t);
    mirror_check(stream, &t.result);
  }
}

CASE(M2, ordinary_memory_is_read_in_stream_order, PLUGIN, .checks = "P1, P5", .entries = "copy") {
  /* A plugin that stages an upload's source at the call reads it before the download has written it. */
  SCOPED_STREAM stream = new_stream();
  for (trial t = trial_begin(); trial_next(&t);) {
    SCOPED_BYTES *host = random_bytes(t.source.size);
    trial_occupy(&t, stream);
    OK(weir_download(stream, host, t.source.buffer, 0, t.source.size));
    OK(weir_upload(stream, t.result.buffer, 0, host, t.source.size));
    trial_confirm(&t);
    expect_contents(stream, t.result.buffer, 0, t.source.model, t.source.size, "an upload of what a download wrote");
  }
}

CASE(M2, ordinary_memory_is_written_in_stream_order, PLUGIN, .checks = "P1, P5", .entries = "copy") {
  SCOPED_STREAM stream = new_stream();
  for (trial t = trial_begin(); trial_next(&t);) {
    SCOPED_BYTES *host = zeroed_bytes(t.source.size);
    memcpy(host, t.middle.model, t.source.size);
    trial_occupy(&t, stream);
    OK(weir_upload(stream, t.result.buffer, 0, host, t.source.size));
    OK(weir_download(stream, host, t.source.buffer, 0, t.source.size));
    trial_confirm(&t);
    expect_contents(stream, t.result.buffer, 0, t.middle.model, t.source.size, "an upload that a download followed");
    expect_bytes(t.source.model, host, t.source.size, "a download that followed an upload");
  }
}

CASE(M2, upload_takes_what_a_host_function_wrote, CORE) {
  SCOPED_STREAM stream = new_stream();
  SCOPED_BUFFER buffer = new_buffer(KIB);
  SCOPED_BYTES *host = random_bytes(KIB), *fresh = random_bytes(KIB);
  host_copy refill = {host, fresh, KIB};
  SCOPED_EVENT hold = hold_stream(stream);
  OK(weir_stream_call(stream, copy_on_host, &refill));
  OK(weir_upload(stream, buffer, 0, host, KIB));
  LET_GO(hold);
  expect_contents(stream, buffer, 0, fresh, KIB, "an upload of memory that a host function filled");
}

CASE(M2, held_transfers_leave_host_memory_until_their_turn, CORE) {
  SCOPED_STREAM stream = new_stream();
  SCOPED_BUFFER buffer = new_buffer(8);
  char in[8] = "too old", out[8] = "unread";
  SCOPED_EVENT hold = hold_stream(stream);
  OK(weir_upload(stream, buffer, 0, in, 8));
  OK(weir_download(stream, out, buffer, 0, 8));
  EXPECT_PENDING(stream);
  expect_bytes("unread", out, 7, "the destination of a held download");
  memcpy(in, "current", 8);
  LET_GO(hold);
  FINISH(stream);
  expect_bytes("current", out, 8, "a held upload whose source changed before its turn");
}

CASE(F4, failure_is_told_after_the_busy_work_ahead, PLUGIN, .checks = "P5, P6",
     .entries = "copy, marker_record, marker_query") {
  SCOPED_STREAM failed = new_stream();
  break_stream(failed);
  EXPECT_FAILURE(BROKEN, failed);
  SCOPED_EVENT broken = recorded_event(failed);
  OK(weir_stream_destroy(failed));
  for (trial t = trial_begin(); trial_next(&t);) {
    SCOPED_STREAM stream = new_stream();
    write_pinned_when_busy(&t, stream);
    OK(weir_stream_wait_event(stream, broken));
    trial_confirm(&t);
    EXPECT_FAILURE(BROKEN, stream);
    mirror_check_in_place(&t.pinned);
  }
}

CASE(S10, cancelled_busy_stream_is_quiet_once_it_reports, PLUGIN, .checks = "P5, P6",
     .entries = "copy, marker_record, marker_query") {
  for (trial t = trial_begin(); trial_next(&t);) {
    SCOPED_STREAM stream = new_stream(), other = new_stream();
    write_pinned_when_busy(&t, stream);
    trial_confirm(&t);
    OK(weir_stream_cancel(stream));
    EXPECT_FAILURE(WEIR_CANCELLED, stream);
    /* The copy may or may not have run, but it must not run from here on. As much work again gives it the time. */
    randomize(t.pinned.model, t.pinned.size);
    memcpy(address_of(t.pinned.buffer), t.pinned.model, t.pinned.size);
    trial_occupy(&t, other);
    FINISH(other);
    mirror_check_in_place(&t.pinned);
  }
}

CASE(M4, buffer_released_under_a_busy_stream_keeps_its_data, PLUGIN, .checks = "P2, P5, P6",
     .entries = "alloc, free, copy, marker_record, marker_query") {
  SCOPED_STREAM stream = new_stream(), other = new_stream();
  for (trial t = trial_begin(); trial_next(&t);) {
    trial_occupy(&t, stream);
    mirror_copy_all(stream, &t.result, &t.source);
    OK(weir_buffer_release(t.source.buffer));
    trial_confirm(&t);
    SCOPED_BUFFER successor = new_buffer(t.source.size);
    OK(weir_copy(other, successor, 0, t.middle.buffer, 0, t.source.size));
    expect_contents(other, successor, 0, t.middle.model, t.source.size, "a buffer allocated after a release");
    mirror_check(stream, &t.result);
  }
}

CASE(E6, elapsed_time_covers_device_work, PLUGIN, .checks = "P12", .entries = "copy, marker_record, marker_elapsed") {
  SCOPED_STREAM stream = new_stream();
  SCOPED_EVENT start = timing_event(), end = timing_event();
  for (trial t = trial_begin(); trial_next(&t);) {
    uint64_t earliest = now_ns();
    OK(weir_event_record(start, stream));
    trial_occupy(&t, stream);
    OK(weir_event_record(end, stream));
    trial_confirm(&t);
    OK(weir_event_sync(end, WEIR_FOREVER));
    int64_t around = (int64_t)(now_ns() - earliest), elapsed;
    OK(weir_event_elapsed(start, end, &elapsed));
    /* The slack is for a device's own clock. A wrong unit is off by a thousand. */
    EXPECT(elapsed > 0 && elapsed <= 2 * around,
           "expected an elapsed time within the %jd ns that the host saw, saw %jd", (intmax_t)around,
           (intmax_t)elapsed);
  }
}
