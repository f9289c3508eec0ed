/* Errands: jobs that belong to no stream, and that can be waited for as a group. */
#ifndef SCHED_ERRAND_H
#define SCHED_ERRAND_H

#include "sched/pool.h"
#include "timeline/timeline.h"

typedef enum errand_kind {
  ERRAND_CALLBACK, /* user code, which may take for ever */
  ERRAND_STAGE,    /* a stage of an executor, which runs for as long as it is given operations */
  ERRAND_FREE,     /* giving something back to a driver */
  ERRAND_KINDS,
} errand_kind;

typedef struct errand {
  job job;
  list_link link;
  uint64_t ticket;
  errand_kind kind;
  void (*run)(struct errand *self, worker *runner);
  void (*done)(struct errand *self); /* frees it; no user code */
} errand;

/* The caller has set `kind`, `run` and `done`, and holds the pool. `waker` may be NULL. */
void errand_start(errand *ready, worker *waker);

/* Passes when the errands of that kind started so far are done. */
point errands_started(errand_kind kind);

/* Visits the job of each unfinished errand of that kind up to `last`, oldest first, until `visit` returns false; and
 * returns false then. The kind's lock is held. */
bool errands_each(errand_kind kind, point last, bool (*visit)(const job *each, void *arg), void *arg);

/* Whether this thread is running an errand of that kind. */
bool errand_is_running(errand_kind kind);

/* Before the first errand, and again in a forked child. */
void errands_init(void);

#endif
