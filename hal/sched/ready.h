/* The jobs that wait for a worker, in a list for each priority (S7). All of this needs the pool's lock. */
#ifndef SCHED_READY_H
#define SCHED_READY_H

#include "sched/pool_state.h"

void ready_push_ranked(job *ready);
job *ready_pop_ranked(worker *taker);
void ready_remove(job *ready);

/* Puts a job of high priority ahead of the others. */
void ready_push_first(job *ready);

static inline void ready_push(job *ready) {
  assert(lock_is_held(&pool.lock) && !ready->queued);
  ready->queued = true;
  pool_count(&pool.ready_count, 1);
  if (UNLIKELY(ready->priority)) {
    ready_push_ranked(ready);
  } else {
    list_append(&pool.normal, &ready->link);
  }
}

/* Begins a turn. There must be a job. */
static inline job *ready_pop(worker *taker) {
  job *found = NULL;
  if (UNLIKELY(pool.ranked)) {
    found = ready_pop_ranked(taker);
  } else {
    found = CONTAINER_OF(list_pop(&pool.normal), job, link);
    store_relaxed(&taker->steps, 0);
  }
  found->queued = false;
  pool_count(&pool.ready_count, -1);
  return found;
}

#endif
