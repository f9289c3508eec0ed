/* The exit handler, which halts the workers and ends every wait. */
#include "sched/exit.h"

#include <stdlib.h>

#include "sched/pool.h"
#include "sched/wait.h"
#include "sched/watcher.h"

static atomic_bool registered;

static void stop_for_exit(void) {
  if (atomic_exchange(&life.exiting, true)) return;
  atomic_fetch_add(&life.epoch, 1);
  waits_at_exit();
  pool_at_exit();
  watchers_at_exit();
}

void exit_guard_again(void) {
  if (atexit(stop_for_exit) == 0) store_relaxed(&registered, true);
}

void exit_guard_once(void) {
  if (!load_relaxed(&registered)) exit_guard_again();
}
