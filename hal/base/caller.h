/* Restoring a thread's state after it has loaded foreign code. A library that was linked with -ffast-math turns on
 * flush-to-zero as it loads, an OpenMP runtime pins the thread to one core, and some drivers block signals. */
#ifndef BASE_CALLER_H
#define BASE_CALLER_H

#include <sched.h>
#include <signal.h>
#include <stdbool.h>

#include "base/float_mode.h"

typedef struct caller_state {
  int cancel_state;
  bool knows_cores;
  float_mode floats;
  sigset_t blocked;
  cpu_set_t cores[8]; /* 8,192, the most that Linux is built for */
} caller_state;

caller_state caller_save(void);
void caller_restore(const caller_state *saved);

/* At the end of the enclosing block, the thread gets back its floating-point mode, signal mask and affinity. It cannot
 * be cancelled until then. */
#define KEEP_CALLER_STATE() __attribute__((cleanup(caller_restore), unused)) const caller_state caller_ = caller_save()

#endif
