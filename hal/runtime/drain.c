/* Telling release-all and shutdown whether the operations so far are done (R2). Destroyed executors count too. */
#include "runtime/executor.h"

/* The launch stage's mark while marked operations are still being prepared. */
#define NOT_YET_KNOWN UINT64_MAX

static executor *lock_at(uint32_t index) {
  executor *each = (executor *)(void *)slot_at(&executor_table, index);
  lock_take(&each->slot.lock);
  return each;
}

static void mark_all(void) {
  SLOT_EACH (index, &executor_table) {
    executor *each = lock_at(index);
    each->stages[PREPARE].mark = each->stages[PREPARE].added;
    each->stages[LAUNCH].mark = stage_load(&each->stages[PREPARE]) ? NOT_YET_KNOWN : each->stages[LAUNCH].added;
    lock_drop(&each->slot.lock);
  }
}

/* In synchronous mode an operation runs on the program's thread, and may itself have called this release-all. */
static bool has_marked_operations(executor *self) {
  stage *launches = &self->stages[LAUNCH];
  if (!self->live || executor_stage_of_thread(self) != STAGES) return false;
  if (self->stages[PREPARE].done < self->stages[PREPARE].mark) return true;
  if (launches->mark == NOT_YET_KNOWN) launches->mark = launches->added;
  return launches->done < launches->mark;
}

static bool each_stage(bool (*visit)(const struct job *each, void *arg), void *arg, uint64_t *steps) {
  bool going = true;
  SLOT_EACH (index, &executor_table) {
    executor *each = lock_at(index);
    bool marked = has_marked_operations(each);
    for (const stage *one = each->stages; one < each->stages + STAGES; one++) {
      *steps += one->added + one->done;
      if (marked && one->running) going = going && visit(one->job, arg);
    }
    lock_drop(&each->slot.lock);
    if (!going) break;
  }
  return going;
}

const stage_survey executor_survey = {mark_all, each_stage};
