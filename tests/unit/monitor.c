/* Tests that the monitor starts workers in bursts while job after job blocks. */
#include <stdlib.h>

#include "sched/pool_state.h"
#include "support/test.h"

enum { JOBS = 300 };

static park_word all_arrived, freed;
static uint32_t arrivals, most_busy; /* under the pool's lock */

static void block(job *self, worker *runner) {
  (void)self, (void)runner;
  lock_take(&pool.lock);
  most_busy = MAX(most_busy, pool_busy_workers());
  bool last = ++arrivals == JOBS;
  pool_unlock(NULL);
  if (last) park_set(&all_arrived, 1);
  park_while(&freed, 0, NEVER);
}

static uint32_t admitted_workers(void) {
  lock_take(&pool.lock);
  uint32_t admitted = pool.admitted;
  pool_unlock(NULL);
  return admitted;
}

/* A pool that replaces blocked workers one by one never has a second that is not yet known to be blocked. */
TEST(S2_workers_come_in_numbers_while_job_after_job_blocks) {
  static job jobs[JOBS];
  setenv("WEIR_CPU_THREADS", "1", 1);
  EXPECT_EQUAL(WEIR_OK, pool_retain());
  for (job *each = jobs; each < jobs + JOBS; each++) {
    each->run = block;
    pool_submit(each);
  }
  park_while(&all_arrived, 0, NEVER);
  EXPECT(most_busy >= 8, "at most %u workers came at once", most_busy);
  while (admitted_workers() != 1) park_for(MILLISECOND);
  park_set(&freed, 1);
  pool_release();
  pool_stop();
}
