/* A worker's life: find a job, run it and what it wakes, and sleep when there is none. */
#include <stdlib.h>

#include "base/clock.h"
#include "sched/host_code.h"
#include "sched/ready.h"
#include "sched/spin.h"

/* How long a worker beyond one per core stays without work. */
#define SPARE_WORKER_IDLE SECOND

static _Thread_local worker *this_worker;

worker *worker_of_thread(void) { return this_worker; }

void worker_after_fork(void) { this_worker = NULL; }

static list *list_for(worker_mark mark) { return mark >= MARK_BLOCKED ? &pool.stuck_workers : &pool.active; }

void worker_set_mark(worker *self, worker_mark mark) {
  if (list_for(mark) != list_for(self->mark)) {
    list_remove(list_for(self->mark), &self->state_link);
    list_append(list_for(mark), &self->state_link);
  }
  pool.stuck += (uint32_t)(mark >= MARK_BLOCKED) - (uint32_t)(self->mark >= MARK_BLOCKED);
  pool.lenders += (uint32_t)(mark == MARK_RUNNING) - (uint32_t)(self->mark == MARK_RUNNING);
  if (self->mark == MARK_SPINNING) store_relaxed(&pool.standstill.spinner_back_at, clock_now());
  self->mark = mark;
}

static void stop_being_awake(worker *self) {
  worker_set_searching(self, false);
  list_remove(&pool.active, &self->state_link);
  pool_count(&pool.awake, -1);
}

/* Called and returns with the lock. False if the worker has retired. */
static bool sleep_until_needed(worker *self) {
  stop_being_awake(self);
  store_relaxed(&self->awake, 0);
  list_prepend(&pool.parked, &self->state_link);
  self->streak = 0;
  self->spun_out = false;
  park_word *to_wake = pool_recruit(1);
  while (!load_relaxed(&self->awake)) {
    bool spare = pool.threads > load_relaxed(&pool.cpus) && !life_is_exiting();
    pool_unlock(to_wake);
    to_wake = NULL;
    host_code_rest(self);
    park_while(&self->awake, 0, spare ? clock_after(SPARE_WORKER_IDLE) : NEVER);
    lock_take(&pool.lock);
    if (!load_relaxed(&self->awake) && pool.threads > load_relaxed(&pool.cpus) && !pool.stopping &&
        !life_is_exiting()) {
      list_remove(&pool.parked, &self->state_link);
      list_remove(&pool.all, &self->all_link);
      list_append(&pool.retired, &self->all_link);
      pool.threads--;
      atomic_fetch_add(&pool.unjoined, 1);
      return false;
    }
  }
  if (to_wake) park_wake(to_wake);
  return true;
}

static void put_back(job **held) {
  if (*held) ready_push(*held);
  *held = NULL;
}

/* NULL when the thread should end. */
static job *find_job(worker *self) {
  lock_take(&pool.lock);
  put_back(&self->carried);
  put_back(&self->yielded);
  worker_set_searching(self, self->searching);
  bool paused = false;
  while (!pool.stopping && !worker_halted(self)) {
    bool ready = load_relaxed(&pool.ready_count) > 0;
    bool streaming = ready && !paused && spin_pause_is_due(self);
    if (ready && !streaming && pool_busy_workers() <= pool.admitted) {
      worker_set_searching(self, false);
      job *found = ready_pop(self);
      /* One worker keeps up with a producer that it has to wait for; more would only disturb it. */
      pool_unlock(pool_recruit(spin_is_batching(self) ? 1 : pool_eager_workers()));
      return found;
    }
    bool spins = (streaming || (!ready && !self->spun_out)) && spin_is_allowed();
    if (spins || (!ready && spin_may_await_loop(self))) {
      worker_set_searching(self, true);
      pool_unlock(NULL);
      if (streaming) spin_between_turns(self);
      if (!streaming) spin_for_job(self, !spins);
      paused = streaming;
      lock_take(&pool.lock);
    } else if (!sleep_until_needed(self)) {
      pool_unlock(pool_call_monitor());
      return NULL;
    }
  }
  stop_being_awake(self);
  pool_unlock(NULL);
  host_code_finish(self);
  /* Thread-local destructors must not run beside those of the process. */
  if (life_is_exiting()) park_for(NEVER);
  return NULL;
}

static void take_turn(worker *self, job *first) {
  self->spun_out = self->has_helped = false;
  self->current = first;
  for (uint32_t jobs = 1;; jobs++) {
    self->current->run(self->current, self);
    assert(lock_none_held());
    if (!self->carried || self->yielded || jobs + load_relaxed(&self->steps) >= TURN_STEPS || worker_halted(self))
      break;
    self->current = self->carried;
    self->carried = NULL;
  }
  self->current = NULL;
}

static void worker_main(void *arg) {
  worker *self = arg;
  this_worker = self;
  self->error = error_of_thread();
  for (job *found = NULL; (found = find_job(self));) {
    take_turn(self, found);
    if (!this_worker) return; /* user code forked, and this is the child, whose pool has never heard of it */
    if (UNLIKELY(worker_is_preempted(self))) host_code_after_full_turn(self);
  }
  this_worker = NULL;
}

weir_status worker_start(weir_status (*start)(const char *name, void (*run)(void *arg), void *arg,
                                              thread *out_thread)) {
  worker *made = aligned_alloc(_Alignof(worker), sizeof *made);
  if (!made) return error_no_memory("a worker");
  *made = (worker){.epoch = load_relaxed(&life.epoch), .searching = true, .awake = 1};
  weir_status status = life_check();
  lock_take(&pool.lock);
  list_append(&pool.all, &made->all_link);
  list_append(&pool.active, &made->state_link);
  pool.threads++;
  pool_unlock(NULL);
  if (status == WEIR_OK) status = start("weir-worker", worker_main, made, &made->thread);
  if (status == WEIR_OK) return WEIR_OK;

  lock_take(&pool.lock);
  list_remove(&pool.all, &made->all_link);
  list_remove(&pool.active, &made->state_link);
  pool.threads--;
  pool_unlock(NULL);
  free(made);
  return status;
}

uint32_t workers_join(list *finished, bool wait) {
  uint32_t count = 0;
  for (list_link *link = finished->first; link;) {
    worker *each = CONTAINER_OF(link, worker, all_link);
    link = link->next;
    if (wait) thread_join(&each->thread);
    if (!wait && !thread_try_join(&each->thread)) continue;
    list_remove(finished, &each->all_link);
    free(each);
    count++;
  }
  return count;
}
