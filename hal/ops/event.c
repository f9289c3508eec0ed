/* Making, holding, waiting for and timing events. */
#include "ops/event.h"

#include <inttypes.h>
#include <stdlib.h>
#include <weir/event.h>

#include "base/sized.h"
#include "capture/capture.h"
#include "native/native.h"
#include "sched/wait.h"
#include "submit/observation.h"

slot_table event_table = SLOT_TABLE(event, KIND_EVENT, WEIR_MAX_EVENTS, RANK_OBJECT);

void timestamp_release(timestamp *self) {
  if (!ref_drop(&self->refs)) return;
  if (self->marker) marker_release(self->marker);
  free(self);
}

static weir_status create(uint64_t flags, weir_event *out_event) {
  event *self = NULL;
  TRY(clear_output(out_event));
  if (UNLIKELY(flags)) TRY(check_flags(flags, WEIR_EVENT_TIMING));
  TRY(SLOT_TAKE(&event_table, &self));
  store_relaxed(&self->flags, flags);
  out_event->id = slot_publish(&event_table, &self->slot);
  return WEIR_OK;
}

weir_status weir_event_create(uint64_t flags, weir_event *out_event) { return API(create(flags, out_event)); }

HOT_INLINE weir_status destroy(uint64_t id, const char *why, bool knowingly) {
  event *self = slot_lock(&event_table, id);
  if (!self) return slot_error_in_release(&event_table, id);
  store_relaxed(&self->slot.id, 0);
  timeline *earlier = self->earlier;
  self->earlier = NULL;
  event_discard(event_replace(self, (event_contents){0}), why, knowingly);
  timeline_release(earlier);
  slot_give_back(&event_table, &self->slot);
  return WEIR_OK;
}

weir_status weir_event_destroy(weir_event event) { return API(destroy(event.id, "the event was destroyed", false)); }

void events_destroy_all(void) {
  SLOT_EACH (index, &event_table) (void)destroy(load_acquire(&slot_at(&event_table, index)->id), "of a shutdown", true);
}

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
  event_discard(event_replace(self, (event_contents){held, NULL}), "the event was held again", false);
  return WEIR_OK;
}

weir_status weir_event_hold(weir_event event) { return API(begin_hold(event, false)); }

weir_status event_hold_internally(weir_event handle) { return begin_hold(handle, true); }

weir_status event_capture(weir_event handle, point *out_point) {
  event *self = NULL;
  TRY(event_lock(handle, &self));
  bool is_in_graph = timeline_is_capture(self->at.timeline);
  if (LIKELY(!is_in_graph)) *out_point = (point){timeline_retain(self->at.timeline), self->at.count};
  lock_drop(&self->slot.lock);
  return UNLIKELY(is_in_graph) ? not_ok(capture_refuse_event(handle.id)) : WEIR_OK;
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

weir_status weir_event_query(weir_event event) {
  point at;
  TRY(API(event_capture(event, &at)));
  if (point_passed(at) || !wait_is_needed(at)) return API(outcome(event, at, 0));
  timeline_release(at.timeline);
  return NOT_DONE_YET("weir_event_query");
}

static weir_status capture_timed(weir_event handle, event_contents *out_contents) {
  event *self = NULL;
  TRY(event_lock(handle, &self));
  bool timing = load_relaxed(&self->flags) & WEIR_EVENT_TIMING;
  if (self->timestamp) {
    *out_contents = (event_contents){{timeline_retain(self->at.timeline), self->at.count}, self->timestamp};
    ref_take(&self->timestamp->refs);
  }
  lock_drop(&self->slot.lock);
  if (out_contents->timestamp) return WEIR_OK;
  return error_set(WEIR_INVALID_ARGUMENT, "event 0x%" PRIx64 " %s", handle.id,
                   timing ? "is not recorded on a stream" : "was created without WEIR_EVENT_TIMING");
}

static weir_status between(const weir_event handles[2], event_contents held[2], int64_t *out_ns) {
  for (int i = 0; i < 2; i++) TRY(capture_timed(handles[i], &held[i]));
  if (held[0].timestamp->device_id != held[1].timestamp->device_id) {
    return error_set(WEIR_INVALID_ARGUMENT, "the two events were recorded on different devices");
  }
  for (int i = 0; i < 2; i++)
    TRY(outcome(handles[i], (point){timeline_retain(held[i].at.timeline), held[i].at.count}, 0));
  const marker *start = held[0].timestamp->marker;
  int64_t elapsed = (int64_t)(held[1].timestamp->time - held[0].timestamp->time);
  if (start) TRY(life_check());
  if (start)
    TRY(DRIVER(start->store->device, marker_elapsed, marker_handle(start), marker_handle(held[1].timestamp->marker),
               &elapsed));
  *out_ns = elapsed;
  return WEIR_OK;
}

weir_status weir_event_elapsed(weir_event start, weir_event end, int64_t *out_ns) {
  TRY(API(clear_output(out_ns)));
  event_contents held[2] = {0};
  weir_status status = between((weir_event[]){start, end}, held, out_ns);
  for (int i = 0; i < 2; i++) event_discard(held[i], "", false);
  return API(status);
}
