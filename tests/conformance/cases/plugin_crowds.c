/* Crosses every errand with many threads, as far as the plugin's flags allow, and with many calls in a row. The threads
 * prepare a batch each, and then make its calls together with nothing in between, which is what loses a short race. */
#include "conformance/kit/errands.h"
#include "conformance/kit/pace.h"
#include "conformance/kit/storm.h"
#include "support/random.h"

enum { LONG_BATCH = 256, SHORT_BATCH = 16, LEAST_LONG_BATCHES = 8, DESK_BYTES = 1 << 20 };

typedef struct crowd {
  desk desks[CREW];
  size_t size;
  const errand *all[MOST_ERRANDS];
  size_t errand_count;
  atomic_size_t arrivals;

  /* The first thread's to set, between two meetings. */
  size_t turn, batches;
  pace time;
} crowd;

/* A barrier that sleeps would let each thread go long after the last. */
static void meet(crowd *self) {
  size_t end = (self->arrivals++ / self->size + 1) * self->size;
  for (size_t spins = 0; self->arrivals < end; spins++) {
    if (spins > 20000) let_time_pass(10000);
  }
}

/* Each errand has a turn. The last is for all of them mixed, and gives NULL. */
static const errand *errand_in_turn(const crowd *self) {
  return self->turn < self->errand_count ? self->all[self->turn] : NULL;
}

/* The calls that programs make most, and that wait for nothing, get the longest runs. */
static bool is_frequent(const errand *what) {
  if (!what) return true;
  if (what->piles_up) return !needs_idle_queue(what->to, what->from);
  return !what->most && (what->entry == offsetof(weir_plugin, alloc) || what->entry == offsetof(weir_plugin, free) ||
                         what->entry == offsetof(weir_plugin, module_kernel));
}

static void plan_batch(crowd *self) {
  if (self->batches) {
    const errand *what = errand_in_turn(self);
    bool is_owed = is_frequent(what) && self->batches < LEAST_LONG_BATCHES && !device_is_slow();
    /* Some errands need the larger cells of the third batch. */
    bool is_wanted = self->desks[0].count || self->batches < 3 || (what && what->piles_up);
    if (is_wanted && (pace_allows(&self->time, 1) || is_owed)) {
      self->batches++;
      return;
    }
    self->turn++;
  }
  const errand *next = errand_in_turn(self);
  self->batches = 1;
  self->time = pace_of(MILLISECONDS(!next ? 50 : is_frequent(next) ? 15 : 4));
  pace_allows(&self->time, 1);
}

static void prepare_batch(const crowd *self, desk *at) {
  const errand *what = errand_in_turn(self);
  size_t count = fitting_repeats(is_frequent(what) ? LONG_BATCH : SHORT_BATCH, 200);
  /* Mostly the smallest, whose calls follow each other most closely. */
  desk_begin(at, what ? count : count / 4, self->batches % 3 == 0 ? 1056 : LEAST_CELL, 0);
  for (size_t i = 0; i < at->cells; i++) {
    const errand *each = what ? what : self->all[random_next(&at->seed) % self->errand_count];
    if (what || !each->costly) desk_prepare(at, each);
  }
}

static weir_status take_part(size_t index, void *arg) {
  crowd *self = arg;
  if (index >= self->size) return WEIR_OK;
  desk *at = &self->desks[index];
  stumbles_begin();
  for (;;) {
    meet(self);
    if (!index) plan_batch(self);
    meet(self);
    if (self->turn > self->errand_count) break;
    prepare_batch(self, at);
    meet(self);
    if (self->size > 1) stumble_soon(random_next(&at->seed));
    for (size_t i = 0; i < at->count; i++) job_call(&at->jobs[i]);
    stumble_no_more();
    desk_conclude(at);
  }
  stumbles_end();
  return WEIR_OK;
}

static void gather(site *here) {
  static crowd self;
  uint64_t threading = target.plugin.flags & (WEIR_PLUGIN_CONCURRENT | WEIR_PLUGIN_ONE_THREAD);
  self = (crowd){.size = threading == WEIR_PLUGIN_CONCURRENT ? fitting_desks(CREW) : 1};
  for (size_t i = 0; i < self.size; i++) {
    desk *at = &self.desks[i];
    desk_open(at, i == CREW - 1 && here->peer ? here->peer : here, (desk_plan){DESK_BYTES, self.size});
    (void)snprintf(at->circumstance, sizeof at->circumstance, "in a long run of calls on %zu thread%s", self.size,
                   self.size > 1 ? "s at once" : "");
  }
  self.errand_count = errands_for(self.desks, self.all);
  OK(self.size > 1 ? run_crew(take_part, &self) : take_part(0, &self));
  for (size_t i = 0; i < self.size; i++) desk_close(&self.desks[i]);
}

CASE(P10, with_many_threads_and_calls_every_entry_works, PLUGIN, .entries = "every entry") { on_site(gather); }

/* ---- Many threads on one marker, while its queue and theirs go on ---- */

typedef struct audience {
  rig *on;
  void *markers[2]; /* the second is behind more work */
  lane waiter;
  bool has_waiter;
} audience;

static weir_status wait_for_it(size_t index, void *arg) {
  const audience *self = arg;
  weir_plugin_device *device = &self->on->device;
  void *marker = self->markers[index % 2];
  bool vouched = true;
  if (index == 0 && self->has_waiter) {
    TRY(lane_wait(self->waiter, device, marker));
    TRY(lane_finish(self->waiter));
  } else if (target.plugin.marker_wait_for) {
    weir_status status = WEIR_NOT_READY;
    while (status == WEIR_NOT_READY) status = ENTRY(marker_wait_for, device, marker, WEIR_FOREVER);
    vouched = status == WEIR_OK;
  } else if (target.plugin.marker_wait) {
    (void)ENTRY(marker_wait, device, marker);
  } else {
    vouched = false;
  }
  if (!vouched) TRY(marker_await(device, marker));
  EXPECT(is_complete(self->on, marker) && is_complete(self->on, self->markers[0]),
         "expected a marker to be complete once one of several threads' waits for it had ended, saw it pending");
  return WEIR_OK;
}

static void wait_together(rig *on) {
  SCOPED_BALLAST weight = new_ballast(on);
  audience self = {.on = on, .has_waiter = fitting_queues(1)};
  if (self.has_waiter) self.waiter = new_lane(on);
  pace time = pace_of(MILLISECONDS(60));
  for (uint64_t round = 0; round < 40 && pace_allows(&time, 1); round++) {
    for (size_t i = 0; i < 2; i++) {
      ballast_load(&weight, on->side, 100000 + round % 8 * 100000);
      record_again(on->side, 0, &self.markers[i]);
    }
    OK(run_crew(wait_for_it, &self));
  }
  if (self.has_waiter) drop_lane(&self.waiter);
  for (size_t i = 0; i < 2; i++) drop_marker(on, self.markers[i]);
}

CASE(P10, many_threads_wait_for_one_marker, PLUGIN, .checks = "P6",
     .entries = "marker_wait, marker_wait_for, marker_query, queue_wait", .needs = WEIR_CAP_NATIVE_QUEUES) {
  NEED_FLAG(WEIR_PLUGIN_CONCURRENT);
  need_any_thread();
  on_target_device(wait_together);
}
