/* Runs an executor's stage as deferred work, and forwards a teardown's questions to the executors. */
#include "sched/stage.h"

#include <stdlib.h>

#include "sched/deferred.h"
#include "sched/exit.h"

typedef struct deferred_stage {
  deferred_work deferred;
  void (*serve)(void *arg);
  void *arg;
} deferred_stage;

static _Atomic(const stage_survey *) registered;

static void run_stage(deferred_work *started, worker *runner) {
  (void)runner;
  deferred_stage *self = CONTAINER_OF(started, deferred_stage, deferred);
  self->serve(self->arg);
}

static void free_stage(deferred_work *finished) {
  free(CONTAINER_OF(finished, deferred_stage, deferred));
  pool_release();
}

weir_status stage_spawn(void (*serve)(void *arg), void *arg) {
  deferred_stage *made = malloc(sizeof *made);
  weir_status status = made ? pool_retain() : error_no_memory("the stage");
  if (status != WEIR_OK) {
    free(made);
    return status;
  }
  exit_guard_once();
  *made = (deferred_stage){{.kind = DEFERRED_STAGE, .run = run_stage, .done = free_stage}, serve, arg};
  deferred_start(&made->deferred, NULL);
  return WEIR_OK;
}

void stages_register(const stage_survey *survey) { store_release(&registered, survey); }

void stages_mark(void) {
  const stage_survey *survey = load_acquire(&registered);
  if (survey) survey->mark();
}

bool stages_each(bool (*visit)(const job *each, void *arg), void *arg, uint64_t *steps) {
  const stage_survey *survey = load_acquire(&registered);
  return !survey || survey->each(visit, arg, steps);
}
