/* Handing operations to a native queue, and holding them back. */
#include "native/issue.h"

#include "device/side_queue.h"

/* Waits keep the markers of other streams from being reused until a marker follows them. */
enum { MOST_UNMARKED_WAITS = 64 };

void native_take_up_failures(native_queue *self) {
  stream *owner = self->stream;
  failure *causes[] = {timeline_failure(&owner->timeline), load_acquire(&owner->work.cancellation),
                       load_acquire(&self->device->lost)};
  for (size_t i = 0; i < COUNT_OF(causes); i++) {
    if (causes[i]) queue_fail(&owner->work, causes[i]);
  }
}

/* False if the operation is held back: chaos delays work on a worker, where that blocks nobody. */
bool native_note_issue(native_queue *self, worker *runner) {
  if (observers.chaos && !runner && !load_relaxed(&self->stream->exposed)) return false;
  observe_started((observed_point){self->stream->timeline.observer, load_relaxed(&self->submitted.reached) + 1}, runner,
                  true);
  return !runner || !worker_halted(runner);
}

bool native_enter(native_queue *self, job *scheduled) {
  lock_drop(&self->stream->slot.lock);
  if (!scheduled) return false;
  if (!life_is_exiting() && turn_take(self->turn, 0)) return true;
  pool_submit(scheduled);
  return false;
}

void native_leave(native_queue *self) {
  turn *taken = self->turn;
  lock_take(&self->stream->slot.lock);
  if (!native_rest(self)) pool_submit(&self->stream->work.job);
  turn_drop(taken);
}

/* A native queue gets room back only from markers, so it gets one when it is full, and after each half of its limit. */
void native_mark_if_due(native_queue *self, bool awaited) {
  stream *owner = self->stream;
  uint64_t count = stream_end(owner).count;
  bool traced = observing() && observers.trace;
  if (awaited || traced || stream_pending_work(owner) >= owner->max_pending ||
      count - load_relaxed(&self->marker_promised) >= owner->max_pending / 2)
    native_want_marker(self);
  if (traced && !life_is_exiting()) native_watch(self, count);
}

/* False if the job has joined the line. Whichever worker gets the turn starts the next job in it. */
static bool take_turn_or_line_up(native_queue *self, job *own, worker *runner) {
  serialiser *plugin = &self->device->backend->serialiser;
  bool sleeps = !turn_take(plugin->turn, 0);
  lock_take(&plugin->line_lock);
  if (sleeps && plugin->has_sleeper) {
    list_append(&plugin->line, &own->link);
    lock_drop(&plugin->line_lock);
    return false;
  }
  if (sleeps) {
    plugin->has_sleeper = true;
    lock_drop(&plugin->line_lock);
    turn_take(plugin->turn, NEVER);
    lock_take(&plugin->line_lock);
    plugin->has_sleeper = false;
  }
  list_link *next = plugin->has_sleeper ? NULL : list_pop(&plugin->line);
  lock_drop(&plugin->line_lock);
  if (next) pool_submit(CONTAINER_OF(next, job, link));
  runner->turn = plugin->turn;
  return true;
}

void native_drop_turn(worker *runner) {
  bool forked = worker_halted(runner) && !life_is_exiting();
  if (!forked) turn_drop(runner->turn);
  runner->turn = NULL;
}

/* False if this worker is done with the queue. The turn comes first, so that a cancel during the wait for it counts. */
static bool step(native_queue *self, queue *work, worker *runner) {
  (void)lease_resume(self);
  const void *word = queue_front(work);
  const command_type *type = word ? command_type_of(work->read) : NULL;
  bool calls_driver = self->open || type == &queue_close_type || (type && type->issue);
  if (self->turn && calls_driver && (!take_turn_or_line_up(self, &work->job, runner) || worker_halted(runner)))
    return false;
  if (!type) {
    lock_take(&self->stream->slot.lock);
    return !native_rest(self);
  }
  if (type == &queue_close_type) {
    queue_finish(work, NULL);
    return false;
  }
  if (word != type || (self->open && (load_relaxed(&self->burst.due) || native_turn_is_over(self)))) native_mark(self);
  return native_issue(self, self->stream, type, work->read, runner, false) && queue_pop(work, type, runner);
}

void native_run_backlog(job *scheduled, worker *runner) {
  queue *work = CONTAINER_OF(scheduled, queue, job);
  for (bool more = true; more && !worker_halted(runner); native_drop_turn(runner))
    more = step(stream_of_queue(work)->native, work, runner);
}

/* What was submitted is marked first, since others must not wait for this queue to go on. */
bool native_hold_until(native_queue *self, point at, worker *runner) {
  if (point_passed(at)) return false;
  if (!runner) return true;
  native_mark(self);
  if (point_poll(at)) return false;
  lease_rest(self);
  if (queue_await(&self->stream->work, at)) return true;
  if (lease_resume(self)) return false;
  pool_submit(&self->stream->work.job);
  return true;
}

weir_status native_run_on_host(native_queue *self, const command *held, worker *runner) {
  stream *owner = self->stream;
  const command_type *type = command_type_of(held);
  if (!runner || native_hold_until(self, (point){&owner->timeline, load_relaxed(&self->submitted.reached)}, runner))
    return WEIR_NOT_READY;
  native_drop_turn(runner);
  if (!native_admit(self, owner, type, false)) return WEIR_OK;
  lease_rest(self);
  side_queue_fall_back_on(&self->lease.keeper);
  weir_status status = queue_run(&owner->work, type, runner);
  side_queue_fall_back_on(NULL);
  if (status != WEIR_NOT_READY) (void)lease_resume(self); /* otherwise another worker may have the queue by now */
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
  /* A stream that has no queue, or is about to give it up, does not get one just to wait. */
  if (!self->open && load_acquire(&self->lease.unsure)) return false;
  marker *awaited = native_share_marker(source, at.count);
  if (!awaited) return false;
  bool waiting = (self->open || native_take_marker(self, "wait") == WEIR_OK) && marker_reserve_wait(self->open);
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

weir_status native_wait(native_queue *self, point at, bool inherit, worker *runner) {
  native_queue *source = point_passed(at) ? NULL : native_of_timeline(at.timeline);
  if (source && driver_can_wait(self, source, inherit) && !timeline_has_failed(&self->submitted)) {
    if (native_hold_until(self, (point){&source->marked, at.count}, runner)) return WEIR_NOT_READY;
    if (!timeline_has_failed(&self->submitted) && wait_in_driver(self, source, at, inherit)) return WEIR_OK;
  }
  if (native_hold_until(self, at, runner)) return WEIR_NOT_READY;
  if (inherit) stream_inherit_in_queue(&self->stream->work, point_failure(at));
  return WEIR_OK;
}
