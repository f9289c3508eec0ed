/* Waits for a point by spinning, blocking in the driver or sleeping, and keeps the list of sleeping threads. */
#include "sched/wait.h"

#include "base/cancel.h"
#include "base/sized.h"
#include "sched/spin.h"
#include "timeline/hold.h"

typedef struct sleeper {
  waiter waiter;
  park_word fired;
  list_link link;
  tree_node by_job; /* keyed by the waiting job's address; unused for a nap, a slice of a longer wait */
  bool is_host_code;
  uint64_t deadline;
  point at;
  uint64_t serial;
} sleeper;

static struct sleepers {
  _Alignas(CACHE_LINE) spinlock lock;
  list all;
  tree by_job;
  uint64_t serials;
} sleepers;

/* The program's wait hooks, in two copies, so that a fork in the middle of a change leaves the child a whole one. */
static struct {
  _Alignas(CACHE_LINE) spinlock lock;
  _Atomic(weir_wait_hooks *) current;
  weir_wait_hooks copies[2];
} installed;

static weir_status set_wait_hooks(const weir_wait_hooks *given) {
  weir_wait_hooks hooks = {0};
  if (given) TRY(sized_read("hooks", given, &hooks, sizeof hooks));
  lock_take(&installed.lock);
  weir_wait_hooks *copy = &installed.copies[load_relaxed(&installed.current) == &installed.copies[0]];
  *copy = hooks;
  store_release(&installed.current, given ? copy : NULL);
  lock_drop(&installed.lock);
  return WEIR_OK;
}

weir_status weir_wait_hooks_set(const weir_wait_hooks *hooks) { return API(set_wait_hooks(hooks)); }

static _Thread_local bool between_hooks;

static void begin_blocking(wait_scope *scope) {
  if (scope->begun) return;
  scope->begun = true;
  scope->deadline = clock_after(scope->timeout);
  if (!load_relaxed(&installed.current)) return;
  lock_take(&installed.lock);
  weir_wait_hooks *current = load_relaxed(&installed.current);
  if (current) scope->hooks = *current;
  lock_drop(&installed.lock);
  if (thread_is_of_library()) scope->hooks.interrupted = NULL;
  if (scope->hooks.interrupted) scope->next_ask = clock_after(LONGEST_SLICE);
  between_hooks = scope->hooks.after;
  if (scope->hooks.before) scope->token = UNCANCELLED(scope->hooks.before(scope->hooks.arg));
}

/* The hook may run a signal handler of the host language, which may call Weir and wait in its turn. */
static bool is_interrupted(wait_scope *scope) {
  if (scope->interrupted || !scope->hooks.interrupted || clock_now() < scope->next_ask) return scope->interrupted;
  KEEP_ERROR();
  between_hooks = false;
  scope->interrupted = UNCANCELLED(scope->hooks.interrupted(scope->token, scope->hooks.arg));
  between_hooks = scope->hooks.after;
  scope->next_ask = clock_after(LONGEST_SLICE);
  return scope->interrupted;
}

void wait_end(wait_scope *scope) {
  if (!scope->hooks.after) return;
  between_hooks = false;
  UNCANCELLED(scope->hooks.after(scope->token, scope->hooks.arg));
}

/* A native task may have the turn, and need the lock that the hooks let go of. */
void wait_for_turn(turn *awaited) {
  wait_scope scope = {.timeout = WEIR_FOREVER};
  if (!thread_is_of_library() && !between_hooks) begin_blocking(&scope);
  turn_sleep(awaited);
  wait_end(&scope);
}

weir_status wait_while_set(park_word *word) {
  wait_scope scope = {.timeout = WEIR_FOREVER};
  if (!thread_is_of_library()) begin_blocking(&scope);
  uint64_t slice = scope.hooks.interrupted ? LONGEST_SLICE : 100 * MILLISECOND;
  while (!park_while(word, 1, clock_after(slice)) && !life_is_exiting() && !is_interrupted(&scope)) continue;
  wait_end(&scope);
  return scope.interrupted ? WEIR_INTERRUPTED : WEIR_OK;
}

weir_status wait_nap(wait_scope *scope, uint64_t duration) {
  begin_blocking(scope);
  park_for(duration);
  return is_interrupted(scope) ? WEIR_INTERRUPTED : WEIR_OK;
}

/* Each look takes the counter's cache line from the worker, so a point that is far off is looked at less often. */
static bool spin_until(point at, uint64_t duration) {
  enum { MOST_TURNS_UNSEEN = 64 };
  spin state = {0};
  for (uint64_t reached = 0; (reached = load_acquire(&at.timeline->reached)) < at.count;) {
    spin_hurry();
    if (at.timeline->polled && point_poll(at)) break;
    if (at.timeline->polled && !spin_look(&state, duration)) return false; /* a poll can outlast the whole spin */
    uint64_t turns = at.count == TIMELINE_END ? 1 : MIN(at.count - reached, MOST_TURNS_UNSEEN);
    while (turns--) {
      if (!spin_again(&state, duration)) return false;
    }
  }
  return true;
}

static void wake_sleeper(waiter *fired, worker *waker) {
  (void)waker;
  park_set(&CONTAINER_OF(fired, sleeper, waiter)->fired, 1);
}

const job *wait_job_of_thread(void) {
  static _Thread_local job stand_in;
  const worker *runner = worker_of_thread();
  return runner ? runner->current : &stand_in;
}

static void sleep_until(point at, uint64_t deadline, bool naps) {
  sleeper self = {.waiter = {.fire = wake_sleeper},
                  .by_job.start = (uintptr_t)wait_job_of_thread(),
                  .at = at,
                  .deadline = deadline,
                  .is_host_code = !naps && worker_of_thread()};
  lock_take(&sleepers.lock);
  self.serial = ++sleepers.serials;
  if (!naps) tree_insert(&sleepers.by_job, &self.by_job);
  list_append(&sleepers.all, &self.link);
  lock_drop(&sleepers.lock);
  if (!life_is_exiting() && timeline_watch(at, &self.waiter)) {
    pool_lend_core();
    /* A waiter that cannot be taken off is about to fire, and its memory must last until then. */
    if (!park_while(&self.fired, 0, deadline) && !waiter_interrupt(&self.waiter)) park_while(&self.fired, 0, NEVER);
    pool_reclaim_core();
  }
  lock_take(&sleepers.lock);
  list_remove(&sleepers.all, &self.link);
  if (!naps) tree_remove(&sleepers.by_job, &self.by_job);
  lock_drop(&sleepers.lock);
}

static void wait_on_host(point at, uint64_t deadline, bool naps) {
  uint64_t now = deadline == NEVER ? 0 : clock_now();
  if (now >= deadline) return;
  if (!spin_has_spare_core() || !spin_until(at, MIN(deadline - now, SPIN_TIME))) sleep_until(at, deadline, naps);
}

/* A stream that has host work among the device's reaches the driver piece by piece, and each piece is waited for there.
 * Through a run of host work alone, the thread sleeps until the driver has everything. */
static void block_in_driver(point at, uint64_t deadline, bool naps) {
  enum { MOST_HOST_STEPS = 4 };
  point more = {0};
  for (int host_steps = 0; point_passed(more);) {
    host_steps = at.timeline->type->block(at.timeline, at.count, deadline, &more) ? 0 : host_steps + 1;
    if (!more.timeline || point_passed(at) || life_is_exiting() || clock_now() >= deadline) return;
    if (host_steps > MOST_HOST_STEPS) more.count = at.count;
    wait_on_host(more, deadline, naps);
  }
}

bool wait_would_deadlock(void) {
  worker *self = worker_of_thread();
  return self && !self->current->may_wait;
}

weir_status wait_at_most(wait_scope *scope, point at, uint64_t duration) {
  if (point_poll(at)) return WEIR_OK;
  if (life_is_exiting()) return WEIR_CANCELLED;
  uint64_t timeout = duration ? duration : scope->timeout;
  if (!timeout) {
    spin_hurry();
    return WEIR_NOT_READY;
  }
  if (wait_would_deadlock()) return WEIR_WOULD_DEADLOCK;
  assert(lock_none_held());
  begin_blocking(scope);
  uint64_t deadline = duration ? clock_after(duration) : scope->deadline;
  for (uint64_t until = 0; until != deadline;) {
    if (is_interrupted(scope)) return WEIR_INTERRUPTED;
    until = scope->hooks.interrupted ? MIN(deadline, scope->next_ask) : deadline;
    if (at.timeline->polled) block_in_driver(at, until, duration != 0);
    if (!point_passed(at)) wait_on_host(at, until, duration != 0);
    if (point_poll(at)) return WEIR_OK;
    if (life_is_exiting()) return WEIR_CANCELLED;
  }
  return WEIR_NOT_READY;
}

weir_status wait_for(wait_scope *scope, point at) { return wait_at_most(scope, at, 0); }

weir_status wait_explain(weir_status status, const char *awaited) {
  const char *why = status == WEIR_NOT_READY        ? "not done yet"
                    : status == WEIR_WOULD_DEADLOCK ? "a host function may not wait"
                    : status == WEIR_INTERRUPTED    ? "interrupted while waiting"
                                                    : "the process is exiting, so this will never be done";
  return error_set(status, "%s: %s", why, awaited);
}

weir_status wait_error(weir_status status, timeline *line) {
  LOCAL_TEXT(state, MESSAGE_SIZE);
  timeline_describe_state(line, &state);
  text_add(&state, "%s", pool_shortage());
  return wait_explain(status, state.data);
}

bool wait_is_needed(point at) { return wait_for(&(wait_scope){0}, at) == WEIR_NOT_READY; }

weir_status wait_once(point at, uint64_t timeout) {
  wait_scope scope = {.timeout = timeout};
  weir_status status = wait_for(&scope, at);
  wait_end(&scope);
  return status == WEIR_OK ? WEIR_OK : wait_error(status, at.timeline);
}

uint64_t wait_of_job(const job *asleep, timeline **out_awaited) {
  lock_take(&sleepers.lock);
  tree_node *node = tree_lookup(&sleepers.by_job, (uintptr_t)asleep);
  const sleeper *found = node ? CONTAINER_OF(node, sleeper, by_job) : NULL;
  uint64_t serial = found && !point_passed(found->at) ? found->serial : 0;
  /* A flush waits on a timeline that its stream lets go of when it ends, which may be just now. */
  if (serial && out_awaited && !ref_take_if_alive(&found->at.timeline->refs)) serial = 0;
  if (serial && out_awaited) *out_awaited = found->at.timeline;
  lock_drop(&sleepers.lock);
  return serial;
}

timeline *hold_ahead_of_job(const job *asleep) {
  timeline *awaited = NULL;
  timeline *ahead = wait_of_job(asleep, &awaited) ? hold_ahead_of(awaited) : NULL;
  timeline_release(awaited);
  return ahead;
}

bool wait_for_hold_times_out_before(uint64_t time) {
  bool found = false;
  lock_take(&sleepers.lock);
  LIST_EACH (link, &sleepers.all) {
    const sleeper *each = CONTAINER_OF(link, sleeper, link);
    found |= each->is_host_code && each->deadline < time && timeline_is_hold(each->at.timeline);
  }
  lock_drop(&sleepers.lock);
  return found;
}

void waits_at_exit(void) {
  /* A signal handler may have called exit while this very thread held the lock. */
  for (int attempt = 0; !lock_try(&sleepers.lock); attempt++) {
    if (attempt == 100) return;
    park_for(MILLISECOND);
  }
  LIST_EACH (link, &sleepers.all) {
    sleeper *each = CONTAINER_OF(link, sleeper, link);
    if (waiter_interrupt(&each->waiter)) wake_sleeper(&each->waiter, NULL);
  }
  lock_drop(&sleepers.lock);
}

void waits_after_fork(void) {
  sleepers = (struct sleepers){0};
  lock_reset(&installed.lock);
}
