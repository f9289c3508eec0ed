/* An executor's two stages. A stage that has operations is drained by deferred work, so it needs no stream or thread of
 * its own, and may block. */
#ifndef RUNTIME_EXECUTOR_H
#define RUNTIME_EXECUTOR_H

#include <weir/executor.h>

#include "base/slots.h"
#include "observe/instrument.h"
#include "runtime/losses.h"
#include "runtime/sleepers.h"
#include "sched/stage.h"

enum { SHORT_NAME = 24 };

typedef struct operation {
  struct operation *next;
  uint64_t id;
  weir_host_fn prepare, launch;
  weir_callback cleanup;
  void *arg;
  weir_status status; /* of its prepare, whose message is in the executor's `failures` */
  bool pushed;        /* and not dispatched */
  char *long_name;
  char name[SHORT_NAME];
} operation;

typedef struct batch {
  operation *first, *last;
  uint64_t count;
} batch;

typedef struct stage {
  batch waiting, taken;
  uint64_t added, done; /* the difference is what its capacity bounds */
  uint64_t mark;        /* what a release-all waits for `done` to reach; see drain.c */
  bool running;
  const struct job *job; /* on which it runs, once it has started */
  list sleepers;         /* for `done` to reach their tickets */
} stage;

/* A stage counts finished operations here without the lock, and takes the lock to pass them on only while `hungry` says
 * that a waiter or the other stage needs them. Whoever sets `hungry` then passes on those already counted. */
typedef struct progress {
  _Alignas(CACHE_LINE) _Atomic uint64_t finished;
  atomic_bool hungry;
} progress;

typedef struct verdict {
  weir_status status;
  uint64_t id;
  char *message;
} verdict;

enum { PREPARE, LAUNCH, STAGES };

typedef struct executor {
  slot slot; /* its lock guards all below, and is never held while the program's code runs */
  bool live; /* from creation until it is destroyed and empty */
  bool synchronous, joined;
  bool pusher_serves; /* a thread is in stages_run_here */
  bool overtaken;     /* a dispatch has come while operations were being prepared */
  uint64_t last_id;
  uint64_t emptied_at; /* the last id when it was last seen empty */
  weir_executor_desc desc;
  stage stages[STAGES];
  batch spares;

  /* The first failure of each stage. The launch stage meets both kinds in order, so its failure is the executor's. */
  verdict failures[STAGES];

  /* Read between operations, without the lock. */
  _Alignas(CACHE_LINE) _Atomic uint64_t dropped_up_to;
  atomic_bool failed[STAGES];
  progress progress[STAGES];

  _Alignas(CACHE_LINE) losses losses; /* under the lock */
} executor;

extern slot_table executor_table;

static inline void batch_add(batch *to, batch added) {
  if (!added.count) return;
  *(to->count ? &to->last->next : &to->first) = added.first;
  to->last = added.last;
  to->count += added.count;
}

static inline batch batch_of(operation *only) { return (batch){only, only, only != NULL}; }

static inline operation *batch_take(batch *from) {
  operation *taken = from->count ? from->first : NULL;
  if (taken && --from->count) from->first = taken->next;
  return taken;
}

static inline uint64_t stage_load(const stage *self) { return self->added - self->done; }

/* The stage of this executor that the thread is in, or STAGES. */
int executor_stage_of_thread(const executor *self);

extern const stage_survey executor_survey;

static inline weir_status executor_lock(weir_executor handle, executor **out_executor) {
  return SLOT_LOCK(&executor_table, handle, out_executor);
}

/* The first is weir_executor_wait_all. The second lets a `prepare` wait for the launches before it. */
weir_status executor_wait_all(weir_executor handle, uint64_t timeout);
weir_status executor_wait_for_launches(weir_executor handle, uint64_t timeout);

/* ---- With the lock ---- */

/* Passes on what the stage has finished. With `hungry`, the stage then does so itself, after its next operation. */
void stage_catch_up(executor *self, int which, bool hungry);

/* Has a worker drain the stage, unless one does. */
weir_status stage_start(executor *self, int which);

/* Drains both stages on this thread; neither may be running. The lock is dropped meanwhile. */
void stages_run_here(executor *self);

/* Drops the lock, and frees an executor that is destroyed and empty. Returns `status`. */
weir_status executor_unlock(executor *self, weir_status status);

void executor_clear_failures(executor *self);

#endif
