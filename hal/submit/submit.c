/* The steps of submit that are seldom taken: waiting for room (S8) or with WEIR_SYNC for the work, and recording. */
#include "submit/submit.h"

#include <inttypes.h>

#include "base/clock.h"
#include "capture/temporary.h"
#include "sched/wait.h"
#include "submit/standstill.h"
#include "timeline/hold.h"

static int32_t room_left(stream *self) {
  return (int32_t)self->max_pending - (int32_t)(stream_pending_work(self) + stream_pending_callbacks(self));
}

/* A callback that waits for an executor or a permit is on a hold of the library's own. That ends by itself, unless the
 * work that would end it is held too, or is the caller. */
static bool sleeps_on_hold(const job *callbacks, standstill *others) {
  uint64_t wait = wait_of_job(callbacks, NULL);
  timeline *ahead = hold_ahead_of_job(callbacks);
  bool held = ahead && (!hold_is_internal(ahead) || deferred_is_running(DEFERRED_STAGE));
  bool crowded = false;
  if (ahead && !held && standstill_check(others, &held, &crowded) != WEIR_OK) held = false;
  timeline_release(ahead);
  return held && wait == wait_of_job(callbacks, NULL);
}

/* Counts only commands that were pending both before and after the look at the hold, since others come and go. */
static uint64_t pending_if_held(point end, const job *callbacks, standstill *others) {
  if (!timeline_is_behind_hold(end.timeline) && !(callbacks && sleeps_on_hold(callbacks, others))) return 0;
  uint64_t reached = load_acquire(&end.timeline->reached);
  return end.count > reached ? end.count - reached : 0;
}

static bool room_depends_on_hold(stream *self, standstill *others) {
  callback_queue *callbacks = load_acquire(&self->callbacks);
  uint64_t held = pending_if_held(stream_end(self), NULL, others);
  if (callbacks) held += pending_if_held(queue_end(&callbacks->queue), &callbacks->queue.job, others);
  return held >= self->max_pending;
}

/* The next command to finish. Callbacks come first while they can run, since the work may be stuck. */
static point next_progress(stream *self) {
  callback_queue *callbacks = load_acquire(&self->callbacks);
  point end = stream_end(self);
  if (callbacks && queue_pending(&callbacks->queue) &&
      (!load_relaxed(&callbacks->queue.stall.on) || point_passed(end))) {
    end = queue_end(&callbacks->queue);
  }
  uint64_t reached = load_acquire(&end.timeline->reached);
  return (point){end.timeline, MIN(reached + 1, end.count)};
}

static weir_status full(stream *self, const char *why) {
  LOCAL_TEXT(state, MESSAGE_SIZE);
  timeline_describe_state(&self->timeline, &state);
  return error_set(WEIR_LIMIT_EXCEEDED, "the stream is full at %" PRIu64 ", and %s: %s", self->max_pending, why,
                   state.data);
}

/* Nothing announces that a stream has come to depend on a hold, so a wait is cut into slices. */
static weir_status block_until_room(stream *self, weir_stream handle) {
  (void)point_poll(stream_end(self));
  if (room_left(self) > 0) return WEIR_OK;
  if (self->flags & WEIR_STREAM_FAIL_WHEN_FULL) return full(self, "asked not to wait");
  if (worker_of_thread() && !deferred_is_running(DEFERRED_STAGE))
    return full(self, "a host function or callback may not wait for room");
  wait_scope scope = {.timeout = WEIR_FOREVER};
  standstill others = {.grace = SECOND};
  weir_status status = WEIR_OK;
  for (uint64_t slice = wait_next_slice(0); room_left(self) <= 0 && load_relaxed(&self->slot.id) == handle.id;
       slice = wait_next_slice(slice)) {
    status =
        room_depends_on_hold(self, &others) ? WEIR_LIMIT_EXCEEDED : wait_at_most(&scope, next_progress(self), slice);
    if (status == WEIR_LIMIT_EXCEEDED || status == WEIR_CANCELLED || status == WEIR_INTERRUPTED) break;
    status = WEIR_OK;
  }
  standstill_end(&others);
  wait_end(&scope);
  if (status == WEIR_LIMIT_EXCEEDED) return full(self, "room depends on a hold that is not signalled");
  return status == WEIR_OK ? WEIR_OK : wait_error(status, &self->timeline);
}

weir_status submit_await_room(stream *self, weir_stream handle) {
  while ((self->room = room_left(self)) <= 0) {
    if (self->native) native_want_marker(self->native);
    timeline_retain(&self->timeline);
    stream_unlock_and_mark(self);
    weir_status status = block_until_room(self, handle);
    stream_release(self);
    TRY(status);
    TRY(stream_lock(handle, &self));
  }
  /* A native queue looks at its markers whenever its room runs out. */
  if (self->native) self->room = MIN(self->room, (int32_t)MAX(self->max_pending / 2, 1));
  /* With no room to spare, each operation comes by here, and takes every step of submit. */
  bool is_plain = !stream_is_capturing(self) && !self->synchronous && !observing() && !load_relaxed(&self->exposed) &&
                  !(self->native && self->native->turn);
  if (!is_plain) self->room = 0;
  if (self->native) native_count_foreign_work(self->native);
  return WEIR_OK;
}

/* Release-all counts on the streams that it has made stale not waiting for any younger stream. */
weir_status submit_join(stream *on, const succession_use *joined, size_t count, successor **out_places) {
  point at = {&on->timeline, stream_next_count(on)};
  bool follows_another = false;
  if (!successors_create(count, out_places)) return error_no_memory("its place in the order");
  successions_lock();
  bool live = load_relaxed(&on->slot.id);
  for (successor *place = *out_places; live && place; place = place->next_of_launch)
    follows_another |= succession_join(joined++->members, place, at);
  successions_unlock();
  /* Another stream may be waiting for anything (M6). */
  if (follows_another) submit_after_host(on);
  if (follows_another) store_relaxed(&on->after_communication, at.count);
  if (!live) successors_release(*out_places);
  return live ? WEIR_OK : slot_error(&stream_table, on->id);
}

/* What is behind a hold cannot be waited for, since this thread may be the one to signal it. */
static weir_status await_unless_held(stream *self, point queued) {
  wait_scope scope = {.timeout = WEIR_FOREVER};
  for (uint64_t slice = wait_next_slice(0); wait_at_most(&scope, queued, slice) == WEIR_NOT_READY;
       slice = wait_next_slice(slice)) {
    if (timeline_is_behind_hold(queued.timeline)) break;
  }
  wait_end(&scope);
  if (scope.interrupted) return wait_error(WEIR_INTERRUPTED, queued.timeline);
  failure *cause = point_passed(queued) ? point_failure(queued) : NULL;
  return cause ? stream_error(self, failure_report(cause)) : WEIR_OK;
}

weir_status submit_and_wait(stream *on, const command_type *type, size_t size, bool awaited) {
  /* Host code may not wait, and a callback's stream may be waiting for the thread that queued it. */
  bool waits = !worker_of_thread();
  point queued = {timeline_retain(&on->timeline), stream_next_count(on)};
  submit_to_sink(on, type, size, awaited || waits, false, false);
  waits = waits && (point_poll(queued) || !timeline_is_behind_hold(queued.timeline));
  weir_status status = waits ? await_unless_held(on, queued) : WEIR_OK;
  stream_release(on);
  return status;
}

/* A long run of small transfers is quicker with a worker beside the caller, so the caller runs only the first few
 * after each sync. */
void submit_wake(stream *on) {
  enum { MOST_RUNS_BY_CALLER = 8 };
  uint8_t runs = load_relaxed(&on->runs_by_caller);
  if (runs < MOST_RUNS_BY_CALLER && (on->device->driver->flags & WEIR_PLUGIN_QUICK_TRANSFERS) &&
      !device_turn(on->device)) {
    store_relaxed(&on->runs_by_caller, runs + 1);
    queue_run_first_here(&on->work);
  } else {
    pool_submit(&on->work.job);
  }
}

/* The steps of submit for a stream that is capturing, with the lock of its capture too. */
static weir_status record(stream *on, capture *into, const operation_type *type, request *asked, void *details) {
  void *written = NULL;
  if (!type->recordable) {
    LOCAL_TEXT(what, 64);
    text_add(&what, "a %s", type->command.name);
    return capture_refusal(on, what.data);
  }
  if (type->command.size) asked->size = type->command.size;
  if (type->guarded && observing()) asked->size += guard_room(asked->argument_count);
  TRY(submit_resolve(on, asked));
  if (type->prepare) TRY(type->prepare(on, asked, details));
  if (asked->empty && !type->recordable->even_if_empty) return WEIR_OK;
  TRY(capture_add(into, on, type, asked, &written));
  if (!type->command.size) ((sized_command *)written)->size = asked->size;
  type->write(on, asked, details, written);
  store_relaxed(&((command *)written)->type, asked->empty ? &empty_command : &type->command);
  return WEIR_OK;
}

weir_status submit_locked(stream *on, weir_stream handle, const operation_type *type, request *asked, void *details) {
  if (on->room <= 0 && !asked->empty && !stream_is_capturing(on)) TRY(submit_await_room(on, handle));
  capture *into = UNLIKELY(load_relaxed(&on->capture_id)) && !type->handles_capture ? capture_lock_of(on) : NULL;
  if (into) return stream_unlock(on, capture_unlock(into, record(on, into, type, asked, details)));
  return submit_steps(on, type, asked, details, false);
}

weir_status submit(weir_stream handle, const operation_type *type, request *asked, void *details) {
  stream *on = NULL;
  TRY(stream_lock(handle, &on));
  return submit_locked(on, handle, type, asked, details);
}
