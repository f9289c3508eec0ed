/* Decides whether an idle worker spins or pauses, and has the loops that do so. */
#include "sched/spin.h"

#include <sched.h>

#include "sched/pool_state.h"

#define PAUSE (12 * MICROSECOND)
#define HELPER_SPIN_TIME (20 * MICROSECOND)

enum {
  STREAMING_BATCH = 2,  /* commands at one look; a thread that waits for each result never queues more than one */
  STREAMING_STREAK = 8, /* short turns in a row */
  SHORT_TURN = 512,     /* steps; a longer turn is worth its cache misses */
};

bool spin_has_spare_core(void) { return load_relaxed(&pool.cores) > 1; }

/* Linux often wakes a thread on its waker's core, where each would spin while the other cannot run. So a thread yields
 * if another spun on this core last. If that loses the core to a third thread, yielding stops for a while. */
static void give_way_on_shared_core(uint64_t now) {
  static _Atomic uintptr_t last_spinners[256];
  static _Atomic uint64_t not_before;
  _Atomic uintptr_t *last = &last_spinners[(unsigned)sched_getcpu() % COUNT_OF(last_spinners)];
  uintptr_t self = (uintptr_t)pthread_self();
  if (load_relaxed(last) == self || now < load_relaxed(&not_before)) return;
  store_relaxed(last, self);
  sched_yield();
  uint64_t back = clock_now();
  if (back - now > 10 * SPIN_TIME) store_relaxed(&not_before, back + MIN(32 * (back - now), SECOND));
}

bool spin_look(spin *state, uint64_t duration) {
  if (!state->deadline) {
    state->deadline = clock_after(duration);
    return true;
  }
  uint64_t now = clock_now();
  if (now < state->deadline) give_way_on_shared_core(now);
  return now < state->deadline;
}

void spin_hurry(void) {
  if (!load_relaxed(&pool.hurry)) store_relaxed(&pool.hurry, true);
}

static bool take_hurry(worker *self) {
  if (!load_relaxed(&pool.hurry)) return false;
  store_relaxed(&pool.hurry, false);
  self->streak = 0;
  return true;
}

static void pause_until(worker *self, uint64_t deadline) {
  while (!take_hurry(self) && (self->paused_at = clock_now()) < deadline) cpu_relax();
}

bool spin_is_allowed(void) { return pool_busy_workers() < load_relaxed(&pool.cores); }

bool spin_is_batching(const worker *self) { return self->streak >= STREAMING_STREAK; }

bool spin_pause_is_due(worker *self) {
  bool fed = pool.submissions != self->submissions_seen;
  self->submissions_seen = pool.submissions;
  if (!spin_has_spare_core() || load_relaxed(&self->steps) >= SHORT_TURN) return false;
  if (!fed) {
    self->streak -= self->streak > 0;
    return false;
  }
  self->streak = MIN(self->streak + 1, 2 * STREAMING_STREAK);
  if (!spin_is_batching(self) || take_hurry(self)) return false;
  /* Counted from the last pause, so that turns which take time of their own are not held back. */
  uint64_t now = clock_now();
  if (now < self->paused_at + PAUSE) return true;
  self->paused_at = now;
  self->streak--;
  return false;
}

void spin_between_turns(worker *self) { pause_until(self, self->paused_at + PAUSE); }

/* True if `*next` was set, rather than a job becoming ready or the time running out. */
static bool spin_for_work(worker *self, _Atomic(const void *) *next, uint64_t duration) {
  spin state = {0};
  while (!next || !load_relaxed(next)) {
    if (load_relaxed(&pool.ready_count)) return false;
    if (!spin_again(&state, duration)) {
      self->spun_out |= duration == SPIN_TIME; /* a helper's short spin does not count */
      return false;
    }
  }
  return true;
}

void spin_for_job(worker *self, bool as_helper) {
  if (as_helper) self->has_helped = false;
  spin_for_work(self, NULL, as_helper ? HELPER_SPIN_TIME : SPIN_TIME);
}

/* Kernels come in runs, and waking a helper for each would cost a short one a fifth of its time. So a helper spins even
 * on the last free core, but not for long, since the program may need that. */
bool spin_may_await_loop(const worker *self) {
  return self->has_helped && pool_busy_workers() <= load_relaxed(&pool.cores);
}

void spin_resume(worker *self) {
  self->spun_out = false;
  if (!self->searching) return;
  lock_take(&pool.lock);
  worker_set_searching(self, false);
  pool_unlock(pool_recruit(pool_eager_workers()));
}

static bool begin_search(worker *self) {
  if (!spin_has_spare_core()) return false;
  lock_take(&pool.lock);
  worker_set_searching(self, false);
  bool allowed = spin_is_allowed();
  if (allowed) worker_set_searching(self, true);
  pool_unlock(NULL);
  return allowed;
}

bool spin_for_commands(worker *self, _Atomic(const void *) *next) {
  if (self->carried) return false;
  bool streaming = self->batch >= STREAMING_BATCH;
  self->batch = 0;
  if (!load_relaxed(&pool.ready_count) && begin_search(self)) {
    if (streaming && !take_hurry(self)) pause_until(self, clock_after(PAUSE));
    if (spin_for_work(self, next, SPIN_TIME)) {
      spin_resume(self);
      return true;
    }
  }
  return false;
}
