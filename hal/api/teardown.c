/* Release-all and shutdown (R2, R3). Neither stops other threads: each sweeps up what exists, and whatever is still in
 * use stays alive through its references. */
#include <weir/registry.h>

#include "alloc/buffer_life.h"
#include "api/stream_life.h"
#include "api/unblock.h"
#include "base/clock.h"
#include "comm/life.h"
#include "device/open.h"
#include "graph/graph.h"
#include "ops/event.h"
#include "resource/module.h"
#include "sched/stage.h"
#include "sched/wait.h"
#include "submit/standstill.h"
#include "timeline/hold.h"

/* For the library's own tidying after the last work, which even a timeout of 0 should not report as stuck. */
#define TIDYING_TIME (2 * SECOND)

/* How long work that keeps being added puts off the cancellation of holds. */
#define GRACE SECOND

/* Host code that waits for a hold with a timeout up to this will go on by itself, and so is awaited. */
#define LONGEST_TIMEOUT_AWAITED (5 * SECOND)

/* Nothing announces a standstill, so a wait is cut into slices. */
#define FIRST_SLICE (50 * MICROSECOND)

/* Callbacks may make more objects, and those more callbacks. Other threads could keep that up for ever. */
enum { MOST_SWEEPS = 8, MOST_NAMED = 8 };

typedef struct teardown {
  wait_scope scope;
  uint64_t deadline, slice;
  standstill standstill;
  unblocker unblocker;
  const listed_stream *streams; /* that have yet to end */
  size_t stream_count;
  text stuck;
  char buffer[MESSAGE_SIZE - 256];
} teardown;

static weir_status wait_a_little(teardown *self, point at) {
  uint64_t slice = MIN(self->slice, time_left(self->deadline));
  weir_status status = slice ? wait_at_most(&self->scope, at, slice) : point_poll(at) ? WEIR_OK : WEIR_NOT_READY;
  if (status == WEIR_NOT_READY) self->slice = wait_next_slice(self->slice);
  return status == WEIR_NOT_READY && life_is_exiting() ? WEIR_CANCELLED : status;
}

/* `*out_final` is set at a standstill where there is no hold for this teardown to cancel. */
static weir_status cancel_holds_at_standstill(teardown *self, bool *out_final) {
  bool reached = false;
  bool crowded = false;
  *out_final = false;
  if (!standstill_try_lock()) return WEIR_OK;
  weir_status status = standstill_check(&self->standstill, &reached, &crowded);
  *out_final = reached && !unblock(&self->unblocker, self->streams, self->stream_count, crowded);
  standstill_unlock();
  if (reached && !*out_final) self->slice = FIRST_SLICE;
  return status;
}

static weir_status await_end(teardown *self, point last, const job *callbacks) {
  point end = {last.timeline, TIMELINE_END};
  weir_status status = WEIR_OK;
  bool final = false;
  while (!point_passed(end) && (status = wait_a_little(self, end)) == WEIR_NOT_READY) {
    if (callbacks ? wait_of_job(callbacks, NULL) != 0 : timeline_is_behind_hold(last.timeline))
      TRY(cancel_holds_at_standstill(self, &final));
    if (clock_now() >= self->deadline) break;
  }
  if (point_passed(end) || !point_passed(last)) return point_passed(end) ? WEIR_OK : status;
  return status == WEIR_CANCELLED ? WEIR_OK : wait_at_most(&self->scope, end, TIDYING_TIME);
}

static weir_status await_stream(teardown *self, stream *closed) {
  TRY(await_end(self, stream_end(closed), NULL));
  callback_queue *callbacks = load_acquire(&closed->callbacks);
  return callbacks ? await_end(self, queue_end(&callbacks->queue), &callbacks->queue.job) : WEIR_OK;
}

static void name_stuck_streams(teardown *self, const stream_view *view, size_t first) {
  size_t stuck = 0;
  for (size_t i = first; i < view->count; i++) {
    stream *each = view->entries[i].stream;
    if ((i > first && !stream_has_work(each)) || stuck++ >= MOST_NAMED) continue;
    text_add(&self->stuck, "%s", i > first ? "; " : "");
    timeline_describe_state(&each->timeline, &self->stuck);
  }
  if (stuck > MOST_NAMED) text_add(&self->stuck, "; and %zu more streams", stuck - MOST_NAMED);
}

static bool stop_at_first(const job *each, void *unused) { return (void)each, (void)unused, false; }

static bool stages_are_done(void) { return stages_each(stop_at_first, NULL, &(uint64_t){0}); }

/* A release-all leaves alone what only the program can end: a callback or operation that is asleep behind a hold. */
static weir_status await_host_code(teardown *self, point callbacks, point *out_awaited) {
  stages_mark();
  for (bool final = false; !point_passed(callbacks) || !stages_are_done();) {
    *out_awaited = point_passed(callbacks) ? deferred_started(DEFERRED_STAGE) : callbacks;
    /* An operation that its pusher runs is no deferred work. If the point has passed, the next one is awaited. */
    weir_status status =
        wait_a_little(self, (point){out_awaited->timeline, out_awaited->count + point_passed(*out_awaited)});
    if (status != WEIR_OK && status != WEIR_NOT_READY) return status;
    if (point_passed(callbacks) && stages_are_done()) break;
    TRY(cancel_holds_at_standstill(self, &final));
    if (final && !self->unblocker.for_shutdown) break;
    if (clock_now() >= self->deadline) return WEIR_NOT_READY;
  }
  return WEIR_OK;
}

static weir_status await_tidying(teardown *self, point end) {
  return wait_at_most(&self->scope, end, MAX(time_left(self->deadline), TIDYING_TIME));
}

static weir_status await_deferred(teardown *self) {
  point awaited = {0};
  weir_status status = await_host_code(self, deferred_started(DEFERRED_CALLBACK), &awaited);
  /* The end of a buffer may start the deferred work that frees its segment, so there are two rounds. */
  for (int round = 0; round < 2 && status == WEIR_OK; round++)
    status = await_tidying(self, awaited = deferred_started(DEFERRED_FREE));
  if (status != WEIR_OK && awaited.timeline) timeline_describe_state(awaited.timeline, &self->stuck);
  return status;
}

/* Executors' operations may queue work, so they end before any stream is made stale. No hold is cancelled yet. */
static weir_status await_operations(teardown *self) {
  point awaited = {0};
  weir_status status = await_host_code(self, (point){0}, &awaited);
  standstill_end(&self->standstill);
  if (status != WEIR_OK && awaited.timeline) timeline_describe_state(awaited.timeline, &self->stuck);
  return status;
}

static weir_status release_streams(teardown *self) {
  stream_view view;
  TRY(stream_view_take(NULL, true, &view));
  /* Closing one stream may discard the capture of another, so the calls that found their handles good finish first. */
  for (size_t i = 0; i < view.count; i++) {
    lock_take(&view.entries[i].stream->slot.lock);
    lock_drop(&view.entries[i].stream->slot.lock);
  }
  for (size_t i = 0; i < view.count; i++) {
    if (view.entries[i].id) stream_close(view.entries[i].stream);
  }
  weir_status status = WEIR_OK;
  size_t ended = 0;
  for (; ended < view.count; ended++) {
    self->streams = view.entries + ended;
    self->stream_count = view.count - ended;
    if ((status = await_stream(self, view.entries[ended].stream)) != WEIR_OK) break;
  }
  self->stream_count = 0;
  standstill_end(&self->standstill);
  if (status != WEIR_OK) name_stuck_streams(self, &view, ended);
  for (size_t i = 0; observing() && i < ended; i++) point_seen(stream_end(view.entries[i].stream));
  if (observing()) observe_ended_seen();
  stream_view_free(&view);
  return status == WEIR_OK ? await_deferred(self) : status;
}

/* An executor's stage keeps the worker pool alive until a moment after its last operation. */
static void await_idle_stages(teardown *self) {
  stages_mark();
  if (stages_are_done()) (void)wait_at_most(&self->scope, deferred_started(DEFERRED_STAGE), TIDYING_TIME);
}

/* Whether other threads have given the pool new work during the shutdown, which need not ever end. */
static bool has_new_work(void) {
  return !stream_list_is_empty() || !point_passed(deferred_started(DEFERRED_STAGE)) ||
         !point_passed(deferred_started(DEFERRED_CALLBACK));
}

/* A worker or watcher may still be leaving a device after the last stream on it has ended. Once they are all idle, any
 * user that is left is another thread of the program. */
static weir_status await_last_users(teardown *self) {
  uint64_t deadline = MAX(self->deadline, clock_after(TIDYING_TIME));
  for (uint64_t slice = FIRST_SLICE; devices_retired_are_in_use() && !pool_is_idle(); slice = wait_next_slice(slice)) {
    if (has_new_work() || life_is_exiting()) break;
    if (clock_now() >= deadline) {
      text_add(&self->stuck, "a thread of the library has yet to leave a device");
      return WEIR_NOT_READY;
    }
    TRY(wait_nap(&self->scope, slice));
  }
  return WEIR_OK;
}

static weir_status release_objects(teardown *self) {
  devices_retire_handles();
  for (int sweep = 0; sweep < MOST_SWEEPS; sweep++) {
    uint64_t callbacks_before = deferred_started(DEFERRED_CALLBACK).count;
    TRY(release_streams(self));
    events_destroy_all();
    /* A graph must let go of its buffers and modules before their disposal can be waited for. */
    graphs_release_orphans();
    TRY(await_deferred(self));
    buffers_release_orphans();
    modules_release_orphans();
    comms_release_orphans();
    TRY(await_deferred(self));
    if (deferred_started(DEFERRED_CALLBACK).count == callbacks_before) break;
  }
  return WEIR_OK;
}

static weir_status tear_down(uint64_t timeout, bool everything) {
  if (worker_of_thread()) return error_set(WEIR_WOULD_DEADLOCK, "a host function or callback cannot wait for itself");
  everything &= !life_is_exiting();
  teardown self = {.scope.timeout = timeout, .deadline = clock_after(timeout), .slice = FIRST_SLICE};
  self.unblocker.patient_until = clock_after(MIN(timeout / 2, LONGEST_TIMEOUT_AWAITED));
  self.stuck = text_in(self.buffer, sizeof self.buffer);
  self.standstill.grace = MIN(GRACE, timeout / 2);
  weir_status status = life_is_exiting() ? WEIR_OK : await_operations(&self);
  self.unblocker.for_shutdown = everything;
  if (status == WEIR_OK) status = release_streams(&self);
  if (status == WEIR_OK && everything) status = release_objects(&self);
  standstill_end(&self.standstill);
  if (status == WEIR_OK && everything) {
    await_idle_stages(&self);
    status = await_last_users(&self);
  }
  if (self.scope.interrupted) status = WEIR_INTERRUPTED;

  error_summary failures;
  error_summary_begin(&failures);
  if (status == WEIR_OK) {
    SLOT_EACH (index, &device_table) device_take_unseen((device *)(void *)slot_at(&device_table, index), &failures);
  }
  if (status == WEIR_OK && everything) {
    devices_close_unused();
    pool_stop();
    blocks_free_cached();
  }
  wait_end(&self.scope);
  if (status == WEIR_NOT_READY || status == WEIR_CANCELLED || status == WEIR_INTERRUPTED)
    return wait_explain(status, self.buffer);
  /* From these calls, those two mean that the job is not done, so failed work may not give them. */
  if (failures.status == WEIR_WOULD_DEADLOCK || failures.status == WEIR_INTERRUPTED) failures.status = WEIR_FAILED;
  return status == WEIR_OK ? error_summary_report(&failures) : status;
}

weir_status weir_registry_release_all(uint64_t timeout_ns) { return API(tear_down(timeout_ns, false)); }

weir_status weir_shutdown(uint64_t timeout_ns) { return API(tear_down(timeout_ns, true)); }
