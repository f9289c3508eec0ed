/* The calls that wait for a stream, ask about it, cancel it or recover it. None of them needs room (S8). */
#include <stdio.h>
#include <stdlib.h>
#include <weir/task.h>

#include "base/sized.h"
#include "capture/capture.h"
#include "native/native.h"
#include "sched/wait.h"
#include "stream/buffer_cache.h"

/* stream_acquire, for a call that a capturing stream refuses. */
HOT_INLINE weir_status acquire_for(const char *what, weir_stream handle, stream **out_stream) {
  TRY(stream_acquire(handle, out_stream));
  weir_status status = capture_refuse(*out_stream, what);
  if (UNLIKELY(status != WEIR_OK)) stream_release(*out_stream);
  return status;
}

HOT_INLINE weir_status begin_sync(weir_stream handle, uint64_t timeout, stream **out_stream, point *out_end) {
  TRY(acquire_for("a sync or query", handle, out_stream));
  if (load_relaxed(&(*out_stream)->runs_by_caller)) store_relaxed(&(*out_stream)->runs_by_caller, 0);
  *out_end = stream_capture(*out_stream, timeout);
  return WEIR_OK;
}

HOT_INLINE weir_status end_sync(stream *self, point end, uint64_t timeout) {
  weir_status status = wait_once(end, timeout);
  if (status == WEIR_OK) point_seen(end);
  if (status == WEIR_OK && point_failure(end)) status = stream_error(self, failure_report(point_failure(end)));
  stream_release(self);
  return status;
}

weir_status weir_stream_sync(weir_stream stream, uint64_t timeout_ns) {
  struct stream *self = NULL;
  point end;
  TRY(API(begin_sync(stream, timeout_ns, &self, &end)));
  return API(end_sync(self, end, timeout_ns));
}

weir_status weir_stream_query(weir_stream stream) {
  struct stream *self = NULL;
  point end;
  TRY(API(begin_sync(stream, 0, &self, &end)));
  if (point_passed(end) || !wait_is_needed(end)) return API(end_sync(self, end, 0));
  stream_release(self);
  return NOT_DONE_YET("weir_stream_query");
}

/* Called with the lock, which it drops, once all the work is done. A point that exists keeps its failure, so the stream
 * takes one more count, which has none. */
static void clear_failure(stream *self, past_failure *records[2]) {
  uint64_t last = stream_end(self).count;
  uses_hand_failures_over(stream_as_user(self));
  if (observing()) observe_line_recovered(self->timeline.observer);
  if (self->native) lease_recover(self->native);
  records[0]->cancellation = atomic_exchange(&self->work.cancellation, NULL);
  timeline_recover(&self->timeline, last, records[0]);
  if (self->native) timeline_recover(self->work.progress, last, records[1]);
  records[0] = NULL;
  if (self->native) records[1] = NULL;
  queue_skip_count(&self->work);
  if (self->native) native_want_marker(self->native);
  stream_unlock_and_mark(self);
}

/* False if it must be tried again: after `*out_awaited`, which is retained; or if that has passed, once another thread
 * has placed its marker. */
static bool try_to_clear(stream *self, weir_stream handle, const failure *reported, past_failure *records[2],
                         point *out_awaited) {
  lock_take(&self->slot.lock);
  if (load_relaxed(&self->slot.id) != handle.id || timeline_failure(&self->timeline) != reported ||
      load_acquire(&self->device->lost) || stream_is_capturing(self) || life_is_exiting()) {
    lock_drop(&self->slot.lock);
    return true;
  }
  *out_awaited = load_relaxed(&self->work.cancellation) ? buffers_unpassed_reuse(self) : (point){0};
  if (!out_awaited->timeline && !stream_pending_work(self) && !(self->native && self->work.scheduled)) {
    clear_failure(self, records);
    return true;
  }
  if (!out_awaited->timeline) *out_awaited = (point){timeline_retain(&self->timeline), stream_end(self).count};
  lock_drop(&self->slot.lock);
  return false;
}

static weir_status recover_from(stream *self, weir_stream handle, failure *cause, wait_scope *scope) {
  past_failure *records[] = {calloc(1, sizeof(past_failure)), calloc(1, sizeof(past_failure))};
  weir_status status = records[0] && records[1] ? WEIR_OK : error_no_memory("the record of the failure");
  for (point awaited; status == WEIR_OK && !try_to_clear(self, handle, cause, records, &awaited);) {
    if (!native_ask_about(awaited)) {
      status = wait_for(scope, awaited);
    } else {
      status = wait_nap(scope, 20 * MICROSECOND);
      if (status == WEIR_OK && clock_now() >= scope->deadline) status = WEIR_NOT_READY;
    }
    if (status != WEIR_OK) wait_error(status, awaited.timeline);
    timeline_release(awaited.timeline);
  }
  free(records[0]);
  free(records[1]);
  return status;
}

static weir_status recover(weir_stream handle, uint64_t timeout) {
  stream *self = NULL;
  wait_scope scope = {.timeout = timeout};
  point end;
  TRY(begin_sync(handle, timeout, &self, &end));
  weir_status status = wait_for(&scope, end);
  if (status == WEIR_OK) point_seen(end);
  failure *cause = status == WEIR_OK ? point_failure(end) : NULL;
  if (status != WEIR_OK) wait_error(status, end.timeline);
  if (cause) status = recover_from(self, handle, cause, &scope);
  if (cause && status == WEIR_OK) status = stream_error(self, failure_report(cause));
  KEEP_ERROR(); /* the hook may call Weir */
  wait_end(&scope);
  stream_release(self);
  return status;
}

weir_status weir_stream_recover(weir_stream stream, uint64_t timeout_ns) { return API(recover(stream, timeout_ns)); }

static weir_status flush(weir_stream handle, uint64_t timeout) {
  stream *self = NULL;
  TRY(stream_lock(handle, &self));
  if (stream_is_capturing(self)) return stream_unlock(self, capture_refusal(self, "a flush"));
  if (self->native) native_want_marker(self->native);
  point end = {self->native ? &self->native->marked : &self->timeline, stream_end(self).count};
  timeline_retain(&self->timeline);
  stream_unlock_and_mark(self);
  weir_status status = wait_once(end, timeout);
  if (status == WEIR_OK) point_seen(end);
  failure *known = point_failure((point){&self->timeline, end.count});
  if (!known) known = point_failure((point){self->work.progress, end.count});
  if (status == WEIR_OK && known) status = stream_error(self, failure_report(known));
  stream_release(self);
  return status;
}

weir_status weir_stream_flush(weir_stream stream, uint64_t timeout_ns) { return API(flush(stream, timeout_ns)); }

static weir_status sync_callbacks(weir_stream handle, uint64_t timeout) {
  stream *self = NULL;
  TRY(acquire_for("a wait for callbacks", handle, &self));
  callback_queue *callbacks = load_acquire(&self->callbacks);
  const worker *caller = worker_of_thread();
  weir_status status = WEIR_OK;
  if (callbacks && caller && caller->current == &callbacks->queue.job) {
    status = stream_error(self, error_set(WEIR_WOULD_DEADLOCK, "a callback cannot wait for itself"));
  } else if (callbacks) {
    status = wait_once(queue_end(&callbacks->queue), timeout);
  }
  stream_release(self);
  return status;
}

weir_status weir_stream_sync_callbacks(weir_stream stream, uint64_t timeout_ns) {
  return API(sync_callbacks(stream, timeout_ns));
}

static weir_status cancel(weir_stream handle) {
  stream *self = NULL;
  TRY(stream_acquire(handle, &self));
  failure *cause = failure_of_cancelling(timeline_name(&self->timeline).data);
  lock_take(&self->slot.lock);
  capture_cancel(self);
  lock_drop(&self->slot.lock);
  stream_cancel(self, cause);
  failure_release(cause);
  stream_release(self);
  return WEIR_OK;
}

weir_status weir_stream_cancel(weir_stream stream) { return API(cancel(stream)); }

static weir_status get_native(weir_stream handle, void **out_native) {
  stream *self = NULL;
  TRY(clear_output(out_native));
  TRY(stream_lock(handle, &self));
  if (stream_is_capturing(self)) return stream_unlock(self, capture_refusal(self, "work on its native queue"));
  if (!self->native) return stream_unlock(self, device_require(self->device, WEIR_CAP_NATIVE_QUEUES, "native queues"));
  device *owner = self->device;
  timeline_retain(&self->timeline);
  device_retain(owner);
  weir_status status = native_expose(self->native);
  if (status != WEIR_OK) stream_error(self, status);
  if (status == WEIR_OK && load_relaxed(&self->slot.id) != handle.id) status = slot_error(&stream_table, handle.id);
  if (status == WEIR_OK) *out_native = self->native->exported;
  lock_drop(&self->slot.lock);
  device_release(owner);
  stream_release(self);
  return status;
}

weir_status weir_stream_native(weir_stream stream, void **out_native) { return API(get_native(stream, out_native)); }

static weir_status get_info(weir_stream handle, weir_stream_info *out_info) {
  stream *self = NULL;
  TRY(sized_clear("out_info", out_info));
  TRY(stream_acquire(handle, &self));
  stream_refresh(self);
  failure *failed = stream_failure(self);
  const past_failure *latest = load_acquire(&self->timeline.past);
  weir_stream_info info = {
      .device = {self->device_id},
      .number = self->number,
      .priority = self->priority,
      .role = self->role,
      .flags = self->flags,
      .max_pending = self->max_pending,
      .pending_operations = stream_pending_work(self),
      .pending_callbacks = stream_pending_callbacks(self),
      .status = failed ? failed->status : WEIR_OK,
      .wrapped = self->native && self->native->wrapped,
      .capturing = stream_is_capturing(self),
      .recoveries = latest ? latest->number : 0,
  };
  (void)snprintf(info.name, sizeof info.name, "%s", self->name ? self->name : "");
  stream_release(self);
  sized_write(out_info, &info, sizeof info);
  return WEIR_OK;
}

weir_status weir_stream_get_info(weir_stream stream, weir_stream_info *out_info) {
  return API(get_info(stream, out_info));
}
