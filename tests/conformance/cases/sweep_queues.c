/* P5, P6 and P7 near every power of two of what queues have many of: work, markers, waits, and queues themselves. */
#include "conformance/kit/errands.h"
#include "conformance/kit/pace.h"
#include "conformance/kit/storm.h"

/* Ballast that outlasts the adding of so many. */
static uint64_t time_to_add(uint64_t count) { return 150000 + 700 * count; }

/* ---- Pending work ---- */

/* The calls go round the errands. Returns false if the desk or the device had no room for them all. */
static bool pile_up(desk *at, const errand *const *kinds, size_t kind_count, size_t count, size_t size) {
  ballast *weight = &at->in->weight;
  while (ballast_attempt(weight, time_to_add(count * (1 + size / 512)) * 3 / 2)) {
    desk_begin(at, count, size, weight->ns);
    for (size_t i = 0; i < count; i++) desk_prepare(at, kinds[i % kind_count]);
    ballast_mark(weight, at->queue);
    for (size_t i = 0; i < at->count; i++) job_call(&at->jobs[i]);
    /* Drivers block the caller past some depth, and then no ballast helps. */
    if (!ballast_confirm(weight) && count > 512) weight->held = true;
    desk_conclude(at);
  }
  return at->count == count;
}

static void pile_up_everything(site *here) {
  enum { OF_ONE_KIND = 1025, IN_ONE_LEAP = 4097 };
  desk at;
  const errand *all[MOST_ERRANDS], *mixed[MOST_ERRANDS];
  size_t mixed_count = 0;
  desk_open(&at, here, (desk_plan){UNDER_TSAN ? 2 * MIB : 32 * MIB, 1});
  (void)snprintf(at.circumstance, sizeof at.circumstance, "among many that are pending");
  for (size_t i = 0, count = errands_for(&at, all); i < count; i++) {
    if (!all[i]->piles_up || needs_idle_queue(all[i]->to, all[i]->from)) continue;
    size_t size = pile_up(&at, &all[i], 1, 1, LEAST_CELL) ? LEAST_CELL : 1024;
    /* Batches end at exact counts, and each entry has them for itself. Rings only overflow. */
    bool is_plain = all[i]->to == ON_DEVICE && all[i]->from == ON_DEVICE;
    pace time = pace_of(MILLISECONDS(40));
    FOR_NEAR_POWERS(calls, is_plain ? fitting_repeats(OF_ONE_KIND, 100) : 0) {
      if (calls > 5 && (!pace_allows(&time, calls + 256) || !pile_up(&at, &all[i], 1, calls, size))) break;
    }
    pile_up(&at, &all[i], 1, fitting_repeats(IN_ONE_LEAP, 40), size);
    if (size == LEAST_CELL && !all[i]->tidy && all[i]->to != ON_PEER && all[i]->from != ON_PEER)
      mixed[mixed_count++] = all[i];
  }
  pace time = pace_of(MILLISECONDS(450));
  for (size_t calls = 4096; mixed_count && calls <= WEIR_MAX_PENDING && pace_allows(&time, calls); calls *= 8) {
    if (!pile_up(&at, mixed, mixed_count, fitting_repeats(calls, 4), LEAST_CELL)) break;
  }
  desk_close(&at);
}

CASE(P5, sweep_of_pending_operations_of_each_kind, PLUGIN,
     .entries = "copy, fill, copy_strided, fill_strided, launch, marker_record, queue_wait",
     .needs = WEIR_CAP_NATIVE_QUEUES) {
  on_site(pile_up_everything);
}

/* ---- Markers ---- */

static void expect_behind(ballast *weight, void *marker, const char *what, size_t number) {
  EXPECT(!weight->marker || !is_complete(weight->on, marker) || !ballast_confirm(weight),
         "expected %s %zu to be pending while the work before it is, saw it complete", what, number);
}

/* Every one is behind busy work, so a counter wraps while it matters, wherever it started. */
static bool record_wave(ballast *weight, lane waiter, void **markers, size_t *live, size_t count) {
  rig *on = weight->on;
  ballast_occupy(weight, on->side);
  for (size_t end = *live + count; *live < end; ++*live) {
    weir_status status = ENTRY(marker_record, &on->device, on->side.queue, 0, &markers[*live]);
    if (is_no_room(status)) return false;
    OK(status);
    expect_behind(weight, markers[*live], "marker", *live + 1);
  }
  ballast_confirm(weight);
  if (!waiter.device) return true;
  wait_for(waiter, on, markers[*live - 1]);
  OK(lane_finish(waiter));
  EXPECT(is_complete(on, markers[*live - 1]), "expected a wait for marker %zu to hold, saw its queue go on", *live);
  return true;
}

static void keep_many_markers(rig *on) {
  enum { MOST = 70000, LONGEST_WAVE = 32769 };
  SCOPED_BALLAST weight = new_ballast(on);
  lane waiter = fitting_queues(1) ? new_lane(on) : (lane){0};
  void **markers = (void **)zeroed_bytes((MOST + 1) * sizeof *markers);
  size_t live = 0, most = fitting_repeats(MOST, 2);
  bool has_room = true;
  pace time = pace_of(MILLISECONDS(400));
  for (size_t wave = 65; has_room && live < most && pace_allows(&time, wave); wave = 2 * wave - 1) {
    if (wave > LONGEST_WAVE || wave > most - live) wave = most - live;
    /* A second attempt could not go back to the same counts. */
    ballast_attempt(&weight, 2 * time_to_add(wave));
    has_room = record_wave(&weight, waiter, markers, &live, wave);
    weight.held = true;
    ballast_attempt(&weight, 0);
    if (live) await_marker(on, markers[live - 1]);
  }
  if (markers[live]) OK(ENTRY(marker_destroy, &on->device, markers[live]));
  /* Those that are still alive must not have been taken for later ones. */
  ballast_load(&weight, on->side, MILLISECONDS(1));
  for (size_t i = 0; i < live; i++) {
    if (i == 0 || i + 1 == live) record_again(on->side, 0, &markers[i]);
    EXPECT(i == 0 || i + 1 == live || is_complete(on, markers[i]),
           "expected marker %zu of %zu to stay complete, saw it pending", i + 1, live);
  }
  for (size_t i = 0; i < live; i++) drop_marker(on, markers[i]);
  free((void *)markers);
  if (waiter.device) drop_lane(&waiter);
  OK(lane_finish(on->side));
}

CASE(P6, sweep_of_live_and_pending_markers, PLUGIN, .checks = "P7",
     .entries = "marker_record, marker_query, marker_destroy, queue_wait", .needs = WEIR_CAP_NATIVE_QUEUES) {
  on_target_device(keep_many_markers);
}

static void reuse_one_marker(rig *on) {
  enum { MOST = 65538, STEP = 256 };
  SCOPED_BALLAST weight = new_ballast(on);
  void *marker = NULL;
  pace time = pace_of(MILLISECONDS(400));
  for (size_t uses = 1, near = 1, most = fitting_repeats(MOST, 4); uses <= most; uses++) {
    if (uses % STEP == 2 && !pace_allows(&time, STEP)) break;
    /* A count may start from 0 or from 1. */
    bool busy = uses == near || next_near_power(uses - 2, MOST) == uses - 1;
    if (uses == near) near = next_near_power(near, MOST);
    if (busy) ballast_load(&weight, on->side, 400000);
    if (busy) weight.marker = new_marker(on->side, 0);
    record_again(on->side, 0, &marker);
    expect_behind(&weight, marker, "a marker in its use number", uses);
    await_marker(on, marker);
    if (busy) drop_marker(on, weight.marker);
    weight.marker = NULL;
  }
  drop_marker(on, marker);
}

CASE(P6, sweep_of_reuses_of_one_marker, PLUGIN, .entries = "marker_record, marker_query",
     .needs = WEIR_CAP_NATIVE_QUEUES) {
  on_target_device(reuse_one_marker);
}

/* ---- Timeouts ---- */

static void wait_once(rig *on, void *marker, uint64_t timeout) {
  weir_status status = ENTRY(marker_wait_for, &on->device, marker, timeout);
  EXPECT(status != WEIR_OK || is_complete(on, marker),
         "expected a marker to be complete once marker_wait_for gives OK, saw it pending with a timeout of %llu ns",
         (unsigned long long)timeout);
}

static void try_every_timeout(rig *on) {
  SCOPED_BALLAST weight = new_ballast(on);
  void *marker = NULL;
  pace time = pace_of(MILLISECONDS(500));
  FOR_NEAR_POWERS(timeout, WEIR_FOREVER) {
    if (!marker || is_complete(on, marker)) {
      if (!pace_allows(&time, 1)) break;
      ballast_load(&weight, on->side, 200000);
      record_again(on->side, 0, &marker);
    }
    wait_once(on, marker, timeout);
  }
  drop_marker(on, marker);
}

CASE(P6, sweep_of_timeouts, PLUGIN, .entries = "marker_wait_for", .needs = WEIR_CAP_NATIVE_QUEUES) {
  NEED_ENTRY(marker_wait_for);
  on_target_device(try_every_timeout);
}

/* A wait that starts its timeout over at each signal ends only with the work, however long that is made. */
static void time_out_among_signals(rig *on) {
  enum { TRIES = 5, TIMEOUT_NS = 5000000 };
  SCOPED_BALLAST weight = new_ballast(on);
  bool timed_out = false;
  uint64_t waited = 0;
  storm_begin(false);
  for (unsigned try = 0; try < TRIES && !timed_out; try++) {
    for (unsigned i = 0; i <= try / 2; i++) ballast_load(&weight, on->side, MILLISECONDS(try ? 60 : 20));
    void *marker = new_marker(on->side, 0);
    uint64_t start = now_ns();
    wait_once(on, marker, TIMEOUT_NS);
    waited = now_ns() - start;
    timed_out = !is_complete(on, marker);
    drop_marker(on, marker);
  }
  storm_end();
  EXPECT(
      timed_out || waited < 12 * (uint64_t)TIMEOUT_NS,
      "expected marker_wait_for to end with its timeout of 5 ms under a storm of signals, saw it last as long as the "
      "work, %d times, and at last for %.0f ms",
      TRIES, (double)waited / 1e6);
}

CASE(P6, signals_do_not_put_off_a_timeout, PLUGIN, .checks = "P10", .entries = "marker_wait_for",
     .needs = WEIR_CAP_NATIVE_QUEUES) {
  NEED_ENTRY(marker_wait_for);
  on_target_device(time_out_among_signals);
}

/* ---- Live queues ---- */

enum { MOST_QUEUES = 1025, MOST_DECLARED_QUEUES = 4097, SLOT = 8 };

/* The side lane is the first. Each has a slot in each of three rows: what it is given, writes, and passes on. */
typedef struct fleet {
  site *in;
  lane lanes[MOST_DECLARED_QUEUES];
  void *markers[MOST_DECLARED_QUEUES];
  size_t count;
  block rows[3], noise;
  uint8_t noise_model[2 * SLOT * MOST_DECLARED_QUEUES];
} fleet;

static void copy_slots(const fleet *self, size_t by, size_t to_row, size_t first, size_t count) {
  OK(lane_copy(self->lanes[by], place_in(self->rows[to_row], first * SLOT),
               place_in(self->rows[to_row - 1], first * SLOT), count * SLOT));
}

/* All wait for one marker of the source, and the sink waits for all of them. Those from `first` on take part. */
static void fan_out_and_in(fleet *self, size_t source, size_t sink, size_t first) {
  rig *on = &self->in->on;
  ballast *weight = &self->in->weight;
  size_t count = self->count - first, size = count * SLOT;
  uint8_t seen[SLOT * MOST_DECLARED_QUEUES];
  while (ballast_attempt(weight, target.declines_waits ? 0 : time_to_add(12 * count))) {
    size_t from = random_below(sizeof seen);
    ballast_occupy(weight, self->lanes[source]);
    OK(lane_copy(self->lanes[source], place_in(self->rows[0], first * SLOT), place_in(self->noise, from), size));
    void *given = new_marker(self->lanes[source], 0);
    for (size_t i = first; i < self->count; i++) {
      if (i != source) wait_for(self->lanes[i], on, given);
      copy_slots(self, i, 1, i, 1);
      self->markers[i] = new_marker(self->lanes[i], 0);
    }
    for (size_t i = first; i < self->count; i++) {
      if (i != sink) wait_for(self->lanes[sink], on, self->markers[i]);
    }
    copy_slots(self, sink, 2, first, count);
    if (!ballast_confirm(weight) && count > 64) weight->held = true;
    OK(lane_finish(self->lanes[sink]));
    OK(lane_read(self->lanes[sink], seen, place_in(self->rows[2], first * SLOT), size));
    char what[160];
    (void)snprintf(what, sizeof what, "%d bytes from each of the last %zu of %zu queues, after waits to and from them",
                   SLOT, count, self->count);
    expect_bytes(self->noise_model + from, seen, size, what);
    for (size_t i = first; i < self->count; i++) drop_marker(on, self->markers[i]);
    drop_marker(on, given);
  }
}

/* Returns false if the device has no more. */
static bool add_queue(fleet *self) {
  rig *on = &self->in->on;
  lane *added = &self->lanes[self->count];
  char name[WEIR_MAX_NAME + 1] = "";
  memset(name, 'q', self->count % sizeof name);
  weir_stream_desc stream = {
      sizeof stream, name, (weir_priority)(self->count % 3) - 1, (weir_role)self->count % 4, 0, 0};
  thread_state before = thread_state_now(self->in);
  *added = (lane){.device = &on->device};
  entry_begin();
  weir_status status = target.plugin.queue_create_for
                           ? target.plugin.queue_create_for(&on->device, &stream, &added->queue)
                           : target.plugin.queue_create(&on->device, stream.priority, &added->queue);
  EXPECT(status == WEIR_OK || (is_no_room(status) && *weir_last_error() && !on->info.max_queues),
         "expected queue %zu to be created%s, saw %s (%.1000s)", self->count + 1,
         on->info.max_queues ? " within max_queues" : ", or to be refused for want of room and with a message",
         weir_status_name(status), weir_last_error());
  expect_thread_state(&before, status == WEIR_OK ? "the creation of a queue" : "the refusal of a queue");
  self->count += status == WEIR_OK;
  return status == WEIR_OK;
}

static bool grow_fleet(fleet *self, size_t most) {
  pace time = pace_of(MILLISECONDS(most > MOST_QUEUES ? 1500 : 400));
  FOR_NEAR_POWERS(count, most) {
    if (count < 2) continue;
    if (!pace_allows(&time, count - self->count + 8)) break;
    while (self->count < count) {
      if (!add_queue(self)) return false;
    }
    /* The newest, which may be past the end of a table or a mask, in each part. */
    fan_out_and_in(self, count - 1, 0, count - 1);
    fan_out_and_in(self, 0, count - 1, count - 1);
  }
  return true;
}

static void keep_many_queues(site *here) {
  static fleet self;
  rig *on = &here->on;
  self = (fleet){.in = here, .lanes = {on->side}, .count = 1};
  randomize(self.noise_model, sizeof self.noise_model);
  OK(block_alloc(on, WEIR_MEMORY_DEVICE, sizeof self.noise_model, &self.noise));
  OK(lane_write(on->side, self.noise.place, self.noise_model, sizeof self.noise_model));
  for (size_t i = 0; i < 3; i++) OK(block_alloc(on, WEIR_MEMORY_DEVICE, sizeof self.noise_model / 2, &self.rows[i]));
  size_t most = on->info.max_queues ? on->info.max_queues : UNDER_TSAN ? 129 : MOST_QUEUES;
  bool has_more = grow_fleet(&self, most < MOST_DECLARED_QUEUES ? most : MOST_DECLARED_QUEUES);
  for (int i = 0; i < 300 && !has_more; i++) has_more = add_queue(&self) || self.count == most;
  size_t reached = self.count, waiters = fitting_repeats(reached, 16);
  fan_out_and_in(&self, 0, reached - 1, reached - waiters);
  /* Every other one goes, and as many must be had again. */
  for (size_t i = reached - 1; i > 0; i--) {
    if (i % 2 == 0) continue;
    drop_lane(&self.lanes[i]);
    self.lanes[i] = self.lanes[--self.count];
  }
  while (self.count < reached && add_queue(&self)) continue;
  /* Where the limit is the system's, others may have taken a few. */
  EXPECT(self.count >= reached - reached / 8, "expected %zu queues again after some were destroyed, saw room for %zu",
         reached, self.count);
  fan_out_and_in(&self, self.count - 1, 0, self.count > 65 ? self.count - 65 : 0);
  while (self.count > 1) drop_lane(&self.lanes[--self.count]);
  for (size_t i = 0; i < 3; i++) OK(block_free(self.rows[i]));
  OK(block_free(self.noise));
}

CASE(P17, sweep_of_live_queues_and_their_waits, PLUGIN, .checks = "P7, P8",
     .entries = "queue_create, queue_create_for, queue_destroy, queue_wait", .tests = "max_queues",
     .needs = WEIR_CAP_NATIVE_QUEUES, .alone = true) {
  on_site(keep_many_queues);
}
