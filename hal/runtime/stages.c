/* Running an executor's operations. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/cancel.h"
#include "base/life.h"
#include "runtime/executor.h"
#include "sched/host_code.h"
#include "sched/wait.h"

enum { LARGEST_BATCH = 256, MOST_SPARES = 8192 };

typedef struct frame {
  const executor *in;
  int stage;
  struct frame *outer;
} frame;

static _Thread_local frame *innermost;

int executor_stage_of_thread(const executor *self) {
  const frame *each = innermost;
  while (each && each->in != self) each = each->outer;
  return each ? each->stage : STAGES;
}

void executor_clear_failures(executor *self) {
  for (int which = 0; which < STAGES; which++) {
    free(self->failures[which].message);
    self->failures[which] = (verdict){0};
    store_relaxed(&self->failed[which], false);
  }
}

weir_status executor_unlock(executor *self, weir_status status) {
  bool ended = self->live && !load_relaxed(&self->slot.id);
  for (int which = 0; which < STAGES; which++)
    ended &= !self->stages[which].running && !stage_load(&self->stages[which]);
  if (UNLIKELY(ended)) {
    self->live = false;
    executor_clear_failures(self);
    for (operation *spare = NULL; (spare = batch_take(&self->spares));) free(spare);
  }
  lock_drop(&self->slot.lock);
  if (UNLIKELY(ended)) slot_give_back(&executor_table, &self->slot);
  return status;
}

static const char *name_of(const operation *each) { return each->long_name ? each->long_name : each->name; }
static bool is_dropped(executor *self, const operation *each) { return each->id <= load_relaxed(&self->dropped_up_to); }

/* Keeps the thread's message as the stage's failure, unless it has one or the operation was dropped meanwhile. */
COLD static void note_failure(executor *self, int which, const operation *failed, weir_status status) {
  char *message = strdup(weir_last_error());
  lock_take(&self->slot.lock);
  bool first = !self->failures[which].status && !is_dropped(self, failed);
  if (first) self->failures[which] = (verdict){status, failed->id, message};
  if (first) store_relaxed(&self->failed[which], true);
  lock_drop(&self->slot.lock);
  if (!first) free(message);
}

COLD static weir_status fail_operation(executor *self, int which, const operation *failed, weir_status status) {
  const char *name = name_of(failed);
  status =
      error_prefix(error_adopt(status), "the %s of operation %" PRIu64 "%s%s", which == PREPARE ? "prepare" : "launch",
                   failed->id, *name ? " " : "", *name ? quoted(name, MESSAGE_SIZE).data : "");
  note_failure(self, which, failed, status);
  return status;
}

/* Sets the message for an operation that is not launched. */
COLD static weir_status why_skipped(executor *self, const operation *skipped) {
  lock_take(&self->slot.lock);
  const verdict *cause = &self->failures[self->failures[LAUNCH].status ? LAUNCH : PREPARE];
  weir_status status = is_dropped(self, skipped)
                           ? error_set(WEIR_CANCELLED, "the executor was reset")
                           : error_set(cause->status, "%s", cause->message ? cause->message : "an operation failed");
  lock_drop(&self->slot.lock);
  if (skipped->status != WEIR_OK) note_failure(self, LAUNCH, skipped, status);
  return status;
}

COLD static void note_loss(executor *self, uint64_t id) {
  lock_take(&self->slot.lock);
  losses_add(&self->losses, id, id);
  lock_drop(&self->slot.lock);
}

static void prepare(executor *self, operation *next, thread_error *error) {
  if (UNLIKELY(load_relaxed(&self->failed[PREPARE]) || load_relaxed(&self->failed[LAUNCH]) || is_dropped(self, next))) {
    next->status = WEIR_CANCELLED;
  } else if (next->prepare) {
    error_forget(error);
    next->status = next->prepare(next->arg);
    if (UNLIKELY(next->status != WEIR_OK)) fail_operation(self, PREPARE, next, next->status);
  }
}

static void launch(executor *self, operation *next, thread_error *error, uint32_t epoch) {
  weir_status status = WEIR_OK;
  if (UNLIKELY(next->status != WEIR_OK || load_relaxed(&self->failed[LAUNCH]) || is_dropped(self, next))) {
    status = why_skipped(self, next);
  } else if (next->launch) {
    error_forget(error);
    status = next->launch(next->arg);
    if (UNLIKELY(load_relaxed(&life.epoch) != epoch)) return;
    if (UNLIKELY(status != WEIR_OK)) status = fail_operation(self, LAUNCH, next, status);
  }
  if (UNLIKELY(status != WEIR_OK)) note_loss(self, next->id);
  if (next->cleanup) next->cleanup(status, next->arg);
  if (UNLIKELY(next->long_name)) free(next->long_name);
}

static batch take_batch(executor *self, int which, uint64_t most) {
  batch *waiting = &self->stages[which].waiting;
  uint64_t launch_load = stage_load(&self->stages[LAUNCH]);
  if (which == PREPARE) most = MIN(most, self->desc.capacity - MIN(launch_load, self->desc.capacity));
  batch taken = {0};
  if (waiting->count <= most) {
    taken = *waiting;
    waiting->count = 0;
  }
  for (operation *next = NULL; taken.count < most && (next = batch_take(waiting));) batch_add(&taken, batch_of(next));
  return taken;
}

static bool has_work(const executor *self, int which) {
  return self->stages[which].waiting.count &&
         (which == LAUNCH || stage_load(&self->stages[LAUNCH]) < self->desc.capacity);
}

void stage_catch_up(executor *self, int which, bool hungry) {
  stage *own = &self->stages[which];
  if (hungry) atomic_store(&self->progress[which].hungry, true);
  uint64_t count = atomic_load(&self->progress[which].finished) - own->done;
  batch *next = which == PREPARE ? &self->stages[LAUNCH].waiting : &self->spares;
  if (count == own->taken.count) {
    batch_add(next, own->taken);
    own->taken.count = 0;
  }
  for (uint64_t moved = 0; own->taken.count && moved < count; moved++)
    batch_add(next, batch_of(batch_take(&own->taken)));
  while (self->spares.count > MOST_SPARES) free(batch_take(&self->spares));
  if (which == PREPARE) self->stages[LAUNCH].added += count;
  own->done += count;
  sleepers_wake(&own->sleepers, own->done);
}

/* With the lock: passes on results, and starts the other stage. If that fails, this thread runs it after its own. */
static void feed_the_hungry(executor *self, int which, bool helped) {
  stage_catch_up(self, which, false);
  if (helped && has_work(self, !which)) (void)stage_start(self, !which);
  const stage *other = &self->stages[!which];
  bool hungry = self->stages[which].sleepers.first || (!other->running && (which == PREPARE || other->waiting.count));
  store_relaxed(&self->progress[which].hungry, hungry);
}

/* False after exit or a fork, when the executor must not be touched again. */
static bool run_batch(executor *self, int which, batch taken, bool helped) {
  uint32_t epoch = load_relaxed(&life.epoch);
  thread_error *error = error_of_thread();
  progress *own = &self->progress[which];
  frame here = {self, which, innermost};
  innermost = &here;
  worker *runner = helped ? worker_of_thread() : NULL;
  bool halted = life_is_exiting();
  for (operation *each = NULL; !halted && (each = batch_take(&taken));) {
    if (observing()) observe_stage(self->slot.index, which, each->id, name_of(each), true);
    bool guarded = runner && host_code_begin(runner);
    if (which == PREPARE) prepare(self, each, error);
    if (which == LAUNCH) launch(self, each, error, epoch);
    if (UNLIKELY(guarded)) host_code_leave(runner);
    if ((halted = load_relaxed(&life.epoch) != epoch)) break;
    if (observing()) observe_stage(self->slot.index, which, each->id, "", false);
    atomic_fetch_add(&own->finished, 1);
    if (LIKELY(!atomic_load(&own->hungry)) || !taken.count) continue;
    lock_take(&self->slot.lock);
    feed_the_hungry(self, which, helped);
    lock_drop(&self->slot.lock);
  }
  innermost = here.outer;
  return !halted;
}

/* Runs stages until no work is left. Needs the lock and `running` set; returns with the lock unless it gives false. */
static bool serve(executor *self, int which, bool helped) {
  for (;;) {
    self->stages[which].job = wait_job_of_thread();
    if (!has_work(self, which)) stage_catch_up(self, !which, true);
    if (has_work(self, which)) {
      batch taken = self->stages[which].taken = take_batch(self, which, LARGEST_BATCH);
      feed_the_hungry(self, which, helped);
      lock_drop(&self->slot.lock);
      if (!run_batch(self, which, taken, helped)) return false;
      lock_take(&self->slot.lock);
      stage_catch_up(self, which, false);
      continue;
    }
    self->stages[which].running = false;
    self->stages[which].job = NULL;
    if (!stage_load(&self->stages[PREPARE]) && !stage_load(&self->stages[LAUNCH])) self->emptied_at = self->last_id;
    sleepers_wake(&self->stages[which].sleepers, self->stages[which].done);
    which = !which;
    if (self->stages[which].running || !has_work(self, which)) return true;
    self->stages[which].running = true;
  }
}

static void serve_on_worker(executor *self, int which) {
  lock_take(&self->slot.lock);
  if (serve(self, which, true)) executor_unlock(self, WEIR_OK);
}

static void serve_prepare(void *self) { serve_on_worker(self, PREPARE); }
static void serve_launch(void *self) { serve_on_worker(self, LAUNCH); }

weir_status stage_start(executor *self, int which) {
  if (self->stages[which].running) return WEIR_OK;
  TRY(stage_spawn(which == PREPARE ? serve_prepare : serve_launch, self));
  self->stages[which].running = true;
  return WEIR_OK;
}

void stages_run_here(executor *self) {
  PUT_OFF_CANCELLATION();
  int which = has_work(self, PREPARE) ? PREPARE : LAUNCH;
  self->stages[which].running = self->pusher_serves = true;
  if (!serve(self, which, false)) lock_take(&self->slot.lock);
  self->pusher_serves = false;
}
