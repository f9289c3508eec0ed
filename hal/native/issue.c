/* Handing commands to a native queue, and holding them back. */
#include "device/driver.h"
#include "native/native.h"

/* Set in the first word of a command: the count before it is to be marked. */
#define MARK_FIRST ((uintptr_t)1)

/* Waits keep the markers of other streams from being reused until a marker follows them. */
enum { MOST_UNMARKED_WAITS = 64 };

static void fail_with(queue *work, failure *cause) {
  if (UNLIKELY(cause)) queue_fail(work, cause);
}

/* False if the command is to be skipped. */
HOT_INLINE bool admit(native_queue *self, const command_type *type) {
  queue *work = &self->stream->work;
  timeline *completion = &self->stream->timeline;
  if (UNLIKELY(timeline_has_failed(completion))) queue_fail(work, completion->failure);
  fail_with(work, load_acquire(&work->cancellation));
  fail_with(work, load_acquire(&self->device->lost));
  return LIKELY(!timeline_has_failed(&self->submitted)) || type->runs_always;
}

/* False if the command is held back: chaos delays work in the backlog, where that blocks nobody. */
COLD static bool note_submission(native_queue *self, worker *runner) {
  if (observers.chaos && !runner && !load_relaxed(&self->exposed)) return false;
  observe_started((observed_point){self->stream->timeline.observer, load_relaxed(&self->submitted.reached) + 1}, runner,
                  true);
  return !runner || !worker_halted(runner);
}

/* False if the command is held back. */
HOT_INLINE bool pass_on(native_queue *self, const command_type *type, command *next, worker *runner) {
  queue *work = &self->stream->work;
  if (LIKELY(admit(self, type))) {
    if (observing() && !note_submission(self, runner)) return false;
    weir_status status = type->submit ? type->submit(work, next, runner) : native_run_on_host(work, type, next, runner);
    if (status == WEIR_NOT_READY || (runner && worker_halted(runner))) return false;
    if (UNLIKELY(status != WEIR_OK)) queue_fail_operation(work, type->name, status);
  }
  /* The program may have submitted work of its own meanwhile, which only a marker can follow. */
  if (UNLIKELY(load_relaxed(&self->exposed)) && native_begin_work(self, type->name) != WEIR_OK) {
    queue_fail_operation(work, type->name, WEIR_OUT_OF_MEMORY);
  }
  return true;
}

HOT_INLINE bool pass_through(native_queue *self, const command_type *type) {
  queue *work = &self->stream->work;
  if (UNLIKELY(queue_pending(work) || life_is_exiting())) return false;
  if (UNLIKELY(self->marker_owed)) native_promise_marker(self);
  if (UNLIKELY(!pass_on(self, type, (command *)(void *)work->write, NULL))) return false;
  native_count_submitted(self, work);
  return true;
}

weir_status native_commit(native_queue *self, const command_type *type, size_t size, bool observed) {
  stream *owner = self->stream;
  job *woken = NULL;
  owner->room--;
  if (UNLIKELY(!pass_through(self, type))) {
    woken = queue_commit(&owner->work, (const char *)type + (self->marker_owed ? MARK_FIRST : 0), size);
    self->marker_owed = false;
  }
  /* A stream that is full gets room back only from a marker. */
  bool full = UNLIKELY(owner->room <= 0) && stream_pending_work(owner) >= owner->max_pending;
  if (observed || full) native_promise_marker(self);
  if (observing() && observers.trace) native_watch_each(self);
  lock_drop(&owner->slot.lock);
  if (UNLIKELY(woken)) pool_submit(woken);
  return WEIR_OK;
}

/* False if there is more to do. */
static bool rest(native_queue *self) {
  queue *work = &self->stream->work;
  lock_take(queue_lock(work));
  if (self->marker_owed) native_promise_marker(self);
  return queue_go_idle(work);
}

void native_run_backlog(job *scheduled, worker *runner) {
  queue *work = CONTAINER_OF(scheduled, queue, job);
  native_queue *self = native_of_queue(work);
  while (!worker_halted(runner)) {
    const char *word = queue_front(work);
    uintptr_t mark_first = (uintptr_t)word & MARK_FIRST;
    const command_type *type = word ? (const void *)(word - mark_first) : NULL;
    if (!type) {
      if (rest(self)) return;
    } else if (type == &queue_close_type) {
      queue_finish(work, NULL);
      return;
    } else {
      if (mark_first) native_mark(self);
      if (!pass_on(self, type, work->read, runner) || !queue_pop(work, type, runner)) return;
    }
  }
}

/* As queue_await, but true as well if that takes a worker. What was submitted must not wait for the queue to go on. */
static bool hold_until(native_queue *self, point at, worker *runner) {
  if (point_passed(at)) return false;
  if (!runner) return true;
  native_mark(self);
  return !point_poll(at) && queue_await(&self->stream->work, at);
}

weir_status native_run_on_host(queue *owner, const command_type *type, command *held, worker *runner) {
  native_queue *self = native_of_queue(owner);
  if (!runner) return WEIR_NOT_READY;
  if (hold_until(self, (point){&self->stream->timeline, load_relaxed(&self->submitted.reached)}, runner)) {
    return WEIR_NOT_READY;
  }
  if (!admit(self, type)) return WEIR_OK;
  store_relaxed(&owner->running, type);
  error_forget(runner->error);
  weir_status status = type->run(owner, held, runner);
  if (!worker_halted(runner)) store_relaxed(&owner->running, NULL);
  return status;
}

/* ---- Waits ---- */

static bool driver_can_wait(const native_queue *self, const native_queue *source, bool inherit) {
  if (!inherit && (self->device->driver->flags & WEIR_PLUGIN_WAITS_SHARE_FAILURES)) return false;
  if (source->stream->backend != self->stream->backend) return false;
  return source->device == self->device ||
         ((self->device->driver->flags & WEIR_PLUGIN_PEER_WAIT) && !load_relaxed(&source->device->lost));
}

/* UNSUPPORTED, which is no failure and has no message, if the plugin leaves the wait to the host. */
static weir_status add_wait(native_queue *self, native_queue *source, marker *awaited) {
  device *owner = self->device;
  if (UNLIKELY(load_relaxed(&owner->lost))) return failure_report(load_acquire(&owner->lost));
  weir_status status =
      DRIVER_UNCHECKED(owner, queue_wait, self->handle, &source->device->port.plugin, marker_handle(awaited));
  return status == WEIR_UNSUPPORTED ? status : driver_check(owner, "queue_wait", status);
}

/* False if the host must do the waiting. */
static bool wait_in_driver(native_queue *self, native_queue *source, point at, bool inherit) {
  queue *work = &self->stream->work;
  if (self->open && self->open->wait_count >= MOST_UNMARKED_WAITS) native_mark(self);
  marker *awaited = native_share_marker(source, at.count);
  if (!awaited) return false;
  bool waiting = native_begin_work(self, "wait") == WEIR_OK && marker_reserve_wait(self->open);
  if (waiting) {
    weir_status status = add_wait(self, source, awaited);
    if (status != WEIR_OK && status != WEIR_UNSUPPORTED) queue_fail_operation(work, "wait", status);
    waiting = status == WEIR_OK;
  }
  if (!waiting) {
    marker_release(awaited);
    return false;
  }
  self->open->waits[self->open->wait_count++] =
      (marker_wait){load_relaxed(&self->submitted.reached) + 1, at, awaited, inherit};
  /* What is known to have failed keeps later work from the driver. Other failures are merged on completion. */
  if (inherit) stream_inherit_in_queue(work, point_failure((point){&source->submitted, at.count}));
  return true;
}

weir_status native_wait(queue *owner, point at, bool inherit, worker *runner) {
  native_queue *self = native_of_queue(owner);
  native_queue *source = point_passed(at) ? NULL : native_of_timeline(at.timeline);
  if (source && driver_can_wait(self, source, inherit) && !timeline_has_failed(&self->submitted)) {
    if (hold_until(self, (point){&source->marked, at.count}, runner)) return WEIR_NOT_READY;
    if (!timeline_has_failed(&self->submitted) && wait_in_driver(self, source, at, inherit)) return WEIR_OK;
  }
  if (hold_until(self, at, runner)) return WEIR_NOT_READY;
  if (inherit) stream_inherit_in_queue(owner, point_failure(at));
  return WEIR_OK;
}
