/* When a native queue gets a marker. One for each operation would be too dear, so one is placed only after a count that
 * something will wait for, and before the queue is held. */
#include "base/clock.h"
#include "device/driver.h"
#include "native/native.h"
#include "sched/spin.h"

/* How long a query gives a fresh marker, where nothing else can tell whether the program's own work is done. */
#define QUERY_GRACE (2 * MILLISECOND)

weir_status native_open_marker(native_queue *self, const char *operation) {
  self->open = marker_take(&self->markers);
  if (!self->open) return error_no_memory("a marker");
  self->open->first_count = load_relaxed(&self->submitted.reached) + 1;
  self->open->first_operation = operation;
  return WEIR_OK;
}

void native_mark(native_queue *self) {
  uint64_t count = load_relaxed(&self->submitted.reached);
  if (count == load_relaxed(&self->marked.reached)) return;
  /* A command that is held halfway may have opened the marker for itself alone. */
  marker *placed = self->open && self->open->first_count <= count ? self->open : NULL;
  if (placed) {
    self->open = NULL;
    placed->last_count = count;
    weir_status status = WEIR_OK;
    placed->recorded = marker_record(self->device, self->handle, placed->timed ? WEIR_MARKER_TIMED : 0,
                                     &placed->handles[placed->timed], &status);
    if (UNLIKELY(status != WEIR_OK)) marker_fail(placed, status);
  }
  native_note_marker(self, placed, count);
  timeline_advance(&self->marked, count, NULL);
}

void native_promise_marker(native_queue *self) {
  queue *work = &self->stream->work;
  if (self->let_go || life_is_exiting()) return;
  self->marker_owed = queue_pending(work) != 0;
  if (!self->marker_owed) native_mark(self);
  store_release(&self->marker_promised, load_relaxed(&work->tail));
}

static bool is_promised(native_queue *self, uint64_t count) {
  return count <= load_acquire(&self->marker_promised) || count <= load_acquire(&self->marked.reached);
}

void native_cover(native_queue *self, uint64_t count) {
  if (count == TIMELINE_END || is_promised(self, count)) return;
  lock_take(&self->stream->slot.lock);
  native_promise_marker(self);
  lock_drop(&self->stream->slot.lock);
}

/* A refusal counts as busy: the marker that follows will tell what is wrong. */
static bool driver_says_idle(native_queue *self) {
  const weir_plugin *driver = self->device->driver;
  return driver->queue_query && !load_relaxed(&self->device->lost) &&
         driver->queue_query(&self->device->port.plugin, self->handle) == WEIR_OK;
}

void native_count_foreign_work(native_queue *self, bool unless_idle) {
  queue *work = &self->stream->work;
  if (!load_relaxed(&self->exposed) || self->let_go || life_is_exiting()) return;
  /* Otherwise the last count has a marker to come, which will do. */
  if (queue_pending(work) || self->open || (unless_idle && driver_says_idle(self))) return;
  weir_status status = native_open_marker(self, "the program's own work");
  if (status != WEIR_OK) queue_fail_operation(work, "the program's own work", status);
  queue_skip_count(work);
}

point native_capture_locked(native_queue *self, bool unless_idle) {
  /* Deferred work tells every stream of a lost device, but this one must know by now (F6). */
  failure *lost = self->let_go ? NULL : load_acquire(&self->device->lost);
  job *woken = UNLIKELY(lost) ? queue_cancel(&self->stream->work, lost) : NULL;
  if (woken) pool_submit(woken);
  native_count_foreign_work(self, unless_idle);
  native_promise_marker(self);
  return stream_end(self->stream);
}

point native_capture(native_queue *self, bool unless_idle) {
  point end = stream_end(self->stream);
  if (is_promised(self, end.count) && !load_relaxed(&self->exposed) && !load_relaxed(&self->device->lost)) return end;
  lock_take(&self->stream->slot.lock);
  end = native_capture_locked(self, unless_idle);
  lock_drop(&self->stream->slot.lock);
  return end;
}

static point capture_for_query(native_queue *self) {
  stream *owner = self->stream;
  lock_take(&owner->slot.lock);
  native_promise_marker(self);
  point known = stream_end(owner);
  lock_drop(&owner->slot.lock);
  /* So that a loop of queries does not pile up markers behind work that is still running. */
  if (!point_poll(known)) return known;
  point end = native_capture(self, true);
  if (self->stream->backend->serialiser.plugin.queue_query) return end;
  for (uint64_t start = clock_now(), waited = 0; waited < QUERY_GRACE && !point_poll(end) && !life_is_exiting();
       waited = clock_now() - start) {
    park_for(spin_poll_interval(waited));
  }
  return end;
}

point stream_capture_for_wait(stream *self, uint64_t timeout) {
  return !timeout && self->native && load_relaxed(&self->native->exposed) ? capture_for_query(self->native)
                                                                          : stream_capture(self);
}
