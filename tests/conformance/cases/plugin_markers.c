/* P6 on the plugin's own markers. Results are read on another queue, so only the marker vouches for them. */
#include "conformance/kit/race.h"

#define ENTRIES "marker_record, marker_query, marker_destroy"

static void expect_produced(const race *r, const char *what) { sheet_check(&r->middle, 0, SHEET_SIZE, what); }

static void cover_busy_work(rig *on) {
  for (uint64_t flags = 0; flags <= last_marker_flags(); flags++) {
    SCOPED_LANE queue = new_lane(on);
    for (race r = race_begin(on); race_next(&r);) {
      race_produce(&r, queue);
      void *marker = new_marker(queue, flags);
      bool early = is_complete(on, marker);
      EXPECT(!race_confirm(&r) || !early, "expected a marker to be pending while an earlier one is, saw it complete");
      await_marker(on, marker);
      expect_produced(&r, "a copy before a marker that is complete");
      drop_marker(on, marker);
    }
  }
}

CASE(P6, marker_is_pending_until_its_work_is_done, PLUGIN, .entries = ENTRIES, .needs = WEIR_CAP_NATIVE_QUEUES) {
  on_each_device(cover_busy_work);
}

static weir_status wait_once(rig *on, void *marker, uint64_t timeout) {
  weir_status status = target.plugin.marker_wait_for(&on->device, marker, timeout);
  EXPECT(status != WEIR_OK || is_complete(on, marker),
         "expected a marker to be complete once marker_wait_for gives OK, saw it pending");
  return status;
}

/* One that sleeps out its timeout, whatever the work does, hangs the case. */
static void wait_to_the_end(rig *on, void *marker, uint64_t timeout) {
  while (wait_once(on, marker, timeout) == WEIR_NOT_READY) continue;
}

static void wait_with_timeouts(rig *on) {
  const uint64_t timeouts[] = {WEIR_FOREVER, UINT64_C(3600000000000), 1000};
  SCOPED_LANE queue = new_lane(on);
  race r = race_begin(on);
  r.level.expected = "marker_wait_for to return while the work is pending, given a 50th of the time that it takes";
  for (uint64_t last_duration = 0; race_next(&r);) {
    race_produce(&r, queue);
    void *marker = new_marker(queue, 0);
    uint64_t start = now_ns();
    wait_once(on, marker, last_duration / 50);
    race_confirm(&r);
    /* Each timeout is tried until it has met work that is still pending. */
    wait_to_the_end(on, marker, timeouts[r.level.confirmed % COUNT(timeouts)]);
    drop_marker(on, marker);
    last_duration = now_ns() - start;
    expect_produced(&r, "a copy before a marker that was waited for");
  }
}

CASE(P6, timed_wait_ends_with_the_work_or_the_timeout, PLUGIN, .checks = "P10", .entries = ENTRIES ", marker_wait_for",
     .needs = WEIR_CAP_NATIVE_QUEUES) {
  NEED_ENTRY(marker_wait_for);
  on_target_device(wait_with_timeouts);
}

static void await_new_marker(lane queue) { OK(lane_finish(queue)); }

static void cover_the_last_operation(rig *on) { race_one_long_copy(on, await_new_marker); }

CASE(P6, marker_covers_an_operation_that_is_running, PLUGIN, .entries = ENTRIES, .needs = WEIR_CAP_NATIVE_QUEUES) {
  on_target_device(cover_the_last_operation);
}

static void ignore_later_work(rig *on) {
  SCOPED_LANE queue = new_lane(on);
  race r = race_begin(on);
  r.level.expected = "a marker to be complete while later work on its queue is pending";
  while (race_next(&r)) {
    sheet_copy(queue, &r.middle, &r.source, 0, SHEET_SIZE);
    void *marker = new_marker(queue, 0);
    race_occupy(&r, queue);
    await_marker(on, marker);
    race_confirm(&r);
    drop_marker(on, marker);
  }
}

CASE(P6, marker_does_not_wait_for_later_work, PLUGIN, .entries = ENTRIES, .needs = WEIR_CAP_NATIVE_QUEUES) {
  on_target_device(ignore_later_work);
}

static void stay_complete(rig *on) {
  SCOPED_LANE queue = new_lane(on);
  void *first = new_marker(queue, 0), *second = new_marker(queue, 0);
  EXPECT(first != second, "expected two markers, saw one given twice");
  await_marker(on, second);
  await_marker(on, first);
  for (race r = race_begin(on); race_next(&r);) {
    race_occupy(&r, queue);
    for (int i = 0; i < 8; i++) {
      EXPECT(is_complete(on, first) && is_complete(on, second), "expected a marker to stay complete, saw it pending");
    }
    race_confirm(&r);
  }
  drop_marker(on, first);
  drop_marker(on, second);
}

CASE(P6, marker_of_an_unused_queue_completes_for_good, PLUGIN, .entries = ENTRIES, .needs = WEIR_CAP_NATIVE_QUEUES) {
  on_each_device(stay_complete);
}

static void ask_quietly(rig *on) {
  SCOPED_LANE queue = new_lane(on);
  race r = race_begin(on);
  r.level.expected = "marker_query to say NOT_READY many times over while work is pending, without blocking";
  while (race_next(&r)) {
    race_occupy(&r, queue);
    for (int i = 0; i < 100; i++) {
      entry_begin();
      weir_status status = target.plugin.marker_query(&on->device, r.busy);
      if (status != WEIR_NOT_READY) OK(status);
      EXPECT(!*weir_last_error(), "expected no message with %s, saw \"%.300s\"", weir_status_name(status),
             weir_last_error());
    }
    race_confirm(&r);
  }
}

CASE(P6, asking_neither_blocks_nor_sets_a_message, PLUGIN, .entries = "marker_query", .needs = WEIR_CAP_NATIVE_QUEUES) {
  on_target_device(ask_quietly);
}

static void record_anew(rig *on) {
  SCOPED_LANE first = new_lane(on), second = new_lane(on);
  for (uint64_t flags = 0; flags <= last_marker_flags(); flags++) {
    void *marker = new_marker(first, flags);
    await_marker(on, marker);
    for (race r = race_begin(on); race_next(&r);) {
      /* On the queue that had it last, and on another. */
      for (int turn = 0; turn < 2; turn++) {
        lane queue = (r.level.attempts + turn) % 2 ? first : second;
        race_load(&r, queue);
        sheet_copy(queue, &r.middle, turn ? &r.result : &r.source, 0, SHEET_SIZE);
        record_again(queue, flags, &marker);
        r.level.was_busy = !is_complete(on, marker) && (turn == 0 || r.level.was_busy);
        await_marker(on, marker);
        expect_produced(&r, "a copy before a marker that was recorded again and is complete");
      }
    }
    drop_marker(on, marker);
  }
}

CASE(P6, marker_recorded_again_is_pending_again, PLUGIN, .entries = ENTRIES, .needs = WEIR_CAP_NATIVE_QUEUES) {
  on_each_device(record_anew);
}

static void record_many_times(rig *on) {
  /* Past 16 bits on the queue, and past 8 on each marker. */
  enum { MARKERS = 240, ROUNDS = 280 };
  SCOPED_LANE queue = new_lane(on);
  void *markers[MARKERS] = {0};
  for (size_t round = 0; round < fitting_repeats(ROUNDS, MARKERS); round++) {
    for (size_t i = 0; i < MARKERS; i++) record_again(queue, 0, &markers[i]);
    for (size_t i = MARKERS; i-- > 0;) await_marker(on, markers[i]);
  }
  for (race r = race_begin(on); race_next(&r);) {
    race_produce(&r, queue);
    record_again(queue, 0, &markers[0]);
    race_confirm(&r);
    await_marker(on, markers[0]);
    expect_produced(&r, "a copy before a marker that was recorded hundreds of times");
  }
  for (size_t i = 0; i < MARKERS; i++) drop_marker(on, markers[i]);
}

CASE(P6, markers_survive_many_records, PLUGIN, .entries = ENTRIES, .needs = WEIR_CAP_NATIVE_QUEUES) {
  on_target_device(record_many_times);
}

static void keep_markers_apart(rig *on) {
  /* More than a fixed pool would hold, so that a pending marker and a complete one would share a slot. */
  enum { DONE = 4200, PENDING = 200 };
  static void *done[DONE], *pending[PENDING];
  size_t count = fitting_repeats(DONE, 8);
  SCOPED_LANE queue = new_lane(on), quick = new_lane(on);
  for (size_t i = 0; i < count; i++) done[i] = new_marker(quick, 0);
  for (size_t i = count; i-- > 0;) await_marker(on, done[i]);
  for (race r = race_begin(on); race_next(&r);) {
    race_occupy(&r, queue);
    size_t early = 0, undone = 0;
    for (size_t i = 0; i < PENDING; i++) pending[i] = new_marker(queue, 0);
    for (size_t i = 0; i < PENDING; i++) early += is_complete(on, pending[i]);
    EXPECT(!race_confirm(&r) || !early, "expected markers behind busy work to be pending, saw %zu complete", early);
    for (size_t i = 0; i < count; i++) undone += !is_complete(on, done[i]);
    EXPECT(!undone, "expected markers to stay complete when others are recorded, saw %zu pending again", undone);
    for (size_t i = 0; i < PENDING; i++) drop_marker(on, pending[i]);
  }
  for (size_t i = 0; i < count; i++) drop_marker(on, done[i]);
}

CASE(P6, thousands_of_markers_stay_apart, PLUGIN, .entries = ENTRIES, .needs = WEIR_CAP_NATIVE_QUEUES) {
  need_queues(1);
  on_target_device(keep_markers_apart);
}

/* Markers of a quick queue complete and are replaced while one of a busy queue is pending. */
static void overtake(rig *slow, rig *fast) {
  SCOPED_LANE busy = new_lane(slow), quick = new_lane(fast);
  for (race r = race_begin(slow); race_next(&r);) {
    race_produce(&r, busy);
    void *marker = new_marker(busy, 0);
    race_confirm(&r);
    while (!is_complete(slow, marker)) OK(lane_finish(quick));
    expect_produced(&r, "a copy before a marker that later markers of another queue overtook");
    drop_marker(slow, marker);
  }
}

static void overtake_on_one_device(rig *on) { overtake(on, on); }

CASE(P6, other_queues_do_not_complete_a_marker, PLUGIN, .entries = ENTRIES, .needs = WEIR_CAP_NATIVE_QUEUES) {
  need_queues(1);
  on_target_device(overtake_on_one_device);
}

CASE(P6, other_devices_do_not_complete_a_marker, PLUGIN, .entries = ENTRIES, .needs = WEIR_CAP_NATIVE_QUEUES,
     .needs_peer = true) {
  on_both_devices(overtake);
}

static void outlive_the_queue(rig *on) {
  for (race r = race_begin(on); race_next(&r);) {
    lane gone = new_lane(on);
    void *kept[8];
    for (size_t i = 0; i < COUNT(kept); i++) kept[i] = new_marker(gone, 0);
    drop_lane(&gone);
    for (size_t i = 0; i < COUNT(kept); i++) await_marker(on, kept[i]);
    /* These take over the memory of the old queue and of any marker that went with it. */
    SCOPED_LANE successor = new_lane(on), waiter = new_lane(on);
    race_produce(&r, successor);
    void *fresh[COUNT(kept)];
    for (size_t i = 0; i < COUNT(fresh); i++) fresh[i] = new_marker(successor, 0);
    for (size_t i = 0; i < COUNT(kept); i++) {
      EXPECT(is_complete(on, kept[i]), "expected a marker to stay complete after its queue is gone, saw it pending");
    }
    record_again(successor, 0, &kept[0]);
    wait_for(waiter, on, kept[1]);
    race_confirm(&r);
    await_marker(on, kept[0]);
    expect_produced(&r, "a copy before a marker that was recorded again after its first queue was gone");
    OK(lane_finish(waiter));
    for (size_t i = 0; i < COUNT(kept); i++) drop_marker(on, kept[i]);
    for (size_t i = 0; i < COUNT(fresh); i++) drop_marker(on, fresh[i]);
  }
}

CASE(P6, marker_outlives_its_queue, PLUGIN, .entries = ENTRIES ", queue_destroy, queue_wait",
     .needs = WEIR_CAP_NATIVE_QUEUES) {
  need_queues(1);
  on_target_device(outlive_the_queue);
}
