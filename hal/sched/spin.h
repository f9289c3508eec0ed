/* When a thread with nothing to do spins, and when a worker holds back.
 *
 * Spinning saves a sleep and a wake-up, which cost a hundred times a round trip. But a worker that follows a producer
 * closely takes a cache line away from it with every command. So while a producer streams and nobody waits for a
 * result, the worker lets commands collect. */
#ifndef SCHED_SPIN_H
#define SCHED_SPIN_H

#include "base/clock.h"
#include "sched/pool.h"

/* How long workers and waiters spin before they sleep. */
#define SPIN_TIME (50 * MICROSECOND)

/* A time limit on a spin loop, which leaves the clock alone for its first turns. */
typedef struct spin {
  uint32_t turns;
  uint64_t deadline;
} spin;

bool spin_look(spin *state, uint64_t duration);

static inline bool spin_again(spin *state, uint64_t duration) {
  enum { TURNS_PER_LOOK = 32 };
  cpu_relax();
  return ++state->turns % TURNS_PER_LOOK || spin_look(state, duration);
}

/* How long to sleep before polling a driver again. It grows with `waited`, so that a result is seen a 64th late on
 * average. */
static inline uint64_t spin_poll_interval(uint64_t waited) {
  return MIN(MAX(waited / 32, 20 * MICROSECOND), MILLISECOND);
}

/* With one core, spinning only keeps the awaited thread from running. */
bool spin_has_spare_core(void);

/* Tells the workers that a thread is waiting for a result, so that they stop pausing. */
void spin_hurry(void);

/* The current job has run out of commands. Waits a little for `*next` to be set, if the worker has nothing else. After
 * false the job should go idle; if it finds more after all, it calls spin_resume first. */
bool spin_for_commands(worker *self, _Atomic(const void *) *next);
void spin_resume(worker *self);

/* These are for a worker that is looking for a job. Those that return bool need the pool's lock. */
bool spin_is_allowed(void);
bool spin_may_await_loop(const worker *self);
bool spin_pause_is_due(worker *self);
bool spin_is_batching(const worker *self);
void spin_between_turns(worker *self);
void spin_for_job(worker *self, bool as_helper);

#endif
