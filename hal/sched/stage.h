/* Running the stages of executors on the worker pool, and letting a teardown see their progress. */
#ifndef SCHED_STAGE_H
#define SCHED_STAGE_H

#include "sched/pool.h"

/* Runs `serve` on a worker, where it may block, also for room on a stream (S8). */
weir_status stage_spawn(void (*serve)(void *arg), void *arg);

/* How release-all and shutdown wait for the operations queued so far, which `mark` notes, while more keep coming. */
typedef struct stage_survey {
  void (*mark)(void);

  /* Visits each stage of each executor that has marked operations left. Stops and returns false if `visit` does. A
   * stage that has not started has no job. Adds to `*steps` a number that grows as operations come and go. */
  bool (*each)(bool (*visit)(const struct job *each, void *arg), void *arg, uint64_t *steps);
} stage_survey;

void stages_register(const stage_survey *survey);

/* Until stages_register is called, these do nothing and stages_each gives true. */
void stages_mark(void);
bool stages_each(bool (*visit)(const struct job *each, void *arg), void *arg, uint64_t *steps);

#endif
