/* The threads of the library, whose state does not depend on who starts them (H5, H6). */
#ifndef BASE_THREAD_H
#define BASE_THREAD_H

#include <pthread.h>
#include <sys/types.h>
#include <weir/status.h>

#include "base/park.h"

typedef struct thread {
  pthread_t handle;
  const char *name; /* at most 15 characters */
  void (*run)(void *arg);
  void *arg;
  park_word placed;

  /* Set by the thread itself. */
  _Atomic pid_t id;
  clockid_t cpu_clock;
  atomic_bool held_up; /* asleep, but only until a running thread makes progress */
} thread;

/* Runs `run(arg)` on a named thread with the process's cores, the default floating-point mode and a large stack, which
 * blocks asynchronous signals. `out_thread` must stay put until the join. */
weir_status thread_start(const char *name, void (*run)(void *arg), void *arg, thread *out_thread);

/* Like thread_start, but on the caller's cores, so that the thread follows a process that was moved to other cores. The
 * caller is a thread of the library that runs no foreign code. */
weir_status thread_start_beside(const char *name, void (*run)(void *arg), void *arg, thread *out_thread);

void thread_join(thread *started);

/* False if the thread has yet to end. */
bool thread_try_join(thread *started);

/* Gives `self` the cores that `model` has. */
void thread_share_cores(const thread *self, const thread *model);

bool thread_is_of_library(void);

/* Sets `held_up`, if this is a thread of the library. */
void thread_set_held_up(bool held_up);

/* How many threads of the library have started and not returned. The kernel lists at least as many. */
uint32_t threads_running(void);

/* The thread that forked becomes the program's, and gets the program's signal mask. */
void threads_after_fork(void);

#endif
