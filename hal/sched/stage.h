/* What the core does for the stages of executors, and what it must know of them. */
#ifndef SCHED_STAGE_H
#define SCHED_STAGE_H

#include "sched/pool.h"

/* Runs `serve` on a worker, where it may block, also for room on a stream (S8). */
weir_status stage_spawn(void (*serve)(void *arg), void *arg);

/* For release-all and shutdown, which must see the operations so far through though more keep coming. */
typedef struct stage_survey {
  void (*mark)(void);

  /* Visits each stage of each executor that has marked operations left, until `visit` returns false; and returns false
   * then. A stage that has not started has no job. It adds to `*steps` a number that grows as operations come and go.
   */
  bool (*each)(bool (*visit)(const struct job *each, void *arg), void *arg, uint64_t *steps);
} stage_survey;

void stages_register(const stage_survey *survey);

/* These do nothing, and give true, until that is called. */
void stages_mark(void);
bool stages_each(bool (*visit)(const struct job *each, void *arg), void *arg, uint64_t *steps);

#endif
