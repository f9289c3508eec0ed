/* The calls of weir/executor.h. */
#include "runtime/executor.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/life.h"
#include "base/setting.h"
#include "base/sized.h"
#include "sched/host_code.h"

enum { DEFAULT_CAPACITY = 4096 };

slot_table executor_table = SLOT_TABLE(executor, KIND_EXECUTOR, WEIR_MAX_EXECUTORS, RANK_NONE);

static void clear_stages(executor *self) {
  self->pusher_serves = self->overtaken = false;
  for (int which = 0; which < STAGES; which++) {
    self->stages[which] = (stage){0};
    store_relaxed(&self->progress[which].finished, 0);
  }
}

static weir_status create(const weir_executor_desc *given, weir_executor *out_executor) {
  weir_executor_desc desc = {0};
  bool synchronous = false;
  executor *self = NULL;
  TRY(clear_output(out_executor));
  if (given) TRY(sized_read("desc", given, &desc, sizeof desc));
  if (!desc.capacity) desc.capacity = DEFAULT_CAPACITY;
  TRY(observe_start());
  TRY(setting_flag("WEIR_SYNC", &synchronous));
  TRY(SLOT_TAKE(&executor_table, &self));
  stages_register(&executor_survey);
  lock_take(&self->slot.lock);
  self->desc = desc;
  self->synchronous = synchronous;
  self->joined = false;
  self->last_id = self->emptied_at = 0;
  self->losses.count = 0;
  clear_stages(self);
  store_relaxed(&self->dropped_up_to, 0);
  self->live = true;
  out_executor->id = slot_publish(&executor_table, &self->slot);
  return executor_unlock(self, WEIR_OK);
}

weir_status weir_executor_create(const weir_executor_desc *desc, weir_executor *out_executor) {
  return API(create(desc, out_executor));
}

/* ---- Waiting. Each is called and returns with the lock. ---- */

static weir_status catch_up(executor *self, int which) {
  stage_catch_up(self, which, true);
  bool left_to_pusher = self->pusher_serves && self->synchronous && executor_stage_of_thread(self) == STAGES;
  return self->stages[!which].waiting.count && !left_to_pusher ? stage_start(self, !which) : WEIR_OK;
}

static weir_status await_stage(executor *self, weir_executor handle, int which, uint64_t ticket, uint64_t deadline) {
  stage *awaited = &self->stages[which];
  while (load_relaxed(&self->slot.id) == handle.id) {
    if (awaited->done < ticket) TRY(catch_up(self, which));
    if (awaited->done >= ticket) return WEIR_OK;
    TRY(sleepers_wait(
        &awaited->sleepers, &self->slot.lock, ticket, deadline,
        which == PREPARE ? "the executor has operations to prepare" : "the executor has operations to launch"));
  }
  return slot_error(&executor_table, handle.id);
}

static weir_status await_both(executor *self, weir_executor handle, uint64_t deadline) {
  if (executor_stage_of_thread(self) != STAGES)
    return error_set(WEIR_WOULD_DEADLOCK, "an operation cannot wait for itself");
  for (int which = 0; which < STAGES; which++)
    TRY(await_stage(self, handle, which, self->stages[which].added, deadline));
  return WEIR_OK;
}

static weir_status report_failure(const executor *self) {
  const verdict *first = &self->failures[LAUNCH];
  return first->status ? error_set(first->status, "%s", first->message ? first->message : "an operation failed")
                       : WEIR_OK;
}

/* What a wait must remember, since another thread's reset may clear the failure and drop the operations meanwhile. */
typedef struct outset {
  uint64_t dropped_up_to, losses;
  bool failed;
} outset;

static outset outset_of(executor *self) {
  return (outset){load_relaxed(&self->dropped_up_to), self->losses.additions, self->failures[LAUNCH].status != WEIR_OK};
}

/* Drops the lock. `status` is that of the wait. */
static weir_status conclude(executor *self, outset before, weir_status status) {
  if (status == WEIR_OK) status = report_failure(self);
  outset after = outset_of(self);
  if (status == WEIR_OK && after.dropped_up_to != before.dropped_up_to &&
      (before.failed || after.losses != before.losses))
    status = error_set(WEIR_CANCELLED, "the executor was reset during the wait, and operations failed or were dropped");
  return executor_unlock(self, status);
}

static bool is_empty(const executor *self) {
  return !stage_load(&self->stages[PREPARE]) && !stage_load(&self->stages[LAUNCH]);
}

static weir_status await_empty(executor *self, weir_executor handle, uint64_t deadline) {
  do TRY(await_both(self, handle, deadline));
  while (!is_empty(self));
  return WEIR_OK;
}

/* Waits until no thread is in a stage. One stays briefly in an empty stage, and would take the next operation. */
static weir_status await_vacant(executor *self, weir_executor handle) {
  for (;;) {
    TRY(await_empty(self, handle, NEVER));
    stage *occupied = &self->stages[self->stages[PREPARE].running ? PREPARE : LAUNCH];
    if (!occupied->running) return WEIR_OK;
    TRY(sleepers_wait(&occupied->sleepers, &self->slot.lock, occupied->done, NEVER, "the executor is running"));
  }
}

/* Waits until the stage is half empty, so that a faster producer does not sleep for each operation. */
COLD static weir_status await_room(executor *self, weir_executor handle, int which) {
  const stage *full = &self->stages[which];
  int inside = executor_stage_of_thread(self);
  bool may_wait = inside == STAGES || (inside == PREPARE && which == LAUNCH && self->stages[LAUNCH].running);
  while (stage_load(full) >= self->desc.capacity) {
    weir_status status =
        may_wait ? await_stage(self, handle, which, full->added - self->desc.capacity / 2, NEVER) : WEIR_WOULD_DEADLOCK;
    if (status == WEIR_WOULD_DEADLOCK)
      return error_set(WEIR_LIMIT_EXCEEDED, "the stage is full, and this code may not wait for it");
    TRY(status);
  }
  return WEIR_OK;
}

static weir_status wait(weir_executor handle, uint64_t timeout) {
  executor *self = NULL;
  TRY(executor_lock(handle, &self));
  outset before = outset_of(self);
  return conclude(self, before, await_both(self, handle, clock_after(timeout)));
}

weir_status weir_executor_wait(weir_executor executor, uint64_t timeout_ns) { return API(wait(executor, timeout_ns)); }

weir_status executor_wait_all(weir_executor handle, uint64_t timeout) {
  static _Thread_local uint64_t flushing;
  executor *self = NULL;
  TRY(executor_lock(handle, &self));
  weir_executor_desc desc = self->desc;
  bool flushes = desc.flush_front_end && flushing != handle.id && executor_stage_of_thread(self) == STAGES;
  executor_unlock(self, WEIR_OK);
  if (flushes) {
    uint64_t outer = flushing;
    flushing = handle.id;
    error_forget(error_of_thread());
    weir_status status = desc.flush_front_end(desc.arg);
    flushing = outer;
    if (status != WEIR_OK) return error_prefix(error_adopt(status), "the front end");
  }
  return wait(handle, timeout);
}

weir_status weir_executor_wait_all(weir_executor executor, uint64_t timeout_ns) {
  return API(executor_wait_all(executor, timeout_ns));
}

weir_status executor_wait_for_launches(weir_executor handle, uint64_t timeout) {
  executor *self = NULL;
  TRY(executor_lock(handle, &self));
  weir_status status = catch_up(self, PREPARE);
  if (status == WEIR_OK) status = await_stage(self, handle, LAUNCH, self->stages[LAUNCH].added, clock_after(timeout));
  return executor_unlock(self, status == WEIR_OK ? report_failure(self) : status);
}

static weir_status join(weir_executor handle, uint64_t timeout) {
  executor *self = NULL;
  TRY(executor_lock(handle, &self));
  self->joined |= executor_stage_of_thread(self) == STAGES;
  outset before = outset_of(self);
  return conclude(self, before, await_empty(self, handle, clock_after(timeout)));
}

weir_status weir_executor_join(weir_executor executor, uint64_t timeout_ns) { return API(join(executor, timeout_ns)); }

/* ---- Adding ---- */

static weir_status make_operation(executor *self, const weir_operation *given, size_t name_length,
                                  operation **out_operation) {
  operation *made = batch_take(&self->spares);
  if (!made && !(made = malloc(sizeof *made))) return error_no_memory("the operation");
  /* Field by field, since gcc clears the whole with a slow string instruction. */
  made->prepare = given->prepare;
  made->launch = given->launch;
  made->cleanup = given->cleanup;
  made->arg = given->arg;
  made->status = WEIR_OK;
  made->long_name = NULL;
  made->name[0] = '\0';
  if (name_length >= SHORT_NAME && !(made->long_name = strdup(given->name))) {
    free(made);
    return error_no_memory("the name");
  }
  if (name_length && name_length < SHORT_NAME) memcpy(made->name, given->name, name_length + 1);
  *out_operation = made;
  return WEIR_OK;
}

/* With the lock. True in `*out_here` if this thread is to run the operation. */
static weir_status admit(executor *self, weir_executor handle, int which, bool *out_here) {
  if (UNLIKELY(self->synchronous) && executor_stage_of_thread(self) == STAGES) {
    weir_status status = await_vacant(self, handle);
    if (status != WEIR_WOULD_DEADLOCK) TRY(status); /* a host function leaves its operation to the workers */
    *out_here = status == WEIR_OK;
  }
  if (UNLIKELY(stage_load(&self->stages[which]) >= self->desc.capacity)) TRY(await_room(self, handle, which));
  if (UNLIKELY(self->joined) && executor_stage_of_thread(self) == STAGES)
    return error_set(WEIR_CANCELLED, "the executor has been joined");
  return UNLIKELY(life_is_exiting()) ? life_check() : WEIR_OK;
}

static weir_status add(weir_executor handle, int which, const weir_operation *given, uint64_t *out_id) {
  weir_operation wanted;
  size_t name_length = 0;
  executor *self = NULL;
  operation *made = NULL;
  bool here = false;
  if (out_id) *out_id = 0;
  TRY(sized_read("operation", given, &wanted, sizeof wanted));
  if (wanted.name) TRY(check_name(wanted.name, &name_length));
  if (which == LAUNCH && wanted.prepare)
    return error_set(WEIR_INVALID_ARGUMENT, "a dispatched operation has no prepare");
  host_code_announce();
  TRY(executor_lock(handle, &self));
  weir_status status = admit(self, handle, which, &here);
  if (status == WEIR_OK) status = make_operation(self, &wanted, name_length, &made);
  if (status != WEIR_OK) return executor_unlock(self, status);
  /* No worker is needed if this thread is running the stages, since it will reach the new operation. */
  bool served = self->stages[which].running || here || (self->synchronous && executor_stage_of_thread(self) != STAGES);
  if (UNLIKELY(!served) && (status = stage_start(self, which)) != WEIR_OK) {
    free(made->long_name);
    free(made);
    return executor_unlock(self, status);
  }
  made->id = ++self->last_id;
  made->pushed = which == PREPARE;
  if (which == LAUNCH && stage_load(&self->stages[PREPARE])) self->overtaken = true;
  if (out_id) *out_id = made->id;
  if (observing()) observe_pushed(self->slot.index, made->id, wanted.name);
  batch_add(&self->stages[which].waiting, batch_of(made));
  self->stages[which].added++;
  if (LIKELY(!here)) return executor_unlock(self, WEIR_OK);
  outset before = outset_of(self);
  stages_run_here(self);
  if (load_relaxed(&self->slot.id) == handle.id) status = await_both(self, handle, NEVER);
  return conclude(self, before, status);
}

weir_status weir_executor_push(weir_executor executor, const weir_operation *operation, uint64_t *out_id) {
  return API(add(executor, PREPARE, operation, out_id));
}

weir_status weir_executor_dispatch(weir_executor executor, const weir_operation *operation, uint64_t *out_id) {
  return API(add(executor, LAUNCH, operation, out_id));
}

/* ---- The rest ---- */

static weir_status ask_if_empty(weir_executor handle, uint32_t *out_empty) {
  executor *self = NULL;
  TRY(clear_output(out_empty));
  TRY(executor_lock(handle, &self));
  stage_catch_up(self, LAUNCH, false);
  *out_empty = is_empty(self);
  return executor_unlock(self, WEIR_OK);
}

weir_status weir_executor_is_empty(weir_executor executor, uint32_t *out_empty) {
  return API(ask_if_empty(executor, out_empty));
}

static weir_status reset(weir_executor handle) {
  executor *self = NULL;
  TRY(executor_lock(handle, &self));
  store_relaxed(&self->dropped_up_to, self->last_id);
  executor_clear_failures(self);
  return executor_unlock(self, WEIR_OK);
}

weir_status weir_executor_reset(weir_executor executor) { return API(reset(executor)); }

static weir_status set_synchronous(weir_executor handle, bool synchronous) {
  executor *self = NULL;
  TRY(executor_lock(handle, &self));
  self->synchronous = synchronous;
  return executor_unlock(self, WEIR_OK);
}

weir_status weir_executor_set_synchronous(weir_executor executor, uint32_t synchronous) {
  return API(set_synchronous(executor, synchronous));
}

weir_status weir_executor_destroy(weir_executor handle) {
  executor *self = slot_lock(&executor_table, handle.id);
  if (!self) return API(slot_error_in_release(&executor_table, handle.id));
  store_relaxed(&self->slot.id, 0);
  for (int which = 0; which < STAGES; which++) sleepers_wake(&self->stages[which].sleepers, UINT64_MAX);
  return executor_unlock(self, WEIR_OK);
}

/* ---- Fork. The child abandons the parent's operations in whatever state they are. ---- */

static void before_fork(void) { lock_take(&executor_table.lock); }
static void after_fork_in_parent(void) { lock_drop(&executor_table.lock); }

/* Records the unfinished operations as lost. They are the newest ids, unless a dispatch overtook a push. */
static void abandon_operations(executor *self) {
  uint64_t unfinished =
      stage_load(&self->stages[PREPARE]) + self->stages[LAUNCH].added - load_relaxed(&self->progress[LAUNCH].finished);
  uint64_t done_up_to = self->overtaken ? self->emptied_at : self->last_id - MIN(unfinished, self->last_id);
  if (unfinished) losses_add(&self->losses, done_up_to + 1, self->last_id);
}

static void after_fork_in_child(void) {
  lock_drop(&executor_table.lock);
  SLOT_EACH (index, &executor_table) {
    executor *each = (executor *)(void *)slot_at(&executor_table, index);
    if (each->live) abandon_operations(each);
    clear_stages(each);
    each->failures[PREPARE] = each->failures[LAUNCH] = (verdict){0};
    each->spares = (batch){0};
    executor_clear_failures(each);
    lock_reset(&each->slot.lock);
    lock_take(&each->slot.lock);
    executor_unlock(each, WEIR_OK);
  }
}

__attribute__((constructor(102))) static void on_load(void) {
  pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}
