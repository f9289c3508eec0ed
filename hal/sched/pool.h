/* The worker pool: many jobs on few threads. It grows when its workers are stuck, and shrinks again. */
#ifndef SCHED_POOL_H
#define SCHED_POOL_H

#include "base/clock.h"
#include "base/error.h"
#include "base/life.h"
#include "base/list.h"
#include "base/park.h"
#include "base/thread.h"

typedef struct job job;
typedef struct worker worker;

/* Something to run on a worker. Its owner submits it again only once it has started. */
struct job {
  list_link link;
  void (*run)(job *self, worker *runner);
  int8_t priority; /* a high one goes ahead of other jobs when it is submitted (S7) */
  bool may_wait; /* the user code that it runs may block in Weir (C2, C3) */
  bool is_stream_work;
  bool queued, revisiting;
};

struct worker {
  /* Its own thread's. */
  _Alignas(CACHE_LINE) job *current;
  job *carried; /* woken by the current job, and run next without a trip through the pool */
  job *yielded;
  thread_error *error;
  uint32_t epoch;
  uint32_t steps;  /* commands run in this turn */
  uint32_t batch;  /* commands run since it last caught up with a producer */
  uint32_t streak; /* short turns in a row with a producer at work */
  uint64_t submissions_seen, paced_at;
  bool revisit_paid, spun_out;

  /* Under the pool's lock. */
  list_link all_link, parked_link;
  uint64_t turns, turns_at_tick;
  bool searching, stuck;
  park_word awake;
  thread thread;
};

/* Steps after which a job lets others have the worker. */
enum { TURN_STEPS = 1024 };

/* Whatever may submit a job holds the pool, which starts its threads. */
weir_status pool_retain(void);
void pool_release(void);

/* Joins every thread, unless something holds the pool. */
void pool_stop(void);

void pool_submit(job *ready);

/* Submits a job that was woken on `waker`, if not NULL, so that it continues there, where its data is. */
static inline void pool_continue(job *ready, worker *waker) {
  if (waker && !waker->carried) {
    waker->carried = ready;
  } else {
    pool_submit(ready);
  }
}

/* Submits jobs for as many cores as are free besides the caller's, and returns how many. */
size_t pool_submit_to_free_cores(job **jobs, size_t count);

/* Takes back a job that has not started; false if it has. */
bool pool_withdraw(job *submitted);

/* A thread that sleeps until work is done lends its core to the workers. */
void pool_lend_core(void);
void pool_reclaim_core(void);

uint32_t pool_cpu_count(void);

#define EXIT_GRACE (250 * MILLISECOND)

/* Gives the workers a moment to leave the code that they are in. Takes no lock. */
void pool_at_exit(void);
void pool_after_fork(void);

/* The worker that this thread is, or NULL. */
worker *worker_of_thread(void);

/* After exit or a fork, a job returns at once and touches nothing more. */
static inline bool worker_halted(const worker *self) { return UNLIKELY(load_relaxed(&life.epoch) != self->epoch); }

/* Called before anything that can take long, so that a woken job does not wait for it (S2). */
void worker_hand_off(worker *self);

/* The current job goes to the back of the line when it returns. */
static inline void worker_yield(worker *self) { self->yielded = self->current; }

#endif
