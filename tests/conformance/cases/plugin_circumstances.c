/* Crosses every errand, and so every entry, with each circumstance in which a plugin may be called. */
#include <errno.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "conformance/kit/errands.h"
#include "conformance/kit/pace.h"
#include "conformance/kit/storm.h"

enum { BUSY_NS = 250000, DESK_BYTES = 1 << 20, LARGE_CELL = (4 << 20) + 4128 };

/* Drivers have one path for small work, and others for larger. */
static const size_t sizes[] = {1056, LEAST_CELL, 263200, 70016};

typedef struct circumstance {
  const char *text; /* completes "expected ... to work" */

  /* Does one errand in this circumstance. It is given each in turn, round after round while there is time. */
  void (*visit)(desk *at, const errand *what, size_t size);
  size_t rounds;
  uint64_t allowed_ns;

  /* If it is there, it is called before each round, with no desk open. */
  void (*before_round)(site *here, size_t round);
  bool goes_large;
} circumstance;

static void visit_each(site *here, const circumstance *given, size_t round) {
  desk at;
  const errand *all[MOST_ERRANDS];
  desk_open(&at, here, (desk_plan){DESK_BYTES, 1});
  for (size_t i = 0, count = errands_for(&at, all); i < count; i++) {
    (void)snprintf(at.circumstance, sizeof at.circumstance, "%s", given->text);
    if (!all[i]->costly || !round) given->visit(&at, all[i], sizes[round % COUNT(sizes)]);
  }
  desk_close(&at);
}

/* Large work and allocations may wait, pin or split where small ones do not. */
static void visit_at_large(site *here, const circumstance *given) {
  desk at;
  const errand *all[MOST_ERRANDS];
  desk_open(&at, here, (desk_plan){2 * (LARGE_CELL + 4 * KIB), 1});
  for (size_t i = 0, count = errands_for(&at, all); i < count; i++) {
    (void)snprintf(at.circumstance, sizeof at.circumstance, "%s", given->text);
    if (all[i]->scales) given->visit(&at, all[i], LARGE_CELL);
  }
  desk_close(&at);
}

static void cross_on(site *here, const circumstance *given) {
  pace time = pace_of(given->allowed_ns);
  for (size_t round = 0; round < given->rounds && (round < 2 || pace_allows(&time, 1)); round++) {
    if (given->before_round) given->before_round(here, round);
    visit_each(here, given, round);
  }
  if (given->goes_large && !UNDER_TSAN) visit_at_large(here, given);
  site_close(here);
  visit_each(here, given, 0);
}

static void call_and_watch(job *each) {
  thread_state before = thread_state_now(each->at->in);
  job_call_after(each, &before);
}

/* A wait reaches the code that sleeps only if its marker is still pending, so it gets longer work too. */
static void visit_plainly(desk *at, const errand *what, size_t size) {
  bool waits =
      what->entry == offsetof(weir_plugin, marker_wait) || what->entry == offsetof(weir_plugin, marker_wait_for);
  for (uint64_t busy_ns = BUSY_NS; busy_ns <= (waits ? 64U : 1U) * (uint64_t)BUSY_NS; busy_ns *= 8) {
    desk_begin(at, 1, size, busy_ns);
    job *only = desk_prepare(at, what);
    if (only) call_and_watch(only);
    desk_conclude(at);
  }
}

/* ---- As a thread's first call. What it uses was made on a thread that has ended, and is given back on another. ----
 */

typedef struct relay {
  desk *at;
  const errand *what;
  size_t size;
  job *only;
  thread_state fresh; /* of a thread that has called nothing */
} relay;

static weir_status prepare_here(void *arg) {
  relay *self = arg;
  self->fresh = thread_state_now(self->at->in);
  desk_begin(self->at, 1, self->size, BUSY_NS);
  self->only = desk_prepare(self->at, self->what);
  return WEIR_OK;
}

static weir_status call_here(void *arg) {
  relay *self = arg;
  if (self->only) job_call_after(self->only, &self->fresh);
  return WEIR_OK;
}

static weir_status conclude_here(void *arg) {
  desk_conclude(((relay *)arg)->at);
  return WEIR_OK;
}

static void visit_on_new_threads(desk *at, const errand *what, size_t size) {
  relay self = {.at = at, .what = what, .size = size};
  OK(run_on_new_thread(prepare_here, &self));
  pthread_sigmask(SIG_SETMASK, &self.fresh.mask, NULL);
  OK(run_on_new_thread(call_here, &self));
  OK(run_on_new_thread(conclude_here, &self));
}

static weir_status reopen(void *here) {
  site_close(here);
  site_open(here, target.info.index);
  return WEIR_OK;
}

static void open_on_a_passing_thread(site *here, size_t round) {
  if (round == 1) OK(run_on_new_thread(reopen, here));
}

/* ---- Straight after each kind of refusal ---- */

static void visit_after(desk *at, const errand *const *refusals, size_t count, const errand *what, size_t size) {
  (void)snprintf(at->circumstance, sizeof at->circumstance, "after %s",
                 count == 1 ? refusals[0]->name : "refusals of every kind");
  desk_begin(at, count + 1, size, count && refusals[0]->entry == offsetof(weir_plugin, marker_query) ? BUSY_NS : 0);
  for (size_t i = 0; i < count; i++) desk_prepare(at, refusals[i]);
  desk_prepare(at, what);
  /* Looking at the thread in between could clear what the refusal left. */
  thread_state before = thread_state_now(at->in);
  for (job *each = at->jobs; each + 1 < at->jobs + at->count; each++) {
    job_call(each);
    if (each->what->guarded) pthread_sigmask(SIG_SETMASK, &before.mask, NULL);
  }
  errno = ENOMEM;
  if (at->count) job_call_after(&at->jobs[at->count - 1], &before);
  desk_conclude(at);
}

static void visit_after_refusals(desk *at, const errand *what, size_t size) {
  const errand *refusals[MOST_ERRANDS];
  size_t count = 0;
  for (size_t i = 0, all = errands_for(at, refusals); i < all; i++) {
    if (refusals[i]->refused) refusals[count++] = refusals[i];
  }
  if (what->costly || device_is_slow()) {
    visit_after(at, refusals, count, what, size);
    return;
  }
  for (size_t i = 0; i < count; i++) visit_after(at, &refusals[i], 1, what, size);
}

/* ---- Under signals. Many calls behind long work may have to wait for room. ---- */

static void visit_in_a_storm(desk *at, const errand *what, size_t size) {
  bool deep = what->piles_up && size == LEAST_CELL && !needs_idle_queue(what->to, what->from);
  if (deep) run_errand(at, what, fitting_repeats(1100, 40), size, MILLISECONDS(3));
  if (!what->costly) run_errand(at, what, 4, size, 3 * (uint64_t)BUSY_NS);
  visit_plainly(at, what, size);
}

/* ---- While the thread's current device, or the last one that it used, is another ---- */

static void visit_under(site *current, desk *at, const errand *what, size_t size) {
  uint64_t previous = 0;
  if (!current->is_open || !target.plugin.device_push || target.plugin.flags & WEIR_PLUGIN_ONE_THREAD) return;
  (void)snprintf(at->circumstance, sizeof at->circumstance, "on device %u while device %u is current",
                 at->in->on.device.index, current->on.device.index);
  OK(ENTRY(device_push, &current->on.device, &previous));
  visit_plainly(at, what, size);
  OK(ENTRY(device_pop, &current->on.device, previous));
}

static void visit_in_turns(desk *first, desk *second, const errand *what, size_t size) {
  desk *both[] = {first, second};
  for (size_t i = 0; i < 2; i++) {
    (void)snprintf(both[i]->circumstance, sizeof both[i]->circumstance, "on device %u in turns with another",
                   both[i]->in->on.device.index);
    desk_begin(both[i], 2, size, BUSY_NS);
  }
  for (size_t i = 0; i < (what->costly ? 2 : 4); i++) desk_prepare(both[i % 2], what);
  for (size_t i = 0; i < 4; i++) {
    if (i / 2 < both[i % 2]->count) job_call(&both[i % 2]->jobs[i / 2]);
  }
  for (size_t i = 0; i < 2; i++) desk_conclude(both[i]);
}

static desk peers_desk;

static void visit_among_devices(desk *at, const errand *what, size_t size) {
  site *here = at->in, *there = here->peer;
  visit_plainly(at, what, size);
  if (!what->costly) visit_under(here, at, what, size);
  if (!there) return;
  visit_under(there, at, what, size);
  if (what->closed) return;
  if (!what->costly) visit_under(here, &peers_desk, what, size);
  visit_in_turns(at, &peers_desk, what, size);
}

/* ---- After a close and an open, with every cache warm from the round before ---- */

static void reopen_often(site *here) {
  /* Past the keys for thread-local data that a process has. */
  enum { OPENS = 1100 };
  site_close(here);
  pace time = pace_of(MILLISECONDS(100));
  for (size_t i = 0; i < OPENS && pace_allows(&time, 1); i++) {
    OK(rig_open(&here->on, target.info.index));
    OK(rig_close(&here->on));
  }
  site_open(here, target.info.index);
}

static void reopen_each_way(site *here, size_t round) {
  if (round == 1) OK(reopen(here));
  if (round == 2) reopen_often(here);
  if (round == 3 && !(target.plugin.flags & WEIR_PLUGIN_ONE_THREAD)) OK(run_on_new_thread(reopen, here));
}

/* ---- On a queue of each role and priority, which may each be another engine ---- */

static void visit_in_each_role(desk *at, const errand *what, size_t size) {
  if (!at->in->is_open || what->costly || at->queue.queue == at->other.queue) return;
  for (weir_role role = WEIR_ROLE_COMPUTE; role <= WEIR_ROLE_CONTROL; role++) {
    weir_priority priority = (weir_priority)((role + size / LEAST_CELL / 2) % 3) - 1;
    weir_stream_desc stream = {sizeof stream, "", priority, role, 0, WEIR_MAX_PENDING};
    (void)snprintf(at->circumstance, sizeof at->circumstance, "on a queue of role %d and priority %d", role, priority);
    drop_lane(&at->queue);
    OK(target.plugin.queue_create_for ? ENTRY(queue_create_for, at->queue.device, &stream, &at->queue.queue)
                                      : ENTRY(queue_create, at->queue.device, priority, &at->queue.queue));
    visit_plainly(at, what, size);
  }
}

/* ---- In a server, whose descriptors are past what select takes ---- */

typedef struct decoys {
  int each[FD_SETSIZE + 64];
  size_t count;
} decoys;

static void open_decoys(decoys *self) {
  struct rlimit limit = {0};
  getrlimit(RLIMIT_NOFILE, &limit);
  if (limit.rlim_cur < 4 * FD_SETSIZE)
    limit.rlim_cur = limit.rlim_max < 4 * FD_SETSIZE ? limit.rlim_max : 4 * FD_SETSIZE;
  setrlimit(RLIMIT_NOFILE, &limit);
  for (self->count = 0; self->count < COUNT(self->each) && self->count < limit.rlim_cur / 2; self->count++)
    self->each[self->count] = open("/dev/null", O_RDONLY | O_CLOEXEC);
}

static void close_decoys(const decoys *self) {
  for (size_t i = 0; i < self->count; i++) {
    struct stat file;
    EXPECT(!fstat(self->each[i], &file) && S_ISCHR(file.st_mode) && !close(self->each[i]),
           "expected the plugin to leave the program's descriptor %d alone, saw it closed", self->each[i]);
  }
}

/* ---- The table ---- */

static const circumstance first_call = {"as a thread's first call", visit_on_new_threads,     12,
                                        MILLISECONDS(80),           open_on_a_passing_thread, true};
static const circumstance refusal = {"after a refusal", visit_after_refusals, 2, 0, NULL, false};
static const circumstance signals = {"under a storm of signals", visit_in_a_storm, 3, MILLISECONDS(200), NULL, true};
static const circumstance devices = {"with no device current", visit_among_devices, 2, 0, NULL, false};
static const circumstance reopening = {"after a close and an open", visit_plainly,   4,
                                       MILLISECONDS(400),           reopen_each_way, false};
static const circumstance roles = {"on a queue with a role and a priority", visit_in_each_role, 2, 0, NULL, false};
static const circumstance crowded = {
    "in a process with a thousand open files and a child", visit_plainly, 2, 0, NULL, true};
static const circumstance anywhere = {"on one of the other devices", visit_plainly, 2, 0, NULL, false};

static void cross_first_calls(site *here) { cross_on(here, &first_call); }
static void cross_refusals(site *here) { cross_on(here, &refusal); }
static void cross_reopening(site *here) { cross_on(here, &reopening); }

/* No unified memory, which a driver may not be able to spare. */
static void allocate_much(rig *on) {
  for (int pinned = 0; pinned <= !!(on->info.capabilities & WEIR_CAP_PINNED_MEMORY); pinned++) {
    block given[2];
    weir_memory kind = pinned ? WEIR_MEMORY_PINNED : WEIR_MEMORY_DEVICE;
    size_t size = fitting_bytes((pinned || UNDER_SANITIZER ? 65 : 513) * MIB, 4);
    /* Only a refusal that the signals bring about counts. */
    if (block_alloc(on, kind, size, &given[0]) != WEIR_OK) continue;
    OK(block_free(given[0]));
    storm_begin(true);
    weir_status status = block_alloc(on, kind, size, &given[1]);
    EXPECT(status == WEIR_OK, "expected %zu bytes of %s memory under a storm of signals too, saw %s (%.1000s)", size,
           memory_name(kind), weir_status_name(status), weir_last_error());
    OK(block_free(given[1]));
    /* On a busy machine, a short sleep may be over before the thread that a signal woke gets a core, and then succeeds.
     * So one allocation is not enough to meet a signal. */
    size = fitting_bytes(2 * MIB, 4);
    for (size_t left = fitting_repeats(24, 2); left; left--) {
      OK(block_alloc(on, kind, size, &given[1]));
      OK(block_free(given[1]));
    }
    storm_end();
  }
}

static void cross_signals(site *here) {
  allocate_much(&here->on);
  storm_begin(true);
  cross_on(here, &signals);
  storm_end();
}

static void cross_devices(site *here) {
  if (here->peer) desk_open(&peers_desk, here->peer, (desk_plan){DESK_BYTES, fitting_desks(2)});
  cross_on(here, &devices);
  if (here->peer) desk_close(&peers_desk);
}

static void cross_roles(site *here) { cross_on(here, &roles); }

/* A child that does not exec has a copy of each of the plugin's descriptors, for as long as it lives. */
static void cross_crowded(site *here) {
  pid_t child = fork();
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (;;) pause();
  }
  cross_on(here, &crowded);
  if (child > 0 && !kill(child, SIGKILL)) waitpid(child, NULL, 0);
}

/* Each has the target for its peer. */
static void cross_other_devices(site *here) {
  enum { MOST_DEVICES = 8 };
  if (!here->peer) return;
  site_close(here->peer);
  for (uint32_t step = 1; step < here->device_count && step < MOST_DEVICES; step++) {
    site other = {.device_count = here->device_count, .peer = here};
    /* On a machine with many, the last are the likeliest to be past a table or a mask. */
    site_open(&other, (target.info.index + here->device_count - step) % here->device_count);
    cross_on(&other, &anywhere);
  }
}

CASE(P10, on_each_device_every_entry_works, PLUGIN, .checks = "P1", .entries = "every entry", .needs_peer = true) {
  on_site(cross_other_devices);
}

CASE(P5, on_a_queue_of_each_role_every_entry_works, PLUGIN, .entries = "every entry", .needs = WEIR_CAP_NATIVE_QUEUES) {
  need_queues(1);
  on_site(cross_roles);
}

CASE(P10, among_a_thousand_open_files_every_entry_works, PLUGIN, .checks = "P9", .entries = "every entry") {
  static decoys held;
  OK(weir_shutdown(WEIR_FOREVER));
  open_decoys(&held);
  int input = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
  on_site(cross_crowded);
  EXPECT(input < 0 || fcntl(STDIN_FILENO, F_GETFD) >= 0,
         "expected the plugin to leave descriptor 0 open, saw it closed");
  close(input);
  close_decoys(&held);
}

CASE(P10, when_it_is_a_threads_first_call_every_entry_works, PLUGIN, .entries = "every entry") {
  need_any_thread();
  on_site(cross_first_calls);
}

CASE(P8, every_entry_works_after_each_kind_of_refusal, PLUGIN, .entries = "every entry") { on_site(cross_refusals); }

CASE(P10, under_a_storm_of_signals_every_entry_works, PLUGIN, .entries = "every entry") { on_site(cross_signals); }

CASE(P10, whichever_device_is_current_every_entry_works, PLUGIN, .entries = "every entry") { on_site(cross_devices); }

CASE(P9, every_entry_works_after_a_close_and_an_open, PLUGIN, .entries = "every entry") { on_site(cross_reopening); }
