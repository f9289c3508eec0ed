/* What the core does for the stages of executors, and what it must know of them. */
#ifndef SCHED_STAGE_H
#define SCHED_STAGE_H

#include <stdbool.h>
#include <stdint.h>
#include <weir/status.h>

#include "sched/host_code.h"

/* Runs `serve` on a worker, where it may block, also for room on a stream (S8). */
weir_status stage_spawn(void (*serve)(void *arg), void *arg);

/* An operation's functions are host code (H5). `runner` is NULL on the thread that pushed it. */
static inline void stage_announce(void) { host_code_announce(); }
static inline bool stage_begin_operation(worker *runner) { return runner && host_code_begin(runner); }
static inline void stage_end_operation(worker *runner) { host_code_leave(runner); }

/* What tells a survey whether the stage that this thread runs is asleep. */
const struct job *stage_job_of_thread(void);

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
