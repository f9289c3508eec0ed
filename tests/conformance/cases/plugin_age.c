/* What holds at first must hold in a process that has run for long: past counts that wrap, rings that go round, and
 * threads that have come and gone. An object from the start must still be itself. */
#include "conformance/kit/errands.h"
#include "conformance/kit/leaks.h"
#include "conformance/kit/pace.h"

enum { CELL = 1056, MANY = 66000, WAVE = 250 };

static void run_each(desk *at, bool (*is_wanted)(const errand *what)) {
  const errand *all[MOST_ERRANDS];
  desk_begin(at, MOST_ERRANDS, CELL, 0);
  for (size_t i = 0, count = errands_for(at, all); i < count; i++) {
    if (is_wanted(all[i])) desk_prepare(at, all[i]);
  }
  for (size_t i = 0; i < at->count; i++) job_call(&at->jobs[i]);
}

static bool is_cheap(const errand *what) { return !what->costly; }

/* ---- Many objects ---- */

static void pass_markers(desk *at, uint64_t flags, bool reused) {
  void *markers[WAVE] = {0};
  size_t wave = fitting_repeats(WAVE, 100);
  pace time = pace_of(MILLISECONDS(200));
  for (size_t done = 0; done < MANY && pace_allows(&time, wave); done += wave) {
    for (size_t i = 0; i < wave; i++) {
      weir_status status = ENTRY(marker_record, at->queue.device, at->queue.queue, flags, &markers[i]);
      if (i > 16 && is_no_room(status)) wave = i;
      if (i < wave) OK(status);
    }
    for (size_t i = wave; i-- > 0;) await_marker(&at->in->on, markers[i]);
    for (size_t i = 0; i < wave && !reused; i++) {
      drop_marker(&at->in->on, markers[i]);
      markers[i] = NULL;
    }
  }
  for (size_t i = 0; i < WAVE; i++) {
    if (markers[i]) OK(ENTRY(marker_destroy, at->queue.device, markers[i]));
  }
}

/* These make one object each, or add one piece of work. */
static bool is_brisk(const errand *what) {
  static const size_t entries[] = {offsetof(weir_plugin, free), offsetof(weir_plugin, unwrap),
                                   offsetof(weir_plugin, queue_destroy), offsetof(weir_plugin, queue_unwrap)};
  for (size_t i = 0; i < COUNT(entries); i++) {
    if (what->entry == entries[i]) return true;
  }
  return what->piles_up && what->to == ON_DEVICE && what->from == ON_DEVICE;
}

static void pass_the_rest(desk *at) {
  const errand *all[MOST_ERRANDS];
  for (size_t i = 0, count = errands_for(at, all); i < count; i++) {
    pace time = pace_of(MILLISECONDS(UNDER_SANITIZER ? 20 : 40));
    for (size_t done = 0, batch = 1; is_brisk(all[i]) && batch && done < MANY && pace_allows(&time, 1); done += batch)
      batch = run_errand(at, all[i], fitting_repeats(WAVE, 100), LEAST_CELL, 0);
  }
}

static void grow_old(site *here) {
  static desk elders, young;
  if (fitting_desks(2) < 2) return;
  desk_open(&elders, here, (desk_plan){MIB, 2});
  desk_open(&young, here, (desk_plan){MIB, 2});
  (void)snprintf(elders.circumstance, sizeof elders.circumstance, "with tens of thousands of other calls meanwhile");
  (void)snprintf(young.circumstance, sizeof young.circumstance, "among tens of thousands of others");
  run_each(&elders, is_cheap);
  desk_settle(&elders);
  for (int way = 0; target.plugin.queue_create && way < 4; way++)
    pass_markers(&young, way & 1 ? last_marker_flags() : 0, way & 2);
  pass_the_rest(&young);
  desk_conclude(&elders);
  run_each(&elders, is_cheap);
  desk_conclude(&elders);
  desk_close(&young);
  desk_close(&elders);
}

CASE(P10, old_objects_outlast_tens_of_thousands_of_new_ones, PLUGIN, .checks = "P2, P6, P12",
     .entries = "every entry") {
  on_site(grow_old);
}

/* ---- Many threads, of which the first few hundred stay alive ---- */

enum { THREADS = 4200, LIVING = 300 };

typedef struct succession {
  desk at;
  size_t number;
  sem_t done, end;
} succession;

/* One for each entry that a program's own thread reaches most. */
static bool is_common(const errand *what) {
  static const char *const names[] = {
      "a copy on the device", "a copy from the host",      "a copy to the host", "a fill", "a launch", "alloc",
      "marker_record",        "device_push and device_pop"};
  for (size_t i = 0; i < COUNT(names); i++) {
    if (!strcmp(what->name, names[i])) return true;
  }
  return false;
}

static void *serve_once(void *arg) {
  succession *self = arg;
  bool stays = self->number <= LIVING;
  (void)snprintf(self->at.circumstance, sizeof self->at.circumstance, "on thread number %zu", self->number);
  run_each(&self->at, is_common);
  desk_conclude(&self->at);
  sem_post(&self->done);
  while (stays && sem_wait(&self->end)) continue;
  return NULL;
}

static void succeed_each_other(site *here) {
  static succession self;
  pthread_t living[LIVING + 1];
  size_t count = 0;
  sem_init(&self.done, 0, 0);
  sem_init(&self.end, 0, 0);
  desk_open(&self.at, here, (desk_plan){32 * KIB, 1});
  pthread_attr_t small;
  pthread_attr_init(&small);
  /* A queued plugin adds work on the program's threads, whose stacks may be small. */
  if (target.plugin.queue_create && !UNDER_SANITIZER) pthread_attr_setstacksize(&small, 256 * KIB);
  /* A quick device gets every thread, however long a busy machine takes to wake them. */
  bool is_paced = UNDER_SANITIZER || device_is_slow();
  pace time = pace_of(MILLISECONDS(400));
  for (self.number = 1; self.number <= (UNDER_TSAN ? 100 : THREADS); self.number++) {
    if (is_paced && !pace_allows(&time, 1)) break;
    if (pthread_create(&living[count], &small, serve_once, &self)) break;
    while (sem_wait(&self.done)) continue;
    if (self.number > LIVING) pthread_join(living[count], NULL);
    if (self.number <= LIVING) count++;
  }
  for (size_t i = 0; i < count; i++) sem_post(&self.end);
  for (size_t i = 0; i < count; i++) pthread_join(living[i], NULL);
  pthread_attr_destroy(&small);
  desk_close(&self.at);
}

CASE(P10, thousands_of_threads_may_come_and_go, PLUGIN, .checks = "P9", .entries = "every entry") {
  need_any_thread();
  on_site(succeed_each_other);
}

/* ---- What a queue or a thread takes at its first use of some entry must go with it ---- */

static void renew_side_lane(site *of) {
  drop_lane(&of->on.side);
  OK(lane_open(&of->on, WEIR_PRIORITY_NORMAL, &of->on.side));
}

/* A kernel may keep memory for as long as its module. */
static bool keeps_nothing(const errand *what) {
  return is_cheap(what) && what->entry != offsetof(weir_plugin, module_kernel);
}

static weir_status use_new_queues(void *arg) {
  site *here = arg;
  desk at;
  desk_open(&at, here, (desk_plan){256 * KIB, 1});
  (void)snprintf(at.circumstance, sizeof at.circumstance, "on a new queue");
  run_each(&at, keeps_nothing);
  desk_conclude(&at);
  desk_close(&at);
  renew_side_lane(here);
  if (here->peer) renew_side_lane(here->peer);
  return WEIR_OK;
}

static void use_a_new_thread(void *here) {
  OK(target.plugin.flags & WEIR_PLUGIN_ONE_THREAD ? use_new_queues(here) : run_on_new_thread(use_new_queues, here));
}

static void look_for_leftovers(site *here) {
  expect_no_leak((cycle){"what queues and a thread took in their use of every entry", 4, use_a_new_thread, NULL, here});
}

CASE(P9, queues_and_threads_that_used_every_entry_keep_nothing, PLUGIN, .entries = "every entry") {
  on_site(look_for_leftovers);
}

/* ---- A new queue may get the number, the address or the counter of one that is gone ---- */

static void wait_for_successors(rig *on) {
  SCOPED_LANE waiter = new_lane(on);
  SCOPED_BALLAST weight = new_ballast(on);
  pace time = pace_of(MILLISECONDS(250));
  for (size_t count = 0; count < 1100 && pace_allows(&time, 1); count++) {
    SCOPED_LANE producer = new_lane(on);
    for (size_t i = count; i < 8; i++) OK(lane_finish(producer));
    ballast_load(&weight, producer, 200000);
    void *produced = new_marker(producer, 0);
    wait_for(waiter, on, produced);
    OK(lane_finish(waiter));
    EXPECT(is_complete(on, produced), "expected a wait for queue number %zu to hold, saw its queue go on", count + 1);
    drop_marker(on, produced);
  }
}

CASE(P7, wait_holds_for_the_successor_of_a_queue, PLUGIN, .entries = "queue_wait, queue_create, queue_destroy",
     .needs = WEIR_CAP_NATIVE_QUEUES, .needs_waits = true) {
  need_queues(1);
  on_target_device(wait_for_successors);
}
