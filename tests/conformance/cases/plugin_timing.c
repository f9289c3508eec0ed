/* P12 on the plugin's own markers. The host's clock brackets each completion, so no speed or load breaks a bound. */
#include "conformance/kit/race.h"

#define ENTRIES "marker_record, marker_elapsed"

/* For a device's own clock, its resolution, and a float of milliseconds. */
enum { SLACK_NS = 50000, DRIFT_PART = 20, LONGEST_TICK_NS = 250000 };

typedef struct moment {
  void *marker;
  int64_t earliest, latest;
} moment;

/* Learns of the completion from a later marker, so that the time cannot come from the first query. */
static void mark_now(moment *self, lane queue) {
  self->earliest = (int64_t)now_ns();
  record_again(queue, WEIR_MARKER_TIMED, &self->marker);
  OK(lane_finish(queue));
  self->latest = (int64_t)now_ns();
}

static int64_t elapsed(rig *on, void *start, void *end) {
  int64_t ns = INT64_MIN;
  await_marker(on, start);
  await_marker(on, end);
  OK(ENTRY(marker_elapsed, &on->device, start, end, &ns));
  return ns;
}

/* Whether two markers in a row ever get the same time. */
static bool clock_is_coarse(rig *on) {
  enum { TRIES = 32 };
  bool same = false;
  for (int i = 0; i < TRIES && !same; i++) {
    void *first = new_marker(on->side, WEIR_MARKER_TIMED), *second = new_marker(on->side, WEIR_MARKER_TIMED);
    same = elapsed(on, first, second) == 0;
    drop_marker(on, first);
    drop_marker(on, second);
  }
  return same;
}

static void expect_one_way(rig *on, const moment *start, const moment *end) {
  int64_t least = end->earliest - start->latest, most = end->latest - start->earliest;
  least -= llabs(least) / DRIFT_PART + SLACK_NS;
  most += llabs(most) / DRIFT_PART + SLACK_NS;
  int64_t ns = elapsed(on, start->marker, end->marker);
  if ((ns < least || ns > most) && clock_is_coarse(on)) least -= LONGEST_TICK_NS, most += LONGEST_TICK_NS;
  EXPECT(ns >= least && ns <= most, "expected between %jd and %jd ns, as the host's clock had it, saw %jd",
         (intmax_t)least, (intmax_t)most, (intmax_t)ns);
}

static void expect_both_ways(rig *on, const moment *first, const moment *second) {
  expect_one_way(on, first, second);
  expect_one_way(on, second, first);
}

static void time_pauses(rig *on) {
  /* Parts of a millisecond show a time that was rounded to whole ones. Both markers are used again each time. */
  static const uint64_t pauses[] = {0, 400000, 400000, 1400000, 2400000, 10000000};
  moment start = {0}, end = {0};
  for (weir_priority priority = WEIR_PRIORITY_LOW; priority <= WEIR_PRIORITY_HIGH; priority++) {
    SCOPED_LANE queue = lane_with(on, priority);
    for (size_t i = 0; i < COUNT(pauses); i++) {
      mark_now(&start, queue);
      let_time_pass(pauses[i]);
      mark_now(&end, i % 2 ? on->side : queue);
      expect_both_ways(on, &start, &end);
    }
  }
  drop_marker(on, start.marker);
  drop_marker(on, end.marker);
}

CASE(P12, time_is_in_nanoseconds_and_signed, PLUGIN, .entries = ENTRIES, .needs = WEIR_CAP_NATIVE_QUEUES) {
  NEED_ENTRY(marker_elapsed);
  on_each_device(time_pauses);
}

static void ask_late(rig *on) {
  moment moments[3] = {0};
  for (size_t i = 0; i < COUNT(moments); i++) {
    /* Each queue is of another age, and gone by the time of asking. */
    SCOPED_LANE queue = new_lane(on);
    let_time_pass(i * A_MOMENT_NS);
    mark_now(&moments[i], queue);
  }
  for (size_t i = COUNT(moments); i-- > 0;) {
    let_time_pass(A_MOMENT_NS);
    await_marker(on, moments[i].marker);
  }
  int64_t first = elapsed(on, moments[0].marker, moments[2].marker);
  for (size_t i = 0; i < COUNT(moments); i++) {
    expect_both_ways(on, &moments[i], &moments[(i + 1) % COUNT(moments)]);
    EXPECT_EQUAL(0, elapsed(on, moments[i].marker, moments[i].marker));
  }
  EXPECT_EQUAL(first, elapsed(on, moments[0].marker, moments[2].marker));
  for (size_t i = 0; i < COUNT(moments); i++) drop_marker(on, moments[i].marker);
}

CASE(P12, time_does_not_depend_on_when_it_is_asked_for, PLUGIN, .checks = "P6", .entries = ENTRIES ", marker_query",
     .needs = WEIR_CAP_NATIVE_QUEUES) {
  NEED_ENTRY(marker_elapsed);
  on_target_device(ask_late);
}

static void time_busy_work(rig *on, bool through_a_wait) {
  SCOPED_LANE queue = new_lane(on), waiter = new_lane(on);
  lane timed = through_a_wait ? waiter : queue;
  race r = race_begin(on);
  /* The host hears of a completion late by an unknown time, so one attempt that falls short proves nothing. */
  r.level.expected = "the time between two markers to cover most of the time that the work between them was pending";
  while (race_next(&r)) {
    int64_t began = (int64_t)now_ns();
    void *start = new_marker(timed, WEIR_MARKER_TIMED);
    await_marker(on, start);
    race_occupy(&r, queue);
    if (through_a_wait) wait_for(waiter, on, r.busy);
    void *end = new_marker(timed, WEIR_MARKER_TIMED), *next = new_marker(timed, WEIR_MARKER_TIMED);
    int64_t recorded = (int64_t)now_ns(), queued_for = recorded - began;
    await_marker(on, next);
    int64_t pending = (int64_t)now_ns() - recorded, over_work = elapsed(on, start, end);
    r.level.was_busy = pending > 4 * queued_for && over_work > pending / 2 && elapsed(on, end, next) < pending / 2;
    drop_marker(on, start);
    drop_marker(on, end);
    drop_marker(on, next);
  }
}

static void time_work(rig *on) { time_busy_work(on, false); }
static void time_a_wait(rig *on) { time_busy_work(on, true); }

CASE(P12, time_is_taken_at_completion_not_at_the_record, PLUGIN, .entries = ENTRIES, .needs = WEIR_CAP_NATIVE_QUEUES) {
  NEED_ENTRY(marker_elapsed);
  on_target_device(time_work);
}

CASE(P12, time_includes_a_wait, PLUGIN, .entries = ENTRIES ", queue_wait", .needs = WEIR_CAP_NATIVE_QUEUES,
     .needs_waits = true) {
  NEED_ENTRY(marker_elapsed);
  on_target_device(time_a_wait);
}
