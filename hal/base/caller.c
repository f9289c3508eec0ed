/* Saves and restores a thread's floating-point mode, signal mask, affinity and cancellation state. */
#include "base/caller.h"

#include "base/cancel.h"

caller_state caller_save(void) {
  caller_state saved = {.cancel_state = cancel_put_off(), .floats = float_mode_get()};
  pthread_sigmask(SIG_SETMASK, NULL, &saved.blocked);
  saved.knows_cores = sched_getaffinity(0, sizeof saved.cores, saved.cores) == 0;
  return saved;
}

void caller_restore(const caller_state *saved) {
  caller_state now;
  /* The affinity is set only if it changed, since setting it stops the thread from following its cgroup's. */
  if (saved->knows_cores && sched_getaffinity(0, sizeof now.cores, now.cores) == 0 &&
      !CPU_EQUAL_S(sizeof now.cores, now.cores, saved->cores)) {
    sched_setaffinity(0, sizeof saved->cores, saved->cores);
  }
  pthread_sigmask(SIG_SETMASK, &saved->blocked, NULL);
  float_mode_write(&saved->floats);
  cancel_restore(&saved->cancel_state);
}
