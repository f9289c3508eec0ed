#include "stream/event.h"

#include <inttypes.h>
#include <weir/event.h>

#include "base/sized.h"
#include "ops/timestamp.h"
#include "sched/wait.h"
#include "submit/observation.h"
#include "submit/submit.h"
#include "timeline/hold.h"

slot_table event_table = SLOT_TABLE(event, KIND_EVENT, WEIR_MAX_EVENTS);

typedef struct contents {
  point at;
  timestamp *timestamp;
} contents;

/* Called with the event's lock, which it drops. */
static contents replace(event *self, contents fresh) {
  contents old = {self->at, self->timestamp};
  self->at = fresh.at;
  self->timestamp = fresh.timestamp;
  lock_drop(&self->slot.lock);
  return old;
}

/* With no lock. */
HOT_INLINE void discard(contents old, const char *why, bool knowingly) {
  if (UNLIKELY(timeline_is_hold(old.at.timeline))) hold_cancel(old.at.timeline, why, knowingly);
  timeline_release(old.at.timeline);
  if (UNLIKELY(old.timestamp)) timestamp_release(old.timestamp);
}

static weir_status create(uint64_t flags, weir_event *out_event) {
  slot *taken = NULL;
  if (!out_event) return error_null("out_event");
  out_event->id = 0;
  if (UNLIKELY(flags)) TRY(check_flags(flags, WEIR_EVENT_TIMING));
  TRY(slot_take(&event_table, &taken));
  store_relaxed(&((event *)(void *)taken)->flags, flags);
  out_event->id = slot_publish(&event_table, taken);
  return WEIR_OK;
}

weir_status weir_event_create(uint64_t flags, weir_event *out_event) { return API(create(flags, out_event)); }

HOT_INLINE weir_status destroy(uint64_t id, const char *why, bool knowingly) {
  event *self = (event *)(void *)slot_lock(&event_table, id);
  if (!self) return slot_error_in_release(&event_table, id);
  store_relaxed(&self->slot.id, 0);
  timeline *earlier = self->earlier;
  self->earlier = NULL;
  discard(replace(self, (contents){0}), why, knowingly);
  timeline_release(earlier);
  slot_give_back(&event_table, &self->slot);
  return WEIR_OK;
}

weir_status weir_event_destroy(weir_event event) { return API(destroy(event.id, "the event was destroyed", false)); }

void events_destroy_all(void) {
  SLOT_EACH (index, &event_table) (void)destroy(load_acquire(&slot_at(&event_table, index)->id), "of a shutdown", true);
}

#define RECORDED_AGAIN "the event was recorded"

static weir_status record_timed(weir_event event_handle, weir_stream stream_handle) {
  stream *on = NULL;
  event *self = NULL;
  timestamp *made = NULL;
  TRY(enqueue_begin(stream_handle, &on));
  if (!timestamp_reserve(on, &made)) return enqueue_no_memory(on);
  weir_status status = event_lock(event_handle, &self);
  if (status != WEIR_OK) {
    timestamp_abandon(made);
    return stream_unlock(on, status);
  }
  contents old = replace(self, (contents){{timeline_retain(&on->timeline), enqueue_count(on)}, made});
  status = timestamp_commit(on);
  discard(old, RECORDED_AGAIN, false);
  return status;
}

/* With the event's lock. The event's own reference keeps the stream in its slot, so a look at the handle is enough. */
HOT_INLINE bool record_on_known_stream(event *self, weir_stream handle) {
  stream *on = (stream *)(void *)slot_peek(&stream_table, handle.id);
  if (UNLIKELY(!on)) return false;
  bool again = self->at.timeline == &on->timeline;
  if ((!again && (self->earlier != &on->timeline || timeline_is_hold(self->at.timeline))) || on->native) return false;
  if (!again) self->earlier = self->at.timeline;
  self->at = stream_end(on);
  return true;
}

/* With the event's lock. An event that was never recorded has nothing to let go of. */
HOT_INLINE bool record_for_the_first_time(event *self, weir_stream handle) {
  stream *on = NULL;
  if (self->at.timeline || self->earlier || stream_acquire(handle, &on) != WEIR_OK) return false;
  bool recorded = !on->native;
  if (recorded) self->at = stream_end(on);
  if (!recorded) stream_release(on);
  return recorded;
}

/* Called with the event's lock, which it drops. Takes over the reference to `end`. */
static contents move_to(event *self, point end) {
  if (!timeline_is_hold(self->at.timeline) && self->at.timeline != end.timeline) {
    timeline *latest = self->at.timeline;
    self->at.timeline = self->earlier;
    self->earlier = latest;
  }
  return replace(self, (contents){end, NULL});
}

static weir_status record_on_new_stream(weir_event event_handle, weir_stream stream_handle) {
  stream *on = NULL;
  event *self = NULL;
  TRY(stream_acquire(stream_handle, &on));
  point end = stream_capture(on);
  weir_status status = event_lock(event_handle, &self);
  discard(status == WEIR_OK ? move_to(self, end) : (contents){end, NULL}, RECORDED_AGAIN, false);
  return status;
}

/* The marker takes the stream's lock anyway, which then stands in for a reference. */
static weir_status record_with_marker(weir_event event_handle, weir_stream stream_handle) {
  stream *on = NULL;
  event *self = NULL;
  contents old = {0};
  TRY(stream_lock(stream_handle, &on));
  point end = stream_capture_locked(on);
  weir_status status = event_lock(event_handle, &self);
  if (status == WEIR_OK && self->at.timeline == end.timeline) {
    self->at.count = end.count;
    lock_drop(&self->slot.lock);
  } else if (status == WEIR_OK) {
    old = move_to(self, (point){timeline_retain(end.timeline), end.count});
  }
  lock_drop(&on->slot.lock);
  discard(old, RECORDED_AGAIN, false);
  return status;
}

static weir_status record(weir_event event_handle, weir_stream stream_handle) {
  event *self = (event *)(void *)slot_peek(&event_table, event_handle.id);
  const stream *on = (stream *)(void *)slot_peek(&stream_table, stream_handle.id);
  if (UNLIKELY(!self)) return slot_error(&event_table, event_handle.id);
  if (UNLIKELY(load_relaxed(&self->flags) & WEIR_EVENT_TIMING)) return record_timed(event_handle, stream_handle);
  if (on && load_relaxed(&on->has_native)) return record_with_marker(event_handle, stream_handle);
  TRY(event_lock(event_handle, &self));
  bool recorded = record_on_known_stream(self, stream_handle) || record_for_the_first_time(self, stream_handle);
  lock_drop(&self->slot.lock);
  return LIKELY(recorded) ? WEIR_OK : record_on_new_stream(event_handle, stream_handle);
}

weir_status weir_event_record(weir_event event, weir_stream stream) { return API(record(event, stream)); }

static weir_status begin_hold(weir_event handle, bool internal) {
  event *self = NULL;
  point held;
  TRY(observe_start());
  TRY(event_lock(handle, &self));
  weir_status status = hold_create(handle.id, internal, &held);
  if (status != WEIR_OK) {
    lock_drop(&self->slot.lock);
    return status;
  }
  discard(replace(self, (contents){held, NULL}), "the event was held again", false);
  return WEIR_OK;
}

weir_status weir_event_hold(weir_event event) { return API(begin_hold(event, false)); }

weir_status event_hold_internally(weir_event handle) { return begin_hold(handle, true); }

weir_status event_capture(weir_event handle, point *out_point) {
  event *self = NULL;
  TRY(event_lock(handle, &self));
  *out_point = (point){timeline_retain(self->at.timeline), self->at.count};
  lock_drop(&self->slot.lock);
  return WEIR_OK;
}

static failure *signalled_failure(weir_event handle, weir_status status) {
  if (status == WEIR_OK) return NULL;
  bool explained = error_of_thread()->status == status;
  return failure_format(status == WEIR_NOT_READY ? WEIR_FAILED : status, false,
                        "event 0x%" PRIx64 " was signalled with %s%s%s", handle.id, weir_status_name(status),
                        explained ? ": " : "", explained ? weir_last_error() : "");
}

static _Thread_local bool signalled_here;

bool event_take_signalled_here(void) {
  bool signalled = signalled_here;
  signalled_here = false;
  return signalled;
}

static weir_status end_hold(weir_event handle, weir_status given) {
  point at;
  TRY(event_capture(handle, &at));
  failure *cause = signalled_failure(handle, given);
  if (observing() && timeline_is_hold(at.timeline) && !point_passed(at)) {
    observe_queued(&(observed_operation){.at = point_observed(at), .origin = note_origin()});
  }
  weir_status status = timeline_is_hold(at.timeline)
                           ? hold_signal(at.timeline, cause)
                           : error_set(WEIR_INVALID_ARGUMENT, "event 0x%" PRIx64 " is not held", handle.id);
  if (status == WEIR_OK && !hold_is_internal(at.timeline)) signalled_here = true;
  failure_release(cause);
  timeline_release(at.timeline);
  return status;
}

weir_status weir_event_signal(weir_event event, weir_status status) { return API(end_hold(event, status)); }

/* Takes over the reference to `at`. */
static weir_status outcome(weir_event handle, point at, uint64_t timeout) {
  weir_status status = wait_once(at, timeout);
  if (status == WEIR_OK) point_seen(at);
  if (status == WEIR_OK) status = failure_report(point_failure(at));
  timeline_release(at.timeline);
  return status == WEIR_OK ? WEIR_OK : error_prefix(status, "event 0x%" PRIx64, handle.id);
}

static weir_status sync_event(weir_event handle, uint64_t timeout) {
  point at;
  TRY(event_capture(handle, &at));
  return outcome(handle, at, timeout);
}

weir_status weir_event_sync(weir_event event, uint64_t timeout_ns) { return API(sync_event(event, timeout_ns)); }

weir_status weir_event_query(weir_event event) { return API(sync_event(event, 0)); }

static weir_status capture_timed(weir_event handle, contents *out_contents) {
  event *self = (event *)(void *)slot_lock(&event_table, handle.id);
  if (!self) return slot_error(&event_table, handle.id);
  bool timing = load_relaxed(&self->flags) & WEIR_EVENT_TIMING;
  if (self->timestamp) {
    *out_contents = (contents){{timeline_retain(self->at.timeline), self->at.count}, self->timestamp};
    ref_take(&self->timestamp->refs);
  }
  lock_drop(&self->slot.lock);
  if (out_contents->timestamp) return WEIR_OK;
  return error_set(WEIR_INVALID_ARGUMENT, "event 0x%" PRIx64 " %s", handle.id,
                   timing ? "is not recorded on a stream" : "was created without WEIR_EVENT_TIMING");
}

static weir_status between(const weir_event handles[2], contents held[2], int64_t *out_ns) {
  for (int i = 0; i < 2; i++) TRY(capture_timed(handles[i], &held[i]));
  if (held[0].timestamp->device_id != held[1].timestamp->device_id) {
    return error_set(WEIR_INVALID_ARGUMENT, "the two events were recorded on different devices");
  }
  for (int i = 0; i < 2; i++)
    TRY(outcome(handles[i], (point){timeline_retain(held[i].at.timeline), held[i].at.count}, 0));
  return timestamp_elapsed(held[0].timestamp, held[1].timestamp, out_ns);
}

weir_status weir_event_elapsed(weir_event start, weir_event end, int64_t *out_ns) {
  if (!out_ns) return API(error_null("out_ns"));
  *out_ns = 0;
  contents held[2] = {0};
  weir_status status = between((weir_event[]){start, end}, held, out_ns);
  for (int i = 0; i < 2; i++) discard(held[i], "", false);
  return API(status);
}
