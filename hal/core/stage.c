#include "core/stage.h"

#include <stdlib.h>

#include "core/exit.h"
#include "sched/errand.h"

typedef struct stage_errand {
  errand errand;
  void (*serve)(void *arg, const job *self);
  void *arg;
} stage_errand;

static _Atomic(const stage_survey *) registered;

static void run_stage(errand *started, worker *runner) {
  (void)runner;
  stage_errand *self = CONTAINER_OF(started, stage_errand, errand);
  self->serve(self->arg, &started->job);
}

static void free_stage(errand *finished) {
  free(CONTAINER_OF(finished, stage_errand, errand));
  pool_release();
}

weir_status stage_spawn(void (*serve)(void *arg, const job *self), void *arg) {
  stage_errand *made = malloc(sizeof *made);
  weir_status status = made ? pool_retain() : error_no_memory("the stage");
  if (status != WEIR_OK) {
    free(made);
    return status;
  }
  exit_guard_once();
  *made = (stage_errand){{.kind = ERRAND_STAGE, .run = run_stage, .done = free_stage}, serve, arg};
  errand_start(&made->errand, NULL);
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
