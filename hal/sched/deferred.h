/* Deferred work: jobs that belong to no stream, and that can be waited for as a group. */
#ifndef SCHED_DEFERRED_H
#define SCHED_DEFERRED_H

#include "sched/pool.h"
#include "timeline/timeline.h"

typedef enum deferred_kind {
  DEFERRED_CALLBACK, /* user code, which may take for ever */
  DEFERRED_STAGE,    /* a stage of an executor, which runs for as long as it is given operations */
  DEFERRED_FREE,     /* giving something back to a driver */
  DEFERRED_KINDS,
} deferred_kind;

typedef struct deferred_work {
  job job;
  list_link link;
  uint64_t ticket;
  deferred_kind kind;
  void (*run)(struct deferred_work *self, worker *runner); /* optional */
  void (*done)(struct deferred_work *self);                /* frees it; no user code */
} deferred_work;

/* The caller has set `kind`, `run` and `done`, and holds the pool. `waker` may be NULL. */
void deferred_start(deferred_work *ready, worker *waker);

/* A point that passes when all deferred work of that kind that has started so far is done. */
point deferred_started(deferred_kind kind);

/* Visits the unfinished jobs of that kind up to `last`, oldest first and with the kind's lock held. Stops and returns
 * false if `visit` does. */
bool deferred_each(deferred_kind kind, point last, bool (*visit)(const job *each, void *arg), void *arg);

/* Whether this thread is running deferred work of that kind. */
bool deferred_is_running(deferred_kind kind);

/* Call it before any deferred work starts, and again in a forked child. */
void deferred_init(void);

#endif
