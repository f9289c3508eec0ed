/* Handing an operation to a native queue, on the caller's thread or on a worker. native/native.h has the rules. */
#ifndef NATIVE_ISSUE_H
#define NATIVE_ISSUE_H

#include "native/native.h"

/* ---- For an `issue` ---- */

/* Set in the first word of a record: the count before it is to be marked. */
#define MARK_FIRST ((uintptr_t)1)

static inline const command_type *command_type_of(const command *record) {
  const char *word = load_relaxed(&record->type);
  return (const void *)(word - ((uintptr_t)word & MARK_FIRST));
}

/* A worker has the plugin's turn for a whole operation, unless it calls this. Each call then takes the turn itself. */
void native_drop_turn(worker *runner);

/* Runs the operation on this worker once all before it is complete. */
weir_status native_run_on_host(native_queue *self, const command *held, worker *runner);

/* True if the operation must return NOT_READY until `at` has passed. False too if the stream is cancelled. */
bool native_hold_until(native_queue *self, point at, worker *runner);

/* Makes later work wait for `at`, and with `inherit` fail with it. */
weir_status native_wait(native_queue *self, point at, bool inherit, worker *runner);

/* Calls an entry that takes a queue, with the arguments after that. */
#define NATIVE_CALL(self, entry, ...) DRIVER_EVEN_IF_LOST((self)->device, entry, (self)->handle, __VA_ARGS__)

/* ---- For submit, whose `plain` this is ---- */

void native_take_up_failures(native_queue *self);
bool native_note_issue(native_queue *self, worker *runner);
void native_mark_if_due(native_queue *self, bool awaited);

/* False if the operation is to be skipped. A cancellation or a loss fails an idle queue at once, so a caller that found
 * the queue idle need not look for those. */
HOT_INLINE bool native_admit(native_queue *self, stream *on, const command_type *type, bool plain) {
  if (UNLIKELY(timeline_has_failed(&on->timeline) ||
               (!plain && (load_relaxed(&on->work.cancellation) || load_relaxed(&self->device->lost)))))
    native_take_up_failures(self);
  return LIKELY(!timeline_has_failed(&self->submitted)) || type->runs_always;
}

/* For the submitter. False if the operation is held back. */
HOT_INLINE bool native_issue(native_queue *self, stream *on, const command_type *type, const command *record,
                             worker *runner, bool plain) {
  assert(lock_none_held() && record == on->work.read);
  if (LIKELY(native_admit(self, on, type, plain))) {
    if (!plain && observing() && !native_note_issue(self, runner)) return false;
    weir_status status = type->issue ? type->issue(self, record, runner) : native_run_on_host(self, record, runner);
    if (runner && worker_halted(runner)) return false;
    if (UNLIKELY(status != WEIR_OK)) {
      if (status == WEIR_NOT_READY) return false;
      queue_fail_operation(&on->work, type->name, status);
    }
  }
  /* The program may have submitted work of its own meanwhile, which only a marker can follow. */
  if (!plain && load_relaxed(&on->exposed) && native_begin_work(self, type->name) != WEIR_OK)
    queue_fail_operation(&on->work, type->name, WEIR_OUT_OF_MEMORY);
  return true;
}

/* Queues the record that was written, drops the stream's lock, and issues the operation if nothing is ahead of it. With
 * `awaited`, something waits for this very count. */
HOT_INLINE void native_commit(stream *on, const command_type *type, size_t size, bool awaited, bool plain) {
  native_queue *self = on->native;
  queue *work = &on->work;
  command *record = (command *)(void *)work->write;
  bool first = LIKELY(!work->scheduled);
  assert(!first || !self->marker_owed);
  if (first) {
    queue_append(work, type, size);
  } else {
    queue_append(work, (const char *)type + (self->marker_owed ? MARK_FIRST : 0), size);
    self->marker_owed = false;
  }
  work->scheduled = true;
  on->room--;
  if (!plain && (on->room <= 0 || awaited)) native_mark_if_due(self, awaited);
  lock_drop(&on->slot.lock);
  if (!first) return;

  turn *plugin = plain ? NULL : self->turn;
  bool entered = LIKELY(!life_is_exiting()) && turn_take(plugin, 0);
  bool issued = LIKELY(entered) && native_issue(self, on, type, record, NULL, plain);
  if (UNLIKELY(!issued)) {
    if (entered) turn_drop(plugin);
    pool_submit(&work->job);
    return;
  }
  if (type->release) type->release(record);
  lock_take(&on->slot.lock);
  /* Nothing waits for this timeline, so a plain store will do. */
  store_release(&self->submitted.reached, load_relaxed(&self->submitted.reached) + 1);
  command *next = (command *)(void *)((char *)record + size);
  if (LIKELY(!self->marker_owed && !load_relaxed(&next->type))) {
    /* Nothing has come in meanwhile, so the next record can take this one's place. */
    work->write = (char *)record;
    store_relaxed(&record->type, NULL);
    work->scheduled = false;
    lock_drop(&on->slot.lock);
  } else {
    work->read = next;
    if (!native_rest(self)) pool_submit(&work->job);
  }
  turn_drop(plugin);
}

#endif
