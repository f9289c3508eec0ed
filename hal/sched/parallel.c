#include "sched/parallel.h"

#include "sched/pace.h"

enum { MOST_HELPERS = 255 };

typedef struct loop {
  _Atomic size_t next;
  size_t count;
  void (*part)(size_t index, void *arg);
  void *arg;
  park_word helpers_left;
} loop;

typedef struct helper {
  job job;
  loop *loop;
} helper;

static void run_parts(loop *shared) {
  for (size_t index = 0; (index = atomic_fetch_add(&shared->next, 1)) < shared->count;)
    shared->part(index, shared->arg);
}

static void help(job *self, worker *runner) {
  (void)runner;
  loop *shared = CONTAINER_OF(self, helper, job)->loop;
  run_parts(shared);
  if (atomic_fetch_sub(&shared->helpers_left, 1) == 1) park_wake(&shared->helpers_left);
}

void parallel_for(size_t count, void (*part)(size_t index, void *arg), void *arg) {
  loop shared = {.count = count, .part = part, .arg = arg};
  helper helpers[MOST_HELPERS];
  job *jobs[MOST_HELPERS];
  size_t wanted = count < 2 ? 0 : MIN(MIN(count, pool_cpu_count()) - 1, MOST_HELPERS);
  for (size_t i = 0; i < wanted; i++) {
    helpers[i] = (helper){.job = {.run = help}, .loop = &shared};
    jobs[i] = &helpers[i].job;
  }
  store_relaxed(&shared.helpers_left, (uint32_t)wanted);

  /* A core that is taken now may come free on the way, so each part looks again. */
  size_t submitted = 0;
  for (size_t index = 0; (index = atomic_fetch_add(&shared.next, 1)) < count;) {
    if (submitted < wanted && index + 1 < count)
      submitted += pool_submit_to_free_cores(jobs + submitted, wanted - submitted);
    part(index, arg);
  }

  uint32_t absent = (uint32_t)(wanted - submitted);
  for (size_t i = 0; i < submitted; i++) absent += pool_withdraw(jobs[i]);
  atomic_fetch_sub(&shared.helpers_left, absent);
  for (spin state = {0}; load_acquire(&shared.helpers_left) && spin_again(&state, SPIN_TIME);) {
  }
  for (uint32_t left = 0; (left = load_acquire(&shared.helpers_left));) park_while(&shared.helpers_left, left, NEVER);
}
