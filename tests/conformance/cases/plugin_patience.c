/* P6 and P7 over time: a wait neither gives up on long work nor takes in work that it was not asked to. */
#include "conformance/kit/race.h"

#define ENTRIES "queue_wait, marker_record, marker_query"

static void outwait_long_work(rig *on) {
  /* Past the timeouts and the counts of tries that a plugin might put on a wait. */
  enum { MOST_LOADS = 40 };
  const uint64_t long_ns = 200000000;
  SCOPED_LANE producer = new_lane(on), consumer = new_lane(on);
  race r = race_begin(on);
  r.level.step = 3;
  for (size_t loads = 0; race_next(&r);) {
    uint64_t start = now_ns();
    for (size_t i = 0; i < loads; i++) race_load(&r, producer);
    race_produce(&r, producer);
    void *produced = new_marker(producer, 0);
    wait_for(consumer, on, produced);
    race_consume(&r, consumer);
    void *consumed = new_marker(consumer, 0);
    await_marker(on, produced);
    uint64_t waited = now_ns() - start;
    sheet_check(&r.middle, 0, SHEET_SIZE, "a copy after long work, before a marker that is complete");
    drop_marker(on, consumed);
    race_check_result(&r, "a copy behind a wait for long work");
    drop_marker(on, produced);
    /* Each attempt says how much the next one needs. A fast device gets no more than a queue takes. */
    if (waited >= long_ns) busy_work_enough(&r.level);
    loads = 5 * (loads + 2) * long_ns / (4 * waited + 1);
    if (loads > MOST_LOADS) loads = MOST_LOADS;
    r.level.was_busy = true;
  }
}

CASE(P7, wait_and_marker_outlast_long_work, PLUGIN, .checks = "P6", .entries = ENTRIES, .needs = WEIR_CAP_NATIVE_QUEUES,
     .needs_waits = true) {
  on_target_device(outwait_long_work);
}

static void add_beside_a_wait(rig *on) {
  SCOPED_LANE producer = new_lane(on), consumer = new_lane(on), other = new_lane(on);
  race r = race_begin(on);
  r.level.expected = "entries on every queue to return while one queue is in a wait";
  while (race_next(&r)) {
    race_occupy(&r, producer);
    wait_for(consumer, on, r.busy);
    void *first = new_marker(consumer, 0);
    /* Gives the queue the time to reach its wait. */
    let_time_pass(200000);
    sheet_copy(other, &r.middle, &r.source, 0, SHEET_SIZE);
    sheet_copy(consumer, &r.result, &r.source, 0, SHEET_SIZE);
    void *second = new_marker(other, 0);
    is_complete(on, first);
    race_confirm(&r);
    drop_marker(on, second);
    drop_marker(on, first);
    OK(lane_finish(consumer));
  }
}

CASE(P7, pending_wait_blocks_no_entry, PLUGIN, .checks = "P5, P10", .entries = ENTRIES ", copy",
     .needs = WEIR_CAP_NATIVE_QUEUES, .needs_waits = true) {
  need_queues(2);
  on_target_device(add_beside_a_wait);
}

typedef enum { BY_THE_QUEUE, BY_THE_HOST } waiter;

/* Whether a copy that follows a marker on `producer` ends while the work behind that marker is pending. */
static bool passes_later_work(race *r, lane producer, lane consumer, waiter by) {
  race_load(r, producer);
  void *marker = new_marker(producer, 0);
  race_load(r, producer);
  void *later = new_marker(producer, 0);
  if (by == BY_THE_QUEUE) wait_for(consumer, r->on, marker);
  if (by == BY_THE_HOST) await_marker(r->on, marker);
  sheet_copy(consumer, &r->result, &r->source, 0, SHEET_SIZE);
  OK(lane_finish(consumer));
  bool passed = !is_complete(r->on, later);
  drop_marker(r->on, later);
  drop_marker(r->on, marker);
  return passed;
}

static bool shares_an_engine;

static void pass_later_work(rig *on) {
  SCOPED_LANE producer = new_lane(on), consumer = new_lane(on);
  race r = race_begin(on);
  r.level.expected = "a wait to end with its marker, while later work on the marker's queue is pending";
  while (race_next(&r)) {
    r.level.was_busy = passes_later_work(&r, producer, consumer, BY_THE_QUEUE);
    if (r.level.was_busy || r.level.step < 3) continue;
    /* Queues that share an engine cannot pass one another. So a miss counts only if the same work gets by without the
     * wait, and that is asked each time, since once may be luck. */
    shares_an_engine = !passes_later_work(&r, producer, consumer, BY_THE_HOST);
    if (shares_an_engine) busy_work_enough(&r.level);
  }
}

CASE(P7, wait_does_not_cover_work_after_its_marker, PLUGIN, .entries = ENTRIES, .needs = WEIR_CAP_NATIVE_QUEUES,
     .needs_waits = true) {
  on_target_device(pass_later_work);
  if (shares_an_engine) case_skip("queues that run side by side");
}

/* ---- A queue that waits must leave the engine to all others, or it may keep out the work that it waits for ---- */

enum { PRIORITIES = 3, LINKS = 3 };

static void pass_along(const weir_stream chain[LINKS], const mirror *source, mirror *const stops[LINKS],
                       weir_buffer busy_work) {
  size_t half = buffer_info(busy_work).length / 2;
  for (int i = 0; i < 4; i++) OK(weir_copy(chain[0], busy_work, 0, busy_work, half, half));
  mirror_copy(chain[0], stops[0], 0, source, random_below(source->size - stops[0]->size), stops[0]->size);
  for (size_t i = 1; i < LINKS; i++) {
    OK(weir_stream_wait_stream(chain[i], chain[i - 1]));
    mirror_copy_all(chain[i], stops[i], stops[i - 1]);
  }
  mirror_check(chain[LINKS - 1], stops[LINKS - 1]);
}

CASE(P7, chains_of_waits_cross_all_priorities_and_devices, PLUGIN, .entries = ENTRIES,
     .needs = WEIR_CAP_NATIVE_QUEUES) {
  weir_device devices[2] = {target.device, optional_peer().id ? optional_peer() : target.device};
  weir_stream streams[2 * PRIORITIES];
  mirror held[2 * PRIORITIES];
  SCOPED_MIRROR source = new_mirror(4 * KIB);
  SCOPED_BUFFER busy_work = new_buffer(fitting_traffic(fitting_bytes(4 * MIB, 2), 200));
  size_t count = fitting_allocations(COUNT(held) + 2) - 2;
  for (size_t i = 0; i < count; i++) {
    weir_stream_desc desc = {.size = sizeof desc, .priority = (weir_priority)(i % PRIORITIES) - 1};
    OK(weir_stream_create(devices[i / PRIORITIES], &desc, &streams[i]));
    held[i] = mirror_in(devices[i / PRIORITIES], WEIR_MEMORY_DEVICE, 256);
  }
  for (size_t i = 0; i < PRIORITIES * count * count; i++) {
    size_t a = i % PRIORITIES, b = i / PRIORITIES % count, c = i / PRIORITIES / count;
    if (a == b || b == c || a == c) continue;
    pass_along((weir_stream[]){streams[a], streams[b], streams[c]}, &source, (mirror *[]){&held[a], &held[b], &held[c]},
               busy_work);
  }
  for (size_t i = 0; i < count; i++) {
    drop_stream(&streams[i]);
    drop_mirror(&held[i]);
  }
}
