/* P7 on the plugin's own queues. Each wait is confirmed to have been added while its marker was pending. */
#include "conformance/kit/race.h"

#define ENTRIES "queue_wait, marker_record"

static void relay(race *r, lane producer, lane consumer, const char *what) {
  race_produce(r, producer);
  void *produced = new_marker(producer, 0);
  wait_for(consumer, r->on, produced);
  race_consume(r, consumer);
  race_confirm(r);
  OK(lane_finish(consumer));
  race_check_result(r, what);
  drop_marker(r->on, produced);
}

static void wait_on_one_device(rig *on) {
  SCOPED_LANE first = new_lane(on), second = new_lane(on);
  for (race r = race_begin(on); race_next(&r);) relay(&r, first, second, "a copy behind a wait for an older queue");
  for (race r = race_begin(on); race_next(&r);) relay(&r, second, first, "a copy behind a wait for a newer queue");
}

CASE(P7, wait_works_on_every_device, PLUGIN, .entries = ENTRIES, .needs = WEIR_CAP_NATIVE_QUEUES, .needs_waits = true) {
  on_each_device(wait_on_one_device);
}

static void wait_between_priorities(rig *on) {
  for (int pair = 0; pair < 9; pair++) {
    SCOPED_LANE producer = lane_with(on, pair / 3 - 1), consumer = lane_with(on, pair % 3 - 1);
    char what[96];
    (void)snprintf(what, sizeof what, "a copy at priority %d behind a wait for priority %d", pair % 3 - 1,
                   pair / 3 - 1);
    for (race r = race_begin(on); race_next(&r);) relay(&r, producer, consumer, what);
  }
}

CASE(P7, wait_works_between_all_priorities, PLUGIN, .entries = ENTRIES ", queue_create",
     .needs = WEIR_CAP_NATIVE_QUEUES, .needs_waits = true) {
  on_target_device(wait_between_priorities);
}

/* The marker after the wait is all that the consumer has, so this needs no memory that both devices reach. */
static void mark_after_a_wait(rig *busy, rig *waiting) {
  SCOPED_LANE producer = new_lane(busy), consumer = new_lane(waiting);
  for (race r = race_begin(busy); race_next(&r);) {
    race_produce(&r, producer);
    void *produced = new_marker(producer, 0);
    wait_for(consumer, busy, produced);
    void *passed = new_marker(consumer, 0);
    race_confirm(&r);
    await_marker(waiting, passed);
    sheet_check(&r.middle, 0, SHEET_SIZE, "a copy that a queue waited for, once a marker after the wait is complete");
    drop_marker(waiting, passed);
    drop_marker(busy, produced);
  }
}

static void mark_on_one_device(rig *on) { mark_after_a_wait(on, on); }

CASE(P6, marker_covers_the_waits_before_it, PLUGIN, .checks = "P7", .entries = ENTRIES ", marker_query",
     .needs = WEIR_CAP_NATIVE_QUEUES, .needs_waits = true) {
  on_each_device(mark_on_one_device);
}

CASE(P7, declared_peer_wait_holds_back_a_marker, PLUGIN, .checks = "P1, P6", .entries = ENTRIES,
     .needs = WEIR_CAP_NATIVE_QUEUES, .needs_peer = true, .needs_waits = true) {
  NEED_FLAG(WEIR_PLUGIN_PEER_WAIT);
  on_both_devices(mark_after_a_wait);
}

/* There and back: `near` waits for `far`, which waits for `near`. */
static void wait_by_way_of_a_peer(rig *near, rig *far) {
  SCOPED_LANE producer = new_lane(near), between = new_lane(far), consumer = new_lane(near);
  bool peer_copy = rigs_are_peers(near, far);
  for (race r = race_begin(near); race_next(&r);) {
    sheet there = new_sheet(far, WEIR_MEMORY_DEVICE);
    race_produce(&r, producer);
    void *produced = new_marker(producer, 0);
    wait_for(between, near, produced);
    if (peer_copy) sheet_copy(between, &there, &r.middle, 0, SHEET_SIZE);
    void *passed = new_marker(between, 0);
    wait_for(consumer, far, passed);
    race_consume(&r, consumer);
    race_confirm(&r);
    OK(lane_finish(consumer));
    race_check_result(&r, "a copy behind a wait that went by way of another device");
    sheet_check(&there, 0, SHEET_SIZE, "a copy behind a wait for another device");
    drop_marker(far, passed);
    drop_marker(near, produced);
    drop_sheet(&there);
  }
}

CASE(P7, declared_peer_wait_holds_back_work, PLUGIN, .checks = "P1", .entries = ENTRIES,
     .needs = WEIR_CAP_NATIVE_QUEUES, .needs_peer = true, .needs_waits = true) {
  NEED_FLAG(WEIR_PLUGIN_PEER_WAIT);
  on_both_devices(wait_by_way_of_a_peer);
}

static void hold_back_all(rig *on) {
  SCOPED_LANE producer = new_lane(on), consumer = new_lane(on);
  for (race r = race_begin(on); race_next(&r);) {
    race_produce(&r, producer);
    void *produced = new_marker(producer, last_marker_flags());
    /* The waiting queue is busy with work of its own, and what follows the wait does not depend on itself. */
    for (size_t i = 0; i < 8; i++) sheet_copy(consumer, &r.result, &r.source, i, 1);
    wait_for(consumer, on, produced);
    for (size_t at = 0; at < SHEET_SIZE; at += 64) sheet_copy(consumer, &r.result, &r.middle, at, 64);
    race_confirm(&r);
    OK(lane_finish(consumer));
    race_check_result(&r, "64 independent copies behind one wait");
    drop_marker(on, produced);
  }
}

CASE(P7, wait_holds_back_all_later_work, PLUGIN, .entries = ENTRIES, .needs = WEIR_CAP_NATIVE_QUEUES,
     .needs_waits = true) {
  on_target_device(hold_back_all);
}

/* More than the slots that a plugin may keep for waits or waiters. */
enum { MANY = 34 };

/* Beside one other lane. Where queues are few, each stands in `all` several times. Returns how many there are. */
static size_t open_many(rig *on, lane all[MANY]) {
  size_t count = fitting_queues(MANY + 1) - 1;
  for (size_t i = 0; i < MANY; i++) all[i] = i < count ? new_lane(on) : all[i - count];
  return count;
}

static void wait_for_many(rig *on) {
  static const size_t places[] = {0, 1, MANY / 2, MANY - 1};
  SCOPED_LANE consumer = new_lane(on);
  lane producers[MANY];
  void *markers[MANY];
  size_t opened = open_many(on, producers);
  for (size_t slow = 0; slow < COUNT(places); slow++) {
    for (race r = race_begin(on); race_next(&r);) {
      race_produce(&r, producers[places[slow]]);
      for (size_t i = 0; i < MANY; i++) markers[i] = new_marker(producers[i], 0);
      for (size_t i = 0; i < MANY; i++) wait_for(consumer, on, markers[i]);
      race_consume(&r, consumer);
      race_confirm(&r);
      OK(lane_finish(consumer));
      race_check_result(&r, "a copy behind many waits, of which one was for a busy queue");
      for (size_t i = 0; i < MANY; i++) drop_marker(on, markers[i]);
    }
  }
  for (size_t i = 0; i < opened; i++) drop_lane(&producers[i]);
}

CASE(P7, each_of_many_waits_counts, PLUGIN, .entries = ENTRIES, .needs = WEIR_CAP_NATIVE_QUEUES, .needs_waits = true) {
  need_queues(2);
  on_target_device(wait_for_many);
}

static void wait_behind_pending_waits(rig *on) {
  /* Both markers are pending, so a plugin cannot pass by leaving out the waits that are already over. */
  SCOPED_LANE early = new_lane(on), late = new_lane(on), consumer = new_lane(on);
  for (int order = 0; order < 4; order++) {
    lane second = order / 2 ? early : late;
    for (race r = race_begin(on); race_next(&r);) {
      race_occupy(&r, early);
      if (order / 2 == 0) wait_for(second, on, r.busy);
      race_load(&r, second);
      sheet_copy(second, &r.middle, &r.source, 0, SHEET_SIZE);
      void *markers[] = {r.busy, new_marker(second, 0)};
      wait_for(consumer, on, markers[order % 2]);
      wait_for(consumer, on, markers[1 - order % 2]);
      race_consume(&r, consumer);
      race_confirm(&r);
      OK(lane_finish(consumer));
      race_check_result(&r, "a copy behind two waits that were both pending");
      drop_marker(on, markers[1]);
    }
  }
}

CASE(P7, later_of_two_pending_markers_counts_in_either_order, PLUGIN, .entries = ENTRIES,
     .needs = WEIR_CAP_NATIVE_QUEUES, .needs_waits = true) {
  need_queues(2);
  on_target_device(wait_behind_pending_waits);
}

/* Side by side, all wait for the producer. In a chain, each waits for the one before. */
static void release_many(rig *on, bool chained) {
  SCOPED_LANE producer = new_lane(on);
  lane consumers[MANY];
  void *markers[1 + MANY];
  size_t opened = open_many(on, consumers);
  for (race r = race_begin(on); race_next(&r);) {
    race_produce(&r, producer);
    markers[0] = new_marker(producer, 0);
    for (size_t i = 0; i < MANY; i++) {
      wait_for(consumers[i], on, markers[chained ? i : 0]);
      if (!chained || i % 8 == 1) sheet_copy(consumers[i], &r.result, &r.middle, i * 64, 64);
      markers[1 + i] = new_marker(consumers[i], 0);
    }
    race_confirm(&r);
    /* From the last, so that asking about the producer cannot be what starts it. */
    for (size_t i = 1 + MANY; i-- > 0;) drop_marker(on, markers[i]);
    race_check_result(&r, chained ? "copies along a chain of waits" : "copies of many queues that waited for one");
  }
  for (size_t i = 0; i < opened; i++) drop_lane(&consumers[i]);
}

static void release_side_by_side(rig *on) { release_many(on, false); }
static void release_in_a_chain(rig *on) { release_many(on, true); }

CASE(P7, one_marker_holds_and_frees_many_waiters, PLUGIN, .checks = "P10", .entries = ENTRIES,
     .needs = WEIR_CAP_NATIVE_QUEUES, .needs_waits = true) {
  need_queues(2);
  on_target_device(release_side_by_side);
}

CASE(P7, chain_of_waits_holds_to_its_end, PLUGIN, .checks = "P6", .entries = ENTRIES, .needs = WEIR_CAP_NATIVE_QUEUES,
     .needs_waits = true) {
  need_queues(3);
  on_target_device(release_in_a_chain);
}

static void wait_again(rig *on) {
  SCOPED_LANE producer = new_lane(on), consumer = new_lane(on);
  void *marker = new_marker(producer, 0);
  await_marker(on, marker);
  for (race r = race_begin(on); race_next(&r);) {
    /* A wait for a complete marker must pass, and must not make the next wait for that marker look needless. */
    wait_for(consumer, on, marker);
    wait_for(consumer, on, marker);
    OK(lane_finish(consumer));
    race_produce(&r, producer);
    record_again(producer, 0, &marker);
    wait_for(consumer, on, marker);
    race_consume(&r, consumer);
    race_confirm(&r);
    OK(lane_finish(consumer));
    race_check_result(&r, "a copy behind a wait for a marker that was recorded again");
    await_marker(on, marker);
  }
  drop_marker(on, marker);
}

CASE(P7, wait_for_a_marker_recorded_again_waits_again, PLUGIN, .checks = "P6", .entries = ENTRIES,
     .needs = WEIR_CAP_NATIVE_QUEUES, .needs_waits = true) {
  on_target_device(wait_again);
}

static void hand_back_and_forth(rig *on) {
  /* Each step needs the one before, so a wait that fails once in a thousand shows. */
  enum { STEPS = 1000, CELL = 4 };
  static void *markers[STEPS];
  size_t steps = 51 + fitting_repeats(STEPS - 51, 16);
  SCOPED_LANE first = new_lane(on), second = new_lane(on);
  for (race r = race_begin(on); race_next(&r);) {
    race_produce(&r, first);
    for (size_t i = 0; i < steps; i++) {
      lane from = i % 2 ? second : first, to = i % 2 ? first : second;
      markers[i] = new_marker(from, 0);
      wait_for(to, on, markers[i]);
      OK(lane_copy(to, place_in(r.middle.block, (i + 1) * CELL), place_in(r.middle.block, i * CELL), CELL));
      memcpy(r.middle.model + (i + 1) * CELL, r.middle.model + i * CELL, CELL);
      if (i == 50) race_confirm(&r);
    }
    /* In order, so that a device on which each step is slow is seen to make progress. */
    for (size_t i = 0; i < steps; i++) await_marker(on, markers[i]);
    OK(lane_finish(first));
    OK(lane_finish(second));
    sheet_check(&r.middle, 0, SHEET_SIZE, "a word that two queues handed back and forth");
    for (size_t i = 0; i < steps; i++) drop_marker(on, markers[i]);
  }
}

CASE(P7, a_thousand_waits_back_and_forth_all_hold, PLUGIN, .entries = ENTRIES, .needs = WEIR_CAP_NATIVE_QUEUES,
     .needs_waits = true) {
  on_target_device(hand_back_and_forth);
}
