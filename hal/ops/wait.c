/* Making a stream wait: for an event, for another stream, or for the users of a buffer. */
#include "ops/wait.h"

#include <stdlib.h>
#include <weir/buffer.h>

#include "resource/buffer.h"
#include "stream/event.h"
#include "submit/observation.h"
#include "submit/submit.h"
#include "timeline/hold.h"

/* A failed stream still waits, so that its waiters are not told before the work ahead has stopped (F4). */
#define WAIT_TYPE(command, on_host, in_driver)                                                             \
  {                                                                                                        \
    .name = "wait", .run = (on_host), .submit = (in_driver), .size = sizeof(command), .runs_always = true, \
    .returns_soon = true                                                                                   \
  }

typedef struct wait_command {
  command header;
  point at;
  timeline *unpinned;
} wait_command;

static weir_status run_wait(queue *owner, command *header, worker *runner) {
  (void)runner;
  wait_command *self = (wait_command *)header;
  if (!point_passed(self->at) && queue_await(owner, self->at)) return WEIR_NOT_READY;
  stream_inherit_in_queue(owner, point_failure(self->at));
  timeline_release(self->unpinned);
  return WEIR_OK;
}

static weir_status submit_wait(queue *owner, command *header, worker *runner) {
  wait_command *self = (wait_command *)header;
  TRY(native_wait(owner, self->at, true, runner));
  timeline_release(self->unpinned);
  return WEIR_OK;
}

static const command_type wait_type = WAIT_TYPE(wait_command, run_wait, submit_wait);

/* The worker owns the counter's cache line while it streams, so it is read only where that may save waking one. */
HOT_INLINE bool needs_no_wait(stream *self, point at) {
  if (!at.timeline || at.timeline == &self->timeline) return true;
  return !self->work.scheduled && point_passed(at) && !point_failure(at) && !observing();
}

/* It errs towards yes, and so spares a stream of host functions a look at the counter that its worker is writing. */
HOT_INLINE bool may_wait_for_host(point at, uint64_t doubt) {
  return doubt && (doubt >= at.count || !point_passed((point){at.timeline, doubt}));
}

/* For the wait being written (M6). */
HOT_INLINE void inherit_dependencies(stream *self, point at) {
  if (timeline_is_hold(at.timeline)) {
    if (!point_passed(at)) enqueue_unsure(self);
    return;
  }
  stream *source = stream_of_timeline(at.timeline);
  if (stream_is_exposed(source) || may_wait_for_host(at, load_relaxed(&source->work.after_host))) enqueue_unsure(self);
  if (UNLIKELY(source->role == WEIR_ROLE_COMMUNICATION ||
               may_wait_for_host(at, load_relaxed(&source->after_communication)))) {
    store_relaxed(&self->after_communication, enqueue_count(self));
  }
}

/* With the stream's lock and room, while `at` is kept alive. NULL if there is nothing to queue, or on failure. */
HOT_INLINE wait_command *write_wait(stream *self, point at, weir_status *out_status) {
  if (needs_no_wait(self, at)) return NULL;
  wait_command *queued = queue_reserve(&self->work, sizeof *queued);
  if (UNLIKELY(!queued)) {
    *out_status = error_no_memory("the queue");
    return NULL;
  }
  inherit_dependencies(self, at);
  if (observing())
    note_operation(
        self, (observed_operation){.kind = "wait", .waits = (observed_point[]){point_observed(at)}, .wait_count = 1});
  queued->at = at;
  queued->unpinned = queue_pin(&self->work, at.timeline);
  return queued;
}

static weir_status wait_event(weir_stream stream_handle, weir_event event_handle, const void *site) {
  stream *self = NULL;
  event *awaited = NULL;
  TRY(enqueue_begin(stream_handle, &self));
  weir_status status = event_lock(event_handle, &awaited);
  if (UNLIKELY(status != WEIR_OK)) return stream_unlock(self, status);
  /* Release-all counts on the streams that it claimed not waiting for any younger stream. */
  if (UNLIKELY(load_relaxed(&self->slot.id) != stream_handle.id)) status = slot_error(&stream_table, stream_handle.id);
  wait_command *queued = status == WEIR_OK ? write_wait(self, awaited->at, &status) : NULL;
  if (observing() && !awaited->at.timeline) observe_unrecorded_wait(self->timeline.observer, event_handle.id, site);
  lock_drop(&awaited->slot.lock);
  return queued ? enqueue_commit(self, &wait_type, sizeof *queued) : stream_unlock(self, status);
}

weir_status weir_stream_wait_event(weir_stream stream, weir_event event) {
  return API(wait_event(stream, event, CALL_SITE));
}

static weir_status wait_point(weir_stream handle, point at) {
  stream *self = NULL;
  weir_status status = WEIR_OK;
  TRY(enqueue_begin(handle, &self));
  wait_command *queued = write_wait(self, at, &status);
  return queued ? enqueue_commit(self, &wait_type, sizeof *queued) : stream_unlock(self, status);
}

static weir_status wait_stream(weir_stream handle, weir_stream other_handle) {
  stream *other = NULL;
  TRY(stream_acquire(other_handle, &other));
  weir_status status = wait_point(handle, stream_capture(other));
  stream_release(other);
  return status;
}

weir_status weir_stream_wait_stream(weir_stream stream, weir_stream other) { return API(wait_stream(stream, other)); }

/* ---- Buffers (M8) ---- */

typedef struct wait_all_command {
  command header;
  prerequisites *awaited;
} wait_all_command;

static weir_status run_wait_all(queue *owner, command *header, worker *runner) {
  (void)runner;
  prerequisites *left = ((wait_all_command *)header)->awaited;
  for (; left->count; timeline_release(left->items[--left->count].at.timeline)) {
    const prerequisite *next = &left->items[left->count - 1];
    if (queue_await(owner, next->at)) return WEIR_NOT_READY;
    if (next->passes_on_failure) stream_inherit_in_queue(owner, point_failure(next->at));
  }
  prerequisites_free(left);
  return WEIR_OK;
}

static weir_status submit_wait_all(queue *owner, command *header, worker *runner) {
  prerequisites *left = ((wait_all_command *)header)->awaited;
  for (; left->count; timeline_release(left->items[--left->count].at.timeline)) {
    const prerequisite *next = &left->items[left->count - 1];
    TRY(native_wait(owner, next->at, next->passes_on_failure, runner));
  }
  prerequisites_free(left);
  return WEIR_OK;
}

static const command_type wait_all_type = WAIT_TYPE(wait_all_command, run_wait_all, submit_wait_all);

static void cover(point at) {
  native_queue *native = native_of_timeline(at.timeline);
  if (native && !point_passed(at)) native_cover(native, at.count);
}

/* A wait for memory to reuse depends on timing, so it is no order that the program may count on. */
static void note_waits(stream *on, const prerequisites *awaited, const observed_access *for_buffer) {
  if (!for_buffer) {
    note_operation(on, (observed_operation){.kind = "wait to reuse memory"});
    return;
  }
  for (size_t i = 0; i <= awaited->count; i++) {
    observed_point source = i < awaited->count ? point_observed(awaited->items[i].at) : (observed_point){0};
    bool last = i + 1 >= awaited->count;
    note_operation(on, (observed_operation){.kind = "wait",
                                            .waits = &source,
                                            .wait_count = 1,
                                            .awaited = last ? for_buffer : NULL,
                                            .continues = i > 0});
    if (last) return;
  }
}

/* Takes over `awaited`. */
static weir_status wait_all(weir_stream handle, prerequisites *awaited, const observed_access *for_buffer) {
  stream *self = NULL;
  weir_status status = WEIR_OK;
  for (size_t i = 0; i < awaited->count; i++) cover(awaited->items[i].at);
  if (awaited->count || observing()) status = enqueue_begin(handle, &self);
  if (self && status == WEIR_OK) {
    wait_all_command *queued = queue_reserve(&self->work, sizeof *queued);
    if (queued) {
      for (size_t i = 0; for_buffer && i < awaited->count; i++) inherit_dependencies(self, awaited->items[i].at);
      if (observing()) note_waits(self, awaited, for_buffer);
      queued->awaited = awaited;
      return enqueue_commit(self, &wait_all_type, sizeof *queued);
    }
    status = enqueue_no_memory(self);
  }
  prerequisites_free(awaited);
  return status;
}

weir_status order_after_reuse(weir_stream handle, const point *points, size_t count) {
  prerequisites *awaited = calloc(1, sizeof *awaited + count * sizeof(prerequisite));
  for (size_t i = 0; i < count; i++) {
    if (awaited) awaited->items[awaited->count++].at = points[i];
    if (!awaited) timeline_release(points[i].timeline);
  }
  return awaited ? wait_all(handle, awaited, NULL) : error_no_memory("the list of uses");
}

/* It only saves time, so nothing is lost if it fails. */
static void note_long_wait(weir_stream stream_handle, weir_buffer buffer_handle, uint64_t serial) {
  stream *self = NULL;
  use *held = NULL;
  if (stream_lock(stream_handle, &self) != WEIR_OK) return;
  if (use_get(stream_as_user(self), &buffer_table, buffer_handle.id, &held) == WEIR_OK)
    history_note_long_wait(held, stream_end(self).count, serial);
  lock_drop(&self->slot.lock);
}

static uint64_t latest_long_wait(weir_stream stream_handle, weir_buffer buffer_handle) {
  stream *self = NULL;
  if (stream_lock(stream_handle, &self) != WEIR_OK) return 0;
  const use *held = use_find(&self->uses, buffer_handle.id);
  uint64_t serial = held ? held->latest_wait : 0;
  lock_drop(&self->slot.lock);
  return serial;
}

static weir_status collect(weir_stream stream_handle, weir_buffer buffer_handle, buffer_wait *wait,
                           prerequisites **out_awaited, observed_access *out_bytes) {
  buffer *used = NULL;
  TRY(buffer_lock(buffer_handle, &used));
  if (UNLIKELY(used->resource.history.long_waits)) {
    lock_drop(&used->resource.slot.lock);
    wait->latest_wait = latest_long_wait(stream_handle, buffer_handle);
    TRY(buffer_lock(buffer_handle, &used));
  }
  wait->size = used->size;
  *out_awaited = history_collect(&used->resource.history, wait);
  if (observing()) *out_bytes = access_of(used, buffer_handle.id, 0, used->size, wait->access != WEIR_READ);
  lock_drop(&used->resource.slot.lock);
  return *out_awaited ? WEIR_OK : error_no_memory("the list of uses");
}

static weir_status wait_buffer(weir_stream stream_handle, weir_buffer buffer_handle, weir_access access) {
  stream *self = NULL;
  prerequisites *awaited = NULL;
  observed_access bytes = {0};
  TRY(check_access(access));
  TRY(stream_acquire(stream_handle, &self));
  buffer_wait wait = {.waiting = &self->timeline, .access = access};
  weir_status status = collect(stream_handle, buffer_handle, &wait, &awaited, &bytes);
  stream_release(self);
  TRY(status);
  TRY(wait_all(stream_handle, awaited, &bytes));
  if (wait.serial) note_long_wait(stream_handle, buffer_handle, wait.serial);
  return WEIR_OK;
}

weir_status weir_stream_wait_buffer(weir_stream stream, weir_buffer buffer, weir_access access) {
  return API(wait_buffer(stream, buffer, access));
}
