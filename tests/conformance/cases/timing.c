/* Elapsed time between events. The only bounds are ones that no speed can break. */
#include "conformance/kit/kit.h"

/* A device's clock may run a little apart from the host's. */
#define MOST_OF(ns) ((int64_t)(ns) / 10 * 9)

static int64_t elapsed(weir_event start, weir_event end) {
  int64_t ns;
  OK(weir_event_sync(start, WEIR_FOREVER));
  OK(weir_event_sync(end, WEIR_FOREVER));
  OK(weir_event_elapsed(start, end, &ns));
  return ns;
}

/* Records `event` at once, but lets the stream reach it only a moment after all earlier work. */
static void record_a_moment_later(weir_event event, weir_stream stream) {
  FINISH(stream);
  SCOPED_EVENT hold = hold_stream(stream);
  OK(weir_event_record(event, stream));
  EXPECT_PENDING(stream);
  LET_GO(hold);
}

CASE(E6, time_is_taken_when_the_record_is_reached, PLUGIN, .checks = "P12",
     .entries = "marker_record, marker_elapsed") {
  SCOPED_STREAM stream = new_stream();
  SCOPED_EVENT start = timing_event(), end = timing_event();
  uint64_t earliest = now_ns();
  OK(weir_event_record(start, stream));
  record_a_moment_later(end, stream);
  int64_t ns = elapsed(start, end), around = (int64_t)(now_ns() - earliest);
  EXPECT(ns >= MOST_OF(A_MOMENT_NS) && MOST_OF(ns) <= around, "expected between %ju and %jd ns, saw %jd",
         (uintmax_t)A_MOMENT_NS, (intmax_t)around, (intmax_t)ns);
}

CASE(E6, elapsed_time_is_signed_and_stable, PLUGIN, .checks = "P12", .entries = "marker_record, marker_elapsed") {
  SCOPED_STREAM stream = new_stream();
  SCOPED_EVENT start = timing_event(), end = timing_event();
  OK(weir_event_record(start, stream));
  record_a_moment_later(end, stream);
  int64_t forward = elapsed(start, end);
  EXPECT(forward > 0, "expected a positive time, saw %jd", (intmax_t)forward);
  OK(weir_stream_destroy(stream));
  OK(weir_device_sync(target.device, WEIR_FOREVER));
  EXPECT_EQUAL(-forward, elapsed(end, start));
  EXPECT_EQUAL(0, elapsed(start, start));
}

CASE(E6, recording_again_takes_a_new_time_on_any_stream, PLUGIN, .checks = "P12",
     .entries = "marker_record, marker_elapsed") {
  SCOPED_STREAM first = new_stream(), second = new_stream();
  SCOPED_EVENT moved = timing_event(), fixed = timing_event();
  OK(weir_event_record(moved, first));
  OK(weir_event_record(fixed, first));
  EXPECT(elapsed(moved, fixed) >= 0, "expected the later record of a stream not to have the earlier time");
  record_a_moment_later(moved, second);
  EXPECT(elapsed(fixed, moved) >= MOST_OF(A_MOMENT_NS), "expected the time of the latest record");
}

CASE(E6, elapsed_does_not_wait_for_a_pending_event, CORE) {
  SCOPED_STREAM stream = new_stream();
  SCOPED_EVENT start = timing_event(), end = timing_event();
  OK(weir_event_record(start, stream));
  FINISH(stream);
  SCOPED_EVENT hold = hold_stream(stream);
  OK(weir_event_record(end, stream));
  int64_t ns = 1;
  EXPECT_STATUS(WEIR_NOT_READY, weir_event_elapsed(start, end, &ns));
  EXPECT_EQUAL(0, ns);
  EXPECT_STATUS(WEIR_NOT_READY, weir_event_elapsed(end, start, &ns));
  LET_GO(hold);
}

CASE(E6, elapsed_gives_the_failure_of_an_event, CORE) {
  SCOPED_STREAM stream = new_stream();
  SCOPED_EVENT start = timing_event(), end = timing_event();
  OK(weir_event_record(start, stream));
  break_stream(stream);
  OK(weir_event_record(end, stream));
  EXPECT_FAILURE(BROKEN, stream);
  int64_t ns;
  EXPECT_STATUS(BROKEN, weir_event_elapsed(start, end, &ns));
  EXPECT_STATUS(BROKEN, weir_event_elapsed(end, start, &ns));
}

CASE(E6, elapsed_needs_recorded_timing_events, ARGUMENT) {
  SCOPED_STREAM stream = new_stream();
  SCOPED_EVENT timed = timing_event(), plain = recorded_event(stream), unrecorded = timing_event();
  SCOPED_EVENT signalled = timing_event();
  OK(weir_event_record(timed, stream));
  OK(weir_event_record(signalled, stream));
  FINISH(stream);
  OK(weir_event_hold(signalled));
  LET_GO(signalled);
  const weir_event unfit[] = {plain, unrecorded, signalled};
  int64_t ns;
  for (size_t i = 0; i < COUNT(unfit); i++) {
    EXPECT_STATUS(WEIR_INVALID_ARGUMENT, weir_event_elapsed(timed, unfit[i], &ns));
    EXPECT_STATUS(WEIR_INVALID_ARGUMENT, weir_event_elapsed(unfit[i], timed, &ns));
  }
}

CASE(E6, elapsed_needs_one_device, ARGUMENT, .needs_peer = true) {
  SCOPED_STREAM here = new_stream(), there = stream_on(target.peer);
  SCOPED_EVENT start = timing_event(), end = timing_event();
  OK(weir_event_record(start, here));
  OK(weir_event_record(end, there));
  FINISH(here);
  FINISH(there);
  int64_t ns;
  EXPECT_STATUS(WEIR_INVALID_ARGUMENT, weir_event_elapsed(start, end, &ns));
}
