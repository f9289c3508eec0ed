/* Hands out a loop's indices from one counter, to the caller and to helper jobs on free workers. */
#include "sched/parallel.h"

#include <sched.h>

#include "base/float_mode.h"
#include "sched/pool_state.h"
#include "sched/spin.h"

enum { MOST_HELPERS = 255 };

typedef struct loop {
  _Atomic size_t next;
  size_t count;
  void (*part)(size_t index, void *arg);
  void *arg;
  park_word helpers_out;
  atomic_int callers_core;
} loop;

typedef struct helper {
  job job;
  loop *loop;
  atomic_bool out; /* submitted or running */
} helper;

static void run_part(loop *shared, size_t index) {
  float_mode_reset();
  shared->part(index, shared->arg);
}

/* A helper has only borrowed its core, and gives it back when other jobs wait. */
static bool must_give_way(worker *runner) { return worker_is_preempted(runner) && load_relaxed(&pool.ready_count); }

static void help(job *started, worker *runner) {
  helper *self = CONTAINER_OF(started, helper, job);
  loop *shared = self->loop;
  store_relaxed(&runner->in_kernel, true);
  for (size_t index = 0; !must_give_way(runner) && (index = atomic_fetch_add(&shared->next, 1)) < shared->count;)
    run_part(shared, index);
  store_relaxed(&runner->in_kernel, false);
  /* A helper on its caller's core should sleep and not spin, since Linux picks an idle core when it wakes it. */
  runner->has_helped = sched_getcpu() != load_relaxed(&shared->callers_core);
  store_release(&self->out, false);
  if (atomic_fetch_sub(&shared->helpers_out, 1) == 1) park_wake(&shared->helpers_out);
}

static void call_helpers(loop *shared, helper *helpers, size_t count) {
  store_relaxed(&shared->callers_core, sched_getcpu());
  for (helper *each = helpers; each < helpers + count; each++) {
    if (load_acquire(&each->out)) continue;
    store_relaxed(&each->out, true);
    atomic_fetch_add(&shared->helpers_out, 1);
    if (pool_submit_to_free_core(&each->job)) continue;
    store_relaxed(&each->out, false);
    atomic_fetch_sub(&shared->helpers_out, 1);
    return;
  }
}

static void await_helpers(loop *shared, helper *helpers, size_t count) {
  for (helper *each = helpers; each < helpers + count; each++) {
    if (load_relaxed(&each->out) && pool_withdraw(&each->job)) atomic_fetch_sub(&shared->helpers_out, 1);
  }
  for (spin state = {0}; load_acquire(&shared->helpers_out) && spin_again(&state, SPIN_TIME);) {
  }
  for (uint32_t left = 0; (left = load_acquire(&shared->helpers_out));) {
    thread_set_held_up(true);
    park_while(&shared->helpers_out, left, NEVER);
    thread_set_held_up(false);
  }
}

void parallel_for(size_t count, void (*part)(size_t index, void *arg), void *arg) {
  loop shared = {.count = count, .part = part, .arg = arg};
  helper helpers[MOST_HELPERS];
  size_t wanted = count < 2 ? 0 : MIN(MIN(count, pool_cpu_count()) - 1, MOST_HELPERS);
  for (size_t i = 0; i < wanted; i++)
    helpers[i] = (helper){.job = {.run = help, .priority = JOB_HIGH}, .loop = &shared};
  worker *caller = worker_of_thread();
  bool was_in_kernel = caller && load_relaxed(&caller->in_kernel);
  if (caller) store_relaxed(&caller->in_kernel, true);
  /* A plugin may call this on a thread of the program, which keeps its own mode. */
  float_mode callers_mode = float_mode_get();

  /* A core that is taken now may come free on the way, so each part looks again. */
  for (size_t index = 0; (index = atomic_fetch_add(&shared.next, 1)) < count;) {
    if (load_relaxed(&shared.helpers_out) < wanted && index + 1 < count) call_helpers(&shared, helpers, wanted);
    run_part(&shared, index);
  }
  await_helpers(&shared, helpers, wanted);

  float_mode_write(&callers_mode);
  if (caller) store_relaxed(&caller->in_kernel, was_in_kernel);
}
