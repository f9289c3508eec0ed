/* Making a stream wait: for an event, for another stream, or for the users of a buffer. */
#include "core/order.h"

#include <stdlib.h>
#include <weir/buffer.h>

#include "core/buffer.h"
#include "core/enqueue.h"
#include "core/event.h"
#include "core/observation.h"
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
HOT_INLINE bool is_in_doubt(point at, uint64_t doubt) {
  return doubt && (doubt >= at.count || !point_passed((point){at.timeline, doubt}));
}

/* For the wait being written (M6). */
HOT_INLINE void inherit_doubts(stream *self, point at) {
  if (timeline_is_hold(at.timeline)) {
    if (!point_passed(at)) enqueue_unsure(self);
    return;
  }
  stream *source = stream_of_timeline(at.timeline);
  if (is_in_doubt(at, load_relaxed(&source->work.unsure))) enqueue_unsure(self);
  if (UNLIKELY(stream_communicates(source) || is_in_doubt(at, load_relaxed(&source->after_communication)))) {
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
  inherit_doubts(self, at);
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

/* All retained. */
typedef struct point_set {
  point latest_write; /* the only one whose failure is inherited */
  size_t count;
  point others[];
} point_set;

typedef struct wait_all_command {
  command header;
  point_set *points;
} wait_all_command;

static void point_set_free(point_set *points) {
  while (points->count) timeline_release(points->others[--points->count].timeline);
  timeline_release(points->latest_write.timeline);
  free(points);
}

static weir_status run_wait_all(queue *owner, command *header, worker *runner) {
  (void)runner;
  point_set *points = ((wait_all_command *)header)->points;
  while (points->count) {
    if (queue_await(owner, points->others[points->count - 1])) return WEIR_NOT_READY;
    timeline_release(points->others[--points->count].timeline);
  }
  if (points->latest_write.timeline && queue_await(owner, points->latest_write)) return WEIR_NOT_READY;
  stream_inherit_in_queue(owner, point_failure(points->latest_write));
  point_set_free(points);
  return WEIR_OK;
}

static weir_status submit_wait_all(queue *owner, command *header, worker *runner) {
  point_set *points = ((wait_all_command *)header)->points;
  while (points->count) {
    TRY(native_wait(owner, points->others[points->count - 1], false, runner));
    timeline_release(points->others[--points->count].timeline);
  }
  TRY(native_wait(owner, points->latest_write, true, runner));
  point_set_free(points);
  return WEIR_OK;
}

static const command_type wait_all_type = WAIT_TYPE(wait_all_command, run_wait_all, submit_wait_all);

static point retained(timeline *line, uint64_t count) { return (point){timeline_retain(line), count}; }

/* With the buffer's lock. Leaves out the work of `waiting` itself, and what has passed without a failure. */
static point_set *collect_uses(resource *used, const timeline *waiting, weir_access access) {
  point_set *points = calloc(1, sizeof *points + list_length(&used->uses) * sizeof(point));
  if (!points) return NULL;
  const use *writer = load_acquire(&used->writer);
  if (!writer) points->latest_write = retained(used->failed_write.timeline, used->failed_write.count);
  LIST_EACH (link, &used->uses) {
    use *each = CONTAINER_OF(link, use, link);
    point write = {each->stream.timeline, load_relaxed(&each->last_write)};
    point last = {write.timeline, access == WEIR_READ ? write.count : load_relaxed(&each->last_use)};
    if (write.timeline == waiting || last.count == NO_WRITE) continue;
    if (each == writer && (!point_passed(write) || point_failure(write))) {
      points->latest_write = retained(write.timeline, write.count);
    }
    if (!point_passed(last)) points->others[points->count++] = retained(last.timeline, last.count);
  }
  return points;
}

static void cover(point at) {
  native_queue *native = at.timeline ? native_of_timeline(at.timeline) : NULL;
  if (native) native_cover(native, at.count);
}

/* A wait for memory to reuse depends on timing, so it is no order that the program may count on. */
static void note_waits(stream *on, const point_set *points, const observed_access *for_buffer) {
  if (!for_buffer) {
    note_operation(on, (observed_operation){.kind = "wait to reuse memory"});
    return;
  }
  for (size_t i = 0; i <= points->count; i++) {
    observed_point source = i < points->count ? point_observed(points->others[i]) : (observed_point){0};
    bool last = i + 1 >= points->count;
    note_operation(on, (observed_operation){.kind = "wait",
                                            .waits = &source,
                                            .wait_count = 1,
                                            .awaited = last ? for_buffer : NULL,
                                            .continues = i > 0});
    if (last) return;
  }
}

/* Takes over `points`. A latest write that has not passed is no later than one of the others. */
static weir_status wait_points(weir_stream handle, point_set *points, const observed_access *for_buffer) {
  stream *self = NULL;
  weir_status status = WEIR_OK;
  cover(points->latest_write);
  for (size_t i = 0; i < points->count; i++) cover(points->others[i]);
  if (points->count || points->latest_write.timeline || observing()) status = enqueue_begin(handle, &self);
  if (self && status == WEIR_OK) {
    wait_all_command *queued = queue_reserve(&self->work, sizeof *queued);
    if (queued) {
      for (size_t i = 0; for_buffer && i < points->count; i++) inherit_doubts(self, points->others[i]);
      if (observing()) note_waits(self, points, for_buffer);
      queued->points = points;
      return enqueue_commit(self, &wait_all_type, sizeof *queued);
    }
    status = enqueue_no_memory(self);
  }
  point_set_free(points);
  return status;
}

weir_status order_after_reuse(weir_stream handle, const point *points, size_t count) {
  point_set *set = calloc(1, sizeof *set + count * sizeof(point));
  for (size_t i = 0; i < count; i++) {
    if (set) set->others[set->count++] = points[i];
    if (!set) timeline_release(points[i].timeline);
  }
  return set ? wait_points(handle, set, NULL) : error_no_memory("the list of uses");
}

static weir_status wait_buffer(weir_stream stream_handle, weir_buffer buffer_handle, weir_access access) {
  stream *self = NULL;
  buffer *used = NULL;
  TRY(check_access(access));
  TRY(stream_acquire(stream_handle, &self));
  weir_status status = buffer_lock(buffer_handle, &used);
  point_set *points = status == WEIR_OK ? collect_uses(&used->resource, &self->timeline, access) : NULL;
  observed_access bytes = {0};
  if (status == WEIR_OK && observing()) bytes = access_of(used, buffer_handle.id, 0, used->size, access != WEIR_READ);
  if (status == WEIR_OK) lock_drop(&used->resource.slot.lock);
  stream_release(self);
  TRY(status);
  return points ? wait_points(stream_handle, points, &bytes) : error_no_memory("the list of uses");
}

weir_status weir_stream_wait_buffer(weir_stream stream, weir_buffer buffer, weir_access access) {
  return API(wait_buffer(stream, buffer, access));
}
