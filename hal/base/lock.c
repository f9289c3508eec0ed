#include "base/lock.h"

#include <sched.h>

#include "base/clock.h"
#include "base/thread.h"

/* For the first naps, the holder is taken to have lost its core. After them it is likelier to be blocked. */
enum { SPINS = 200, YIELDS = 20, HOPEFUL_NAPS = 200 };

/* Nobody wakes a waiter, so it backs off. It ends up asleep, since a yield does not let a lower priority run. */
COLD void lock_contended(spinlock *lock) {
  uint64_t nap = 10 * MICROSECOND;
  for (uint64_t attempt = 0; load_relaxed(&lock->taken) || !lock_try(lock); attempt++) {
    if (attempt < SPINS) {
      cpu_relax();
    } else if (attempt < SPINS + YIELDS) {
      sched_yield();
    } else {
      thread_set_held_up(attempt < SPINS + YIELDS + HOPEFUL_NAPS);
      park_for(nap);
      thread_set_held_up(false);
      nap = MIN(2 * nap, MILLISECOND);
    }
  }
}
