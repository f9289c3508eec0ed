/* A native queue's life. */
#include "native/native.h"

#include "device/staging.h"
#include "stream/queues.h"

slot_table native_table = SLOT_TABLE(native_queue, KIND_INTERNAL, WEIR_MAX_STREAMS, RANK_RECORDS);

static native_queue *native_of_submitted(timeline *line) { return CONTAINER_OF(line, native_queue, submitted); }
static native_queue *native_of_marked(timeline *line) { return CONTAINER_OF(line, native_queue, marked); }

static void describe_submitted(timeline *line, text *out) {
  stream_describe(&native_of_submitted(line)->stream->timeline, out);
}

void native_describe_work(timeline *line, text *out) {
  stream_describe_work(line, out);
  native_queue *self = stream_of_timeline(line)->native;
  if (self && load_relaxed(&self->lease.claim.in_line)) text_add(out, ", waiting for one of the device's queues");
}

static void describe_backlog(timeline *line, text *out) {
  native_describe_work(&native_of_marked(line)->stream->timeline, out);
}

static void describe_marked(timeline *line, text *out) {
  stream_describe(&native_of_marked(line)->stream->timeline, out);
}

static void recycle_marked(timeline *line) { stream_release(native_of_marked(line)->stream); }

void native_let_go(native_queue *self) {
  native_mark(self);
  if (self->wrapped && self->device->driver->queue_unwrap) DRIVER_RELEASE(self->device, queue_unwrap, self->handle);
}

/* This runs as deferred work, since a driver may wait for the whole device here. */
static void destroy_queue(deferred_work *ending, worker *runner) {
  (void)runner;
  native_queue *self = CONTAINER_OF(ending, native_queue, ending);
  /* Whoever saw the last work complete may still be telling its waiters, which must come before the end (R2). */
  lock_take(&self->watching);
  lock_drop(&self->watching);
  lock_take(&self->polling);
  lock_drop(&self->polling);
  if (!self->wrapped) lease_end(self);
  marker_store_close(&self->markers);
  staging_ring_give_back(self->device, self->staging);
}

static void end_stream(deferred_work *ending) {
  native_queue *self = CONTAINER_OF(ending, native_queue, ending);
  stream *owner = self->stream;
  timeline_advance(&self->marked, TIMELINE_END, NULL);
  timeline_release(&self->marked);
  stream_work_ended(&owner->timeline, NULL);
}

static void work_complete(waiter *fired, worker *waker) {
  deferred_start(&CONTAINER_OF(fired, native_queue, last_wait)->ending, waker);
}

static void backlog_ended(timeline *line, worker *runner) {
  (void)runner;
  native_queue *self = native_of_submitted(line);
  stream *owner = self->stream;
  lock_take(&owner->slot.lock);
  bool had_let_go = owner->let_go;
  owner->let_go = true;
  lease_wind_up(self);
  lock_drop(&owner->slot.lock);
  if (life_is_exiting()) return;
  if (!had_let_go) native_let_go(self);
  /* Once it is watched, the stream may end before the call returns. */
  point end = {timeline_retain(&owner->timeline), stream_end(owner).count};
  if (point_poll(end) || !timeline_watch(end, &self->last_wait)) work_complete(&self->last_wait, NULL);
  stream_release(owner);
}

static const timeline_type submitted_type = {.describe = describe_submitted, .closed = backlog_ended};
static const timeline_type marked_type = {
    .recycle = recycle_marked, .describe = describe_marked, .describe_work = describe_backlog};

static weir_status wrap_queue(native_queue *self, void *wrapped) {
  self->lease = (lease){0};
  self->handle = self->exported = wrapped;
  if (self->device->driver->queue_wrap) return DRIVER(self->device, queue_wrap, wrapped, &self->handle);
  return wrapped ? WEIR_OK : device_error(self->device, error_set(WEIR_UNSUPPORTED, "it has no default queue to wrap"));
}

static atomic_bool any_foreign;

void native_expect_foreign_work(void) {
  if (!load_relaxed(&any_foreign)) store_relaxed(&any_foreign, true);
}

bool native_any_foreign_work(void) { return load_relaxed(&any_foreign); }

weir_status native_expose(native_queue *self) {
  if (!self->wrapped) TRY(lease_keep(self));
  native_expect_foreign_work();
  store_relaxed(&self->stream->exposed, true);
  self->stream->room = 0;
  return WEIR_OK;
}

void native_recycle(native_queue *self) {
  timeline_drop_failures(&self->submitted);
  slot_give_back(&native_table, &self->slot);
}

weir_status native_open(stream *owner, void *const *wrapped) {
  native_queue *self = NULL;
  TRY(SLOT_TAKE(&native_table, &self));
  self->device = owner->device;
  weir_status status = wrapped ? wrap_queue(self, *wrapped) : lease_begin(self, owner);
  if (status != WEIR_OK) {
    slot_give_back(&native_table, &self->slot);
    return status;
  }
  self->stream = owner;
  self->wrapped = wrapped != NULL;
  self->turn = device_turn(self->device);
  self->staging = NULL;
  store_relaxed(&self->polling.rank, RANK_LONG);
  store_relaxed(&self->watching.rank, RANK_LONG);
  if (wrapped) (void)native_expose(self);
  self->marker_owed = false;
  store_relaxed(&self->marker_promised, 0);
  self->vouched_up_to = self->covered = self->wanted = self->crowded_at = 0;
  self->markers = (marker_store){.lock = &self->slot.lock, .device = self->device, .timeline = &owner->timeline};
  self->watched.look = native_look;
  self->burst = (burst){.watched.look = native_look_at_burst};
  self->last_wait.fire = work_complete;
  self->ending = (deferred_work){.kind = DEFERRED_FREE, .run = destroy_queue, .done = end_stream};
  timeline_init(&self->submitted, &submitted_type, &owner->work.stall);
  timeline_init(&self->marked, &marked_type, &owner->work.stall);
  timeline_retain(&owner->timeline); /* for `marked` */

  owner->native = self;
  owner->room = 0;
  owner->work.progress = &self->submitted;
  owner->work.job.run = native_run_backlog;
  native_own_block(self)->size = OWN_BLOCK;
  queue_restart(&owner->work, native_own_block(self));
  (void)lease_resume(self);
  return WEIR_OK;
}
