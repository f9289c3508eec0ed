/* weir_stream_recover. Recovery from a fault on the device is in device_faults.c. */
#include "conformance/kit/graphs.h"
#include "conformance/kit/kit.h"

#define EXPECT_RECOVERY(status, stream) EXPECT_STATUS(status, weir_stream_recover(stream, WEIR_FOREVER))

CASE(F7, recovered_stream_reports_its_failure_once_and_runs_new_work, CORE) {
  SCOPED_STREAM stream = new_stream();
  SCOPED_MIRROR data = new_mirror(KIB);
  EXPECT_RECOVERY(WEIR_OK, stream);
  for (int round = 0; round < 6; round++) {
    witness skipped, called;
    mirror_fill(stream, &data, 0, 64, 4);
    if (round % 2) FINISH(stream);
    if (round % 2) OK(weir_stream_cancel(stream));
    if (round % 2 == 0) break_stream(stream);
    OK(weir_fill(stream, data.buffer, 0, KIB, "x", 1));
    witness_call(&skipped, stream);
    EXPECT_RECOVERY(round % 2 ? WEIR_CANCELLED : BROKEN, stream);
    EXPECT_MESSAGE(round % 2 ? "cancelled" : BROKEN_MESSAGE);
    EXPECT_EQUAL(WEIR_OK, stream_info(stream).status);
    EXPECT_EQUAL(round + 1, stream_info(stream).recoveries);
    if (round < 4) FINISH(stream);
    mirror_upload(stream, &data, 100, 200);
    witness_call(&called, stream);
    mirror_check(stream, &data);
    EXPECT_EQUAL(0, skipped.runs);
    EXPECT_EQUAL(1, called.runs);
  }
  OK(weir_device_sync(target.device, WEIR_FOREVER));
}

CASE(F7, events_keep_the_outcome_that_they_captured, CORE) {
  SCOPED_STREAM stream = new_stream(), early = new_stream(), late = new_stream();
  OK(weir_stream_call(stream, do_nothing, NULL));
  SCOPED_EVENT before = recorded_event(stream);
  break_stream(stream);
  SCOPED_EVENT broken = recorded_event(stream);
  EXPECT_RECOVERY(BROKEN, stream);
  SCOPED_EVENT between = recorded_event(stream);
  OK(weir_stream_cancel(stream));
  SCOPED_EVENT cancelled = recorded_event(stream);
  EXPECT_RECOVERY(WEIR_CANCELLED, stream);
  OK(weir_event_sync(before, WEIR_FOREVER));
  EXPECT_STATUS(BROKEN, weir_event_sync(broken, WEIR_FOREVER));
  OK(weir_event_sync(between, WEIR_FOREVER));
  EXPECT_STATUS(WEIR_CANCELLED, weir_event_sync(cancelled, WEIR_FOREVER));
  OK(weir_stream_wait_event(early, broken));
  OK(weir_stream_wait_stream(late, stream));
  EXPECT_FAILURE(BROKEN, early);
  FINISH(late);
  OK(weir_stream_wait_event(late, between));
  FINISH(late);
}

CASE(F7, waiting_for_its_own_failed_work_fails_a_recovered_stream_again, CORE) {
  SCOPED_STREAM stream = new_stream();
  break_stream(stream);
  SCOPED_EVENT broken = recorded_event(stream);
  EXPECT_RECOVERY(BROKEN, stream);
  OK(weir_stream_wait_event(stream, broken));
  EXPECT_RECOVERY(BROKEN, stream);
  FINISH(stream);
}

CASE(F7, buffer_answers_for_a_lost_write_until_it_is_written_again, CORE) {
  SCOPED_STREAM stream = new_stream(), reader = new_stream();
  SCOPED_BUFFER lost = new_buffer(KIB), kept = new_buffer(KIB);
  OK(weir_fill(stream, kept, 0, KIB, "k", 1));
  break_stream(stream);
  OK(weir_fill(stream, lost, 0, KIB, "x", 1));
  EXPECT_RECOVERY(BROKEN, stream);
  OK(weir_stream_wait_buffer(stream, kept, WEIR_READ));
  OK(weir_fill(stream, lost, 0, KIB / 2, "y", 1));
  FINISH(stream);
  for (int own = 0; own < 2; own++) {
    OK(weir_stream_wait_buffer(own ? stream : reader, lost, WEIR_READ));
    EXPECT_RECOVERY(BROKEN, own ? stream : reader);
  }
  OK(weir_fill(stream, lost, KIB / 2, KIB / 2, "y", 1));
  OK(weir_stream_wait_buffer(reader, lost, WEIR_READ));
  FINISH(reader);
}

CASE(F7, recovery_waits_for_the_work_and_changes_nothing_until_then, CORE) {
  SCOPED_STREAM stream = new_stream();
  witness told;
  break_stream(stream);
  SCOPED_EVENT hold = hold_stream(stream);
  witness_notify(&told, stream);
  EXPECT_STATUS(WEIR_NOT_READY, weir_stream_recover(stream, A_MOMENT_NS));
  LET_GO(hold);
  EXPECT_FAILURE(BROKEN, stream);
  EXPECT_RECOVERY(BROKEN, stream);
  EXPECT_CALLBACK(BROKEN, &told);
  OK(weir_capture_begin(stream, NULL));
  EXPECT_RECOVERY(WEIR_UNSUPPORTED, stream);
}

CASE(F7, wait_for_a_buffer_with_many_writers_is_made_afresh, CORE) {
  enum { WRITERS = 70 };
  SCOPED_STREAM stream = new_stream();
  SCOPED_BUFFER shared = new_buffer(WRITERS);
  SCOPED_EVENT hold = held_event();
  weir_stream writers[WRITERS];
  for (size_t i = 0; i < WRITERS; i++) {
    OK(weir_stream_wait_event(writers[i] = new_stream(), hold));
    OK(weir_fill(writers[i], shared, i, 1, "x", 1));
  }
  OK(weir_stream_wait_buffer(stream, shared, WEIR_READ));
  OK(weir_stream_cancel(stream));
  EXPECT_RECOVERY(WEIR_CANCELLED, stream);
  OK(weir_stream_wait_buffer(stream, shared, WEIR_READ));
  EXPECT_PENDING(stream);
  LET_GO(hold);
  FINISH(stream);
  for (size_t i = 0; i < WRITERS; i++) drop_stream(&writers[i]);
}
