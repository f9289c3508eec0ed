/* What the pool, its workers, their pacing and its monitor share.
 *
 * No job is left behind because of one invariant: while a job is ready, either a worker is searching, and so will look
 * at the ready list before it runs anything, or the monitor is ticking. */
#ifndef SCHED_POOL_STATE_H
#define SCHED_POOL_STATE_H

#include "base/lock.h"
#include "sched/pool.h"

extern struct pool {
  _Alignas(2 * CACHE_LINE) spinlock lock;
  _Atomic uint32_t ready_count;
  list ready;
  uint64_t submissions;   /* other than by workers passing jobs on */
  _Atomic uint32_t awake; /* workers that are not parked, or are about to start */
  uint32_t searching;     /* of those */
  uint32_t stuck;         /* of those: in one turn for a whole tick */
  uint32_t lenders;
  uint32_t ticks_left; /* until the monitor sleeps */
  bool had_slack;      /* a worker spun since the last tick */
  bool stopping;

  uint32_t unstarted, threads;
  _Atomic uint32_t unjoined; /* retired workers */
  list parked, all, retired;
  park_word monitor_calls;

  _Alignas(2 * CACHE_LINE) _Atomic uint32_t cpus;
  atomic_bool hurry; /* a thread is waiting for a result, so pacing would only delay it */
} pool;

/* Each of these needs the lock. Those that return a word leave it to pool_unlock to wake the thread on it. */

static inline uint32_t pool_busy_workers(void) { return load_relaxed(&pool.awake) - pool.stuck; }

/* One core is left to the thread that queues the work, unless that one is asleep. */
static inline uint32_t pool_eager_workers(void) { return MAX(load_relaxed(&pool.cpus) - !pool.lenders, 1); }

static inline void pool_count(_Atomic uint32_t *count, int change) {
  store_relaxed(count, load_relaxed(count) + (uint32_t)change);
}

void pool_push(job *ready, bool at_front);
job *pool_pop(void);

/* Restores the invariant, with another worker if fewer than `limit` are busy. */
park_word *pool_recruit(uint32_t limit);
park_word *pool_call_monitor(void);

static inline void pool_unlock(park_word *to_wake) {
  lock_drop(&pool.lock);
  if (to_wake) park_wake(to_wake);
}

/* Counts the worker as searching or not, and as having come back to the pool. */
static inline void worker_set_searching(worker *self, bool searching) {
  pool.searching += (uint32_t)searching - (uint32_t)self->searching;
  pool.stuck -= self->stuck;
  pool.had_slack |= searching;
  self->searching = searching;
  self->stuck = false;
  self->turns++;
}

/* These are called without the lock. */

/* Starts a worker that is already counted as awake and searching. */
weir_status worker_start(void);
uint32_t workers_join(list *finished);
void worker_after_fork(void);

void monitor_main(void *unused);

#endif
