/* The monitor starts and joins workers. While jobs go unserved it ticks, to find the workers that are stuck (S2). */
#include "base/clock.h"
#include "sched/pool_state.h"

#define TICK MILLISECOND

/* Whether a worker is blocked or merely busy cannot be seen. Either way it serves no other job. */
static void mark_stuck_workers(void) {
  LIST_EACH (link, &pool.all) {
    worker *each = CONTAINER_OF(link, worker, all_link);
    if (load_relaxed(&each->awake) && !each->searching && !each->stuck && each->turns == each->turns_at_tick) {
      each->stuck = true;
      pool.stuck++;
    }
    each->turns_at_tick = each->turns;
  }
}

static park_word *tick(void) {
  mark_stuck_workers();
  /* Workers that never idle may have the producer's core too. */
  park_word *to_wake = pool_recruit(pool.had_slack ? pool_eager_workers() : load_relaxed(&pool.cpus));
  pool.had_slack = false;
  pool.ticks_left--;
  return to_wake;
}

/* If that fails, the job stays ready, and the next tick tries again. */
static void start_one_worker(void) {
  if (worker_start() == WEIR_OK) return;
  lock_take(&pool.lock);
  pool_count(&pool.awake, -1);
  pool.searching--;
  pool_unlock(pool_recruit(0));
}

void monitor_main(void *unused) {
  (void)unused;
  uint64_t next_tick = 0;
  for (;;) {
    uint64_t now = clock_now();
    lock_take(&pool.lock);
    if (pool.stopping) break;
    park_word *to_wake = NULL;
    if (pool.ticks_left && now >= next_tick) {
      to_wake = tick();
      next_tick = now + TICK;
    }
    uint32_t calls = load_relaxed(&pool.monitor_calls);
    uint32_t unstarted = pool.unstarted;
    uint64_t deadline = pool.ticks_left ? next_tick : NEVER;
    list retired = pool.retired;
    pool.unstarted = 0;
    pool.retired = (list){0};
    pool_unlock(to_wake);

    while (unstarted--) start_one_worker();
    atomic_fetch_sub(&pool.unjoined, workers_join(&retired));
    park_while(&pool.monitor_calls, calls, deadline);
  }
  pool_unlock(NULL);
}
