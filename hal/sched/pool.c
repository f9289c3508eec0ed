/* The ready list, and when to wake another worker for it. */
#include "base/clock.h"
#include "base/cpus.h"
#include "sched/pool_state.h"

/* The monitor stays for a few ticks after it was last needed, so that a steady producer never has to wake it. */
enum { MONITOR_TICKS = 4 };

struct pool pool;

static struct {
  pthread_mutex_t mutex;
  uint64_t holders;
  bool started;
  thread monitor;
} lifetime = {.mutex = PTHREAD_MUTEX_INITIALIZER};

void pool_push(job *ready, bool at_front) {
  (at_front ? list_prepend : list_append)(&pool.ready, &ready->link);
  ready->queued = true;
  pool_count(&pool.ready_count, 1);
}

static job *unqueued(job *ready) {
  list_remove(&pool.ready, &ready->link);
  ready->queued = false;
  pool_count(&pool.ready_count, -1);
  return ready;
}

job *pool_pop(void) { return unqueued(CONTAINER_OF(pool.ready.first, job, link)); }

park_word *pool_call_monitor(void) {
  atomic_fetch_add(&pool.monitor_calls, 1);
  return &pool.monitor_calls;
}

/* Only the monitor starts threads, so that queueing stays cheap and every worker has the same affinity. */
static park_word *add_searcher(void) {
  pool_count(&pool.awake, 1);
  pool.searching++;
  list_link *link = list_pop(&pool.parked);
  if (!link) {
    pool.unstarted++;
    return pool_call_monitor();
  }
  worker *woken = CONTAINER_OF(link, worker, parked_link);
  woken->searching = true;
  store_release(&woken->awake, 1);
  return &woken->awake;
}

park_word *pool_recruit(uint32_t limit) {
  if (pool.searching || !load_relaxed(&pool.ready_count) || life_is_exiting()) return NULL;
  if (pool_busy_workers() < limit) return add_searcher();
  bool ticking = pool.ticks_left > 0;
  pool.ticks_left = MONITOR_TICKS;
  return ticking ? NULL : pool_call_monitor();
}

static void submit(job *ready, uint64_t submissions) {
  lock_take(&pool.lock);
  pool.submissions += submissions;
  pool_push(ready, ready->priority > 0);
  pool_unlock(pool_recruit(pool_eager_workers()));
}

void pool_submit(job *ready) { submit(ready, 1); }

void worker_hand_off(worker *self) {
  submit(self->carried, 0);
  self->carried = NULL;
}

size_t pool_submit_to_free_cores(job **jobs, size_t count) {
  worker *caller = worker_of_thread();
  size_t submitted = 0;
  for (; submitted < count; submitted++) {
    lock_take(&pool.lock);
    uint32_t cores_taken = pool_busy_workers() + (!caller || caller->stuck);
    if (!pool.threads || pool.stopping || cores_taken >= load_relaxed(&pool.cpus) || life_is_exiting()) {
      pool_unlock(NULL);
      break;
    }
    pool_push(jobs[submitted], true);
    pool_unlock(add_searcher());
  }
  return submitted;
}

bool pool_withdraw(job *submitted) {
  lock_take(&pool.lock);
  bool queued = submitted->queued;
  if (queued) unqueued(submitted);
  pool_unlock(NULL);
  return queued;
}

void pool_lend_core(void) {
  lock_take(&pool.lock);
  pool.lenders++;
  pool_unlock(pool_recruit(pool_eager_workers()));
}

void pool_reclaim_core(void) {
  lock_take(&pool.lock);
  pool.lenders--;
  pool_unlock(NULL);
}

uint32_t pool_cpu_count(void) {
  uint32_t cpus = load_relaxed(&pool.cpus);
  return cpus ? cpus : cpus_available();
}

static void stop_threads(void) {
  lock_take(&pool.lock);
  pool.stopping = true;
  pool_unlock(pool_call_monitor());
  thread_join(&lifetime.monitor);

  lock_take(&pool.lock);
  while (pool.parked.first) park_wake(add_searcher());
  list all = pool.all;
  list retired = pool.retired;
  pool.all = pool.retired = (list){0};
  pool_unlock(NULL);
  workers_join(&all);
  atomic_fetch_sub(&pool.unjoined, workers_join(&retired));

  lock_take(&pool.lock);
  pool.searching = pool.stuck = pool.ticks_left = pool.unstarted = pool.threads = 0;
  pool.stopping = false;
  store_relaxed(&pool.awake, 0);
  store_relaxed(&pool.cpus, 0);
  pool_unlock(NULL);
}

/* With one worker the pool can run anything, so a later failure to start threads loses no work. */
static weir_status start_threads(void) {
  store_relaxed(&pool.cpus, cpus_available());
  TRY(thread_start("weir-monitor", monitor_main, NULL, &lifetime.monitor));
  lock_take(&pool.lock);
  pool_count(&pool.awake, 1);
  pool.searching++;
  pool_unlock(NULL);
  weir_status status = worker_start();
  if (status != WEIR_OK) stop_threads();
  return status;
}

weir_status pool_retain(void) {
  TRY(life_check());
  pthread_mutex_lock(&lifetime.mutex);
  weir_status status = lifetime.started ? WEIR_OK : start_threads();
  lifetime.started = status == WEIR_OK;
  lifetime.holders += lifetime.started;
  pthread_mutex_unlock(&lifetime.mutex);
  return status;
}

void pool_release(void) {
  pthread_mutex_lock(&lifetime.mutex);
  lifetime.holders--;
  pthread_mutex_unlock(&lifetime.mutex);
}

void pool_stop(void) {
  pthread_mutex_lock(&lifetime.mutex);
  if (lifetime.started && !lifetime.holders) {
    stop_threads();
    lifetime.started = false;
  }
  pthread_mutex_unlock(&lifetime.mutex);
}

void pool_at_exit(void) {
  uint32_t caller = worker_of_thread() != NULL;
  uint64_t deadline = clock_after(EXIT_GRACE);
  while (atomic_load(&pool.awake) + atomic_load(&pool.unjoined) > caller && clock_now() < deadline) {
    park_for(100 * MICROSECOND);
  }
}

void pool_after_fork(void) {
  pool = (struct pool){0};
  pthread_mutex_init(&lifetime.mutex, NULL);
  lifetime.holders = 0;
  lifetime.started = false;
  worker_after_fork();
}
