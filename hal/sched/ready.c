/* Chooses the next job by priority, without starving the lower ones. */
#include "sched/ready.h"

/* How many turns a priority gets for each turn of those below it. */
enum { LEAD = 8 };

static list *list_of(const job *ready) {
  return ready->priority == JOB_NORMAL ? &pool.normal : ready->priority == JOB_HIGH ? &pool.high : &pool.low;
}

void ready_push(job *ready) {
  assert(lock_is_held(&pool.lock) && !ready->queued);
  list_append(list_of(ready), &ready->link);
  ready->queued = true;
  pool_count(&pool.ready_count, 1);
}

void ready_push_first(job *ready) {
  ready_push(ready);
  list_remove(list_of(ready), &ready->link);
  list_prepend(list_of(ready), &ready->link);
}

void ready_remove(job *ready) {
  list_remove(list_of(ready), &ready->link);
  ready->queued = false;
  pool_count(&pool.ready_count, -1);
}

/* Whether the higher priority gets this turn, given which of the two have jobs. */
static bool upper_wins(bool upper, bool lower, uint8_t *lead) {
  if (!upper || !lower) return upper;
  *lead = (*lead + 1) % (LEAD + 1);
  return *lead != 0;
}

job *ready_pop(worker *taker) {
  list *from = &pool.high;
  if (!upper_wins(pool.high.first, pool.normal.first || pool.low.first, &pool.lead_of_high))
    from = upper_wins(pool.normal.first, pool.low.first, &pool.lead_of_normal) ? &pool.normal : &pool.low;

  /* A turn that passes over a higher priority is no longer than the last, or it would outweigh many short ones. */
  bool out_of_order = (from != &pool.high && pool.high.first) || (from == &pool.low && pool.normal.first);
  uint32_t steps = MIN(load_relaxed(&taker->steps), TURN_STEPS);
  uint32_t taken = steps >= taker->head_start ? steps - taker->head_start : steps;
  taker->head_start = out_of_order ? TURN_STEPS - MAX(taken, 1) : 0;
  store_relaxed(&taker->steps, taker->head_start);
  job *found = CONTAINER_OF(from->first, job, link);
  ready_remove(found);
  return found;
}
