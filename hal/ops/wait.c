/* Making a stream wait: for an event, for another stream, or for the users of a buffer. */
#include "ops/wait.h"

#include <stdlib.h>
#include <weir/buffer.h>

#include "ops/event.h"
#include "submit/submit.h"
#include "timeline/hold.h"

/* A failed stream still waits, so that its waiters are not told before the work ahead has stopped (F4). */
#define WAIT_COMMAND(record, wait, let_go)                                                           \
  {                                                                                                  \
    .name = "wait", .run = (wait), .issue = issue_wait, .release = (let_go), .size = sizeof(record), \
    .runs_always = true, .returns_soon = true                                                        \
  }

/* On either tier: has later work wait for `at`, and with `inherit` fail with it. */
HOT_INLINE weir_status wait_in(queue *work, point at, bool inherit, worker *runner) {
  stream *on = stream_of_queue(work);
  /* This tells the tier without reading `native`, whose cache line the producer keeps writing. */
  if (work->progress != &on->timeline) return native_wait(on->native, at, inherit, runner);
  if (!point_passed(at) && queue_await(work, at)) return WEIR_NOT_READY;
  if (inherit) stream_inherit_in_queue(work, point_failure(at));
  return WEIR_OK;
}

static weir_status issue_wait(native_queue *to, const command *header, worker *runner) {
  return command_type_of(header)->run(&to->stream->work, header, runner);
}

typedef struct wait_record {
  command header;
  point at;
  timeline *unpinned; /* see queue_pin */
} wait_record;

static weir_status run_wait(queue *owner, const command *header, worker *runner) {
  return wait_in(owner, ((const wait_record *)header)->at, true, runner);
}

static void release_wait(const command *header) { timeline_release(((const wait_record *)header)->unpinned); }

/* The other stream's counter is read only while this one is idle, when leaving the wait out saves waking a worker.
 * Otherwise the read would only take a cache line from the worker that writes it. The checker needs every wait. */
HOT_INLINE bool needs_no_wait(stream *self, point at) {
  if (!at.timeline) return true;
  /* Its own work comes first anyway, but may have failed before the stream was recovered (F7). */
  if (at.timeline == &self->timeline)
    return !load_relaxed(&at.timeline->past) || !point_passed(at) || !point_failure(at);
  return !self->work.scheduled && point_passed(at) && !point_failure(at) && !observing();
}

/* True if `at` may come after the count `dependency` of its timeline, and that is unfinished. A false positive is safe,
 * and saves reading a counter that a worker is writing. */
HOT_INLINE bool may_follow(point at, uint64_t dependency) {
  return dependency && (dependency >= at.count || !point_passed((point){at.timeline, dependency}));
}

/* The wait being submitted depends on all that `at` does (M6, M2). */
HOT_INLINE void inherit_dependencies(stream *self, point at) {
  if (timeline_is_hold(at.timeline)) {
    if (!point_passed(at)) submit_after_host(self);
    return;
  }
  stream *source = stream_of_timeline(at.timeline);
  bool exposed = load_relaxed(&source->exposed);
  if (exposed || may_follow(at, load_relaxed(&source->work.after_host))) submit_after_host(self);
  if (UNLIKELY(source->role == WEIR_ROLE_COMMUNICATION || may_follow(at, load_relaxed(&source->after_communication))))
    store_relaxed(&self->after_communication, stream_next_count(self));
  if (self->native && (exposed || may_follow(at, load_relaxed(&source->last_host_write))))
    store_relaxed(&self->last_host_write, stream_next_count(self));
}

typedef struct wait_details {
  point at;
  timeline *unpinned;
} wait_details;

typedef struct event_wait {
  wait_details common;
  weir_stream handle;
  weir_event event;
} event_wait;

/* The caller keeps `other` and the point alive. */
typedef struct stream_wait {
  wait_details common;
  stream *other;
  uint64_t capture_id; /* of `other`, before the point was taken */
  bool is_outdated;    /* `other` has entered or left a capture since, so the point must be taken again */
} stream_wait;

HOT_INLINE weir_status pin(stream *on, request *asked, wait_details *self) {
  asked->empty = needs_no_wait(on, self->at);
  if (asked->empty) return WEIR_OK;
  TRY(submit_reserve(on, sizeof(wait_record)));
  self->unpinned = queue_pin(&on->work, self->at.timeline);
  return WEIR_OK;
}

HOT_INLINE bool may_be_recorded(stream *on, point at) {
  return UNLIKELY(load_relaxed(&on->capture_id) || timeline_is_capture(at.timeline));
}

/* A wait that is no part of a capture after all finds the stream's `capture_id` cleared, and starts again. */
COLD static weir_status record_event_wait(stream *on, event *awaited, bool *out_recorded) {
  point at = {timeline_retain(awaited->at.timeline), awaited->at.count};
  lock_drop(&awaited->slot.lock);
  weir_status status = capture_wait(on, at, true, out_recorded);
  timeline_release(at.timeline);
  return status;
}

HOT_INLINE weir_status prepare_event_wait(stream *on, request *asked, void *details) {
  event_wait *self = details;
  event *awaited = NULL;
  bool recorded = false;
  TRY(event_lock(self->event, &awaited));
  while (may_be_recorded(on, awaited->at)) {
    TRY(record_event_wait(on, awaited, &recorded));
    if ((asked->empty = recorded)) return WEIR_OK;
    TRY(event_lock(self->event, &awaited));
  }
  self->common.at = awaited->at;
  /* Release-all counts on the streams that it has made stale not waiting for any younger stream. */
  bool live = load_relaxed(&on->slot.id) == self->handle.id;
  weir_status status = LIKELY(live) ? pin(on, asked, &self->common) : slot_error(&stream_table, self->handle.id);
  if (observing() && !awaited->at.timeline) observe_unrecorded_wait(on->timeline.observer, self->event.id, asked->site);
  lock_drop(&awaited->slot.lock);
  return status;
}

HOT_INLINE void write_wait(stream *on, const request *asked, void *details, void *record) {
  (void)asked;
  const wait_details *given = details;
  ((wait_record *)record)->at = given->at;
  ((wait_record *)record)->unpinned = given->unpinned;
  inherit_dependencies(on, given->at);
  if (observing()) note_operation(on, (observed_operation){.kind = "wait", .source = point_observed(given->at)});
}

static const operation_type event_wait_type = {WAIT_COMMAND(wait_record, run_wait, release_wait),
                                               .prepare = prepare_event_wait, .write = write_wait, .notes_itself = true,
                                               .handles_capture = true};

weir_status weir_stream_wait_event(weir_stream stream, weir_event event) {
  return API(SUBMIT(stream, &event_wait_type, (&(event_wait){.handle = stream, .event = event}), .site = CALL_SITE));
}

/* Both streams may have entered one capture since the point was taken, and the wait then needs a point in that. */
static weir_status prepare_stream_wait(stream *on, request *asked, void *details) {
  stream_wait *self = details;
  bool recorded = false;
  if (may_be_recorded(on, self->common.at)) {
    self->is_outdated = load_acquire(&self->other->capture_id) != self->capture_id;
    if (!self->is_outdated) TRY(capture_wait(on, self->common.at, false, &recorded));
  }
  return (asked->empty = recorded || self->is_outdated) ? WEIR_OK : pin(on, asked, &self->common);
}

static const operation_type stream_wait_type = {WAIT_COMMAND(wait_record, run_wait, release_wait),
                                                .prepare = prepare_stream_wait, .write = write_wait,
                                                .notes_itself = true, .handles_capture = true};

static weir_status try_wait_stream(weir_stream handle, weir_stream other_handle, stream_wait *wait) {
  stream *other = wait->other;
  point *end = &wait->common.at;
  wait->is_outdated = false;
  wait->capture_id = load_acquire(&other->capture_id);
  bool capturing = wait->capture_id; /* only the lock tells a capture that is beginning from one that is over */
  if (capturing) {
    lock_take(&other->slot.lock);
    capturing = capture_position(other, end);
    lock_drop(&other->slot.lock);
  }
  /* Its destroy may be what took it out of a capture. */
  if (UNLIKELY(!capturing && load_relaxed(&other->slot.id) != other_handle.id))
    return slot_error(&stream_table, other_handle.id);
  if (!capturing) *end = stream_capture(other, NEVER);
  weir_status status = submit(handle, &stream_wait_type, &(request){0}, wait);
  if (capturing) timeline_release(end->timeline);
  return status;
}

static weir_status wait_stream(weir_stream handle, weir_stream other_handle) {
  stream_wait wait = {0};
  weir_status status = WEIR_OK;
  TRY(stream_acquire(other_handle, &wait.other));
  do status = try_wait_stream(handle, other_handle, &wait);
  while (UNLIKELY(wait.is_outdated) && status == WEIR_OK);
  stream_release(wait.other);
  return status;
}

weir_status weir_stream_wait_stream(weir_stream stream, weir_stream other) { return API(wait_stream(stream, other)); }

/* ---- Buffers (M8) ---- */

typedef struct wait_all_record {
  command header;
  prerequisites *awaited;
} wait_all_record;

/* It may be parked and run again many times, so the stream remembers how far it has got. */
static weir_status run_wait_all(queue *owner, const command *header, worker *runner) {
  const prerequisites *awaited = ((const wait_all_record *)header)->awaited;
  size_t *done = &stream_of_queue(owner)->waits_done;
  for (; *done < awaited->count; ++*done) {
    const prerequisite *next = &awaited->items[awaited->count - 1 - *done];
    TRY(wait_in(owner, next->at, next->passes_on_failure, runner));
  }
  *done = 0;
  return WEIR_OK;
}

static void release_wait_all(const command *header) { prerequisites_free(((const wait_all_record *)header)->awaited); }

typedef struct wait_all_details {
  prerequisites *awaited;            /* NULL once the record has it */
  const observed_access *for_buffer; /* NULL in a wait to reuse memory */
} wait_all_details;

/* A wait to reuse memory depends on timing, so the checker is not told of it as an order that the program asked for. */
static void write_wait_all(stream *on, const request *asked, void *details, void *record) {
  (void)asked;
  wait_all_details *given = details;
  const prerequisites *awaited = ((wait_all_record *)record)->awaited = given->awaited;
  size_t count = given->for_buffer ? awaited->count : 0;
  given->awaited = NULL;
  for (size_t i = 0; i < count; i++) inherit_dependencies(on, awaited->items[i].at);
  for (size_t i = 0; observing() && i < MAX(count, 1); i++) {
    note_operation(on,
                   (observed_operation){.kind = given->for_buffer ? "wait" : "wait to reuse memory",
                                        .source = count ? point_observed(awaited->items[i].at) : (observed_point){0},
                                        .awaited = i + 1 >= count ? given->for_buffer : NULL,
                                        .continues = i > 0});
  }
}

/* Its callers have found the stream not capturing, so it comes before any capture that has begun since. */
static const operation_type wait_all_type = {WAIT_COMMAND(wait_all_record, run_wait_all, release_wait_all),
                                             .write = write_wait_all, .notes_itself = true, .handles_capture = true};

/* Takes over `awaited`. */
static weir_status wait_all(weir_stream handle, prerequisites *awaited, const observed_access *for_buffer) {
  for (const prerequisite *each = awaited->items; each < awaited->items + awaited->count; each++) {
    native_queue *native = native_of_timeline(each->at.timeline);
    if (native && !point_passed(each->at)) native_cover(native, each->at.count);
  }
  wait_all_details details = {awaited, for_buffer};
  weir_status status =
      awaited->count || observing() ? submit(handle, &wait_all_type, &(request){0}, &details) : WEIR_OK;
  if (details.awaited) prerequisites_free(awaited);
  return status;
}

weir_status wait_for_reuse(weir_stream handle, const point *points, size_t count) {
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
  if (stream_use(self, &buffer_table, KIND_BUFFER, buffer_handle.id, &held) == WEIR_OK)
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
  weir_status status = capture_refuse(self, "a wait for a buffer");
  if (status == WEIR_OK) status = collect(stream_handle, buffer_handle, &wait, &awaited, &bytes);
  stream_release(self);
  TRY(status);
  TRY(wait_all(stream_handle, awaited, &bytes));
  if (wait.serial) note_long_wait(stream_handle, buffer_handle, wait.serial);
  return WEIR_OK;
}

weir_status weir_stream_wait_buffer(weir_stream stream, weir_buffer buffer, weir_access access) {
  return API(wait_buffer(stream, buffer, access));
}
