/* What the parts of the engine share, and the vendors' layers have no use for. */
#ifndef DRIVERS_ENGINE_WORK_H
#define DRIVERS_ENGINE_WORK_H

#include <pthread.h>

#include "drivers/engine/engine.h"

extern pthread_mutex_t engine_lock;
extern _Thread_local bool in_host_call;

enum { MAX_USED = 32 };

/* The start of a command's own struct. */
struct work {
  bool (*run)(work *self); /* without the lock; false is an illegal access; NULL only marks a place */
  int device;
  unsigned references, blockers, used_count;
  bool done, watched;
  uint64_t serial, due_ns, done_ns;
  work *older, *newer; /* among the device's pending work */
  work *successor, *waiters, *next_waiter, *next_ready;
  object *used[MAX_USED];
};

void *work_new(size_t size, bool (*run)(work *self));
void work_use(work *self, object *used);

/* Makes *slot a reference to `self`, which may be NULL. */
void work_keep(work **slot, work *self);

bool work_pending(const work *self);

/* Runs it after the stream's last work and after `also`, which may be NULL. */
void work_submit(work *self, stream *on, work *also);

/* Returns when it is done or its device is lost. `user` must outlive the wait. */
void work_await(work *self, object *user);

/* As work_submit, and in order with the NULL stream. */
void stream_submit(stream *self, work *command, work *also);

#endif
