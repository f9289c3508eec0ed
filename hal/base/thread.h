/* Starting the threads of the library (H5). */
#ifndef BASE_THREAD_H
#define BASE_THREAD_H

#include <pthread.h>
#include <weir/status.h>

typedef struct thread {
  pthread_t handle;
  const char *name; /* at most 15 characters */
  void (*run)(void *arg);
  void *arg;
} thread;

/* Runs `run(arg)` on a named thread that blocks asynchronous signals. `out_thread` must stay put until the join. */
weir_status thread_start(const char *name, void (*run)(void *arg), void *arg, thread *out_thread);

void thread_join(thread *started);

#endif
