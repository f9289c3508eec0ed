/* Release-all and shutdown (R2, R3). Neither stops other threads: each sweeps up what exists, and whatever is still in
 * use stays alive through its references. */
#include <weir/registry.h>

#include "base/clock.h"
#include "core/buffer.h"
#include "core/event.h"
#include "core/module.h"
#include "core/roster.h"
#include "sched/wait.h"

/* For the library's own tidying after the last work, which even a timeout of 0 should not report as stuck. */
#define TIDYING_TIME (2 * SECOND)

/* Callbacks may make more objects, and those more callbacks. Other threads could keep that up for ever. */
enum { MOST_SWEEPS = 8, MOST_NAMED = 8 };

typedef struct teardown {
  wait_scope scope;
  text stuck;
  char buffer[MESSAGE_SIZE - 256];
} teardown;

static weir_status await_end(teardown *self, point last) {
  point end = {last.timeline, TIMELINE_END};
  weir_status status = wait_for(&self->scope, end);
  if (status == WEIR_OK || !point_passed(last)) return status;
  return status == WEIR_CANCELLED ? WEIR_OK : wait_at_most(&self->scope, end, TIDYING_TIME);
}

static weir_status await_stream(teardown *self, stream *closed) {
  TRY(await_end(self, stream_end(closed)));
  callback_queue *callbacks = load_acquire(&closed->callbacks);
  return callbacks ? await_end(self, queue_end(&callbacks->queue)) : WEIR_OK;
}

static void name_stuck_streams(teardown *self, const roster_view *view, size_t first) {
  size_t stuck = 0;
  for (size_t i = first; i < view->count; i++) {
    stream *each = view->entries[i].stream;
    if ((i > first && !stream_has_work(each)) || stuck++ >= MOST_NAMED) continue;
    text_add(&self->stuck, "%s", i > first ? "; " : "");
    timeline_describe_state(&each->timeline, &self->stuck);
  }
  if (stuck > MOST_NAMED) text_add(&self->stuck, "; and %zu more streams", stuck - MOST_NAMED);
}

static weir_status await_errands(teardown *self) {
  for (errand_kind kind = 0; kind < ERRAND_KINDS; kind++) {
    point started = errands_started(kind);
    weir_status status = wait_for(&self->scope, started);
    if (status == WEIR_NOT_READY && kind == ERRAND_FREE) status = wait_at_most(&self->scope, started, TIDYING_TIME);
    if (status == WEIR_OK) continue;
    timeline_describe_state(started.timeline, &self->stuck);
    return status;
  }
  return WEIR_OK;
}

static weir_status release_streams(teardown *self) {
  roster_view view;
  TRY(roster_view_take(NULL, true, &view));
  for (size_t i = 0; i < view.count; i++) {
    roster_view_prefetch(&view, i);
    queue_cancel_holds(&view.entries[i].stream->work);
    if (view.entries[i].id) stream_close(view.entries[i].stream);
  }
  weir_status status = WEIR_OK;
  size_t ended = 0;
  while (ended < view.count && (status = await_stream(self, view.entries[ended].stream)) == WEIR_OK) ended++;
  if (status != WEIR_OK) name_stuck_streams(self, &view, ended);
  for (size_t i = 0; observing() && i < ended; i++) point_seen(stream_end(view.entries[i].stream));
  if (observing()) observe_ended_seen();
  roster_view_free(&view);
  return status == WEIR_OK ? await_errands(self) : status;
}

static weir_status release_objects(teardown *self) {
  devices_retire_handles();
  for (int sweep = 0; sweep < MOST_SWEEPS; sweep++) {
    uint64_t callbacks_before = errands_started(ERRAND_CALLBACK).count;
    TRY(release_streams(self));
    events_destroy_all();
    buffers_release_orphans();
    modules_release_orphans();
    TRY(await_errands(self));
    if (errands_started(ERRAND_CALLBACK).count == callbacks_before) break;
  }
  return WEIR_OK;
}

static weir_status tear_down(uint64_t timeout, bool everything) {
  if (worker_of_thread()) return error_set(WEIR_WOULD_DEADLOCK, "a host function or callback cannot wait for itself");
  teardown self;
  self.stuck = text_in(self.buffer, sizeof self.buffer);
  wait_begin(&self.scope, timeout);
  everything &= !life_is_exiting();
  weir_status status = release_streams(&self);
  if (status == WEIR_OK && everything) status = release_objects(&self);

  digest failures;
  digest_begin(&failures);
  if (status == WEIR_OK) {
    SLOT_EACH (index, &device_table) device_take_unseen((device *)(void *)slot_at(&device_table, index), &failures);
  }
  if (status == WEIR_OK && everything) {
    devices_close_unused();
    pool_stop();
    blocks_free_cached();
  }
  wait_end(&self.scope);
  if (status == WEIR_NOT_READY) return error_set(status, "not done yet: %s", self.buffer);
  if (status == WEIR_CANCELLED)
    return error_set(status, "the process is exiting, so this will never be done: %s", self.buffer);
  return status == WEIR_OK ? digest_report(&failures) : status;
}

weir_status weir_registry_release_all(uint64_t timeout_ns) { return API(tear_down(timeout_ns, false)); }

weir_status weir_shutdown(uint64_t timeout_ns) { return API(tear_down(timeout_ns, true)); }
