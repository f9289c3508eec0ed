/* A native queue's life. */
#include "native/native.h"

#include "device/staging.h"
#include "sched/wait.h"
#include "stream/queues.h"

slot_table native_table = SLOT_TABLE(native_queue, KIND_INTERNAL, WEIR_MAX_STREAMS, RANK_RECORDS);

static native_queue *native_of_submitted(timeline *line) { return CONTAINER_OF(line, native_queue, submitted); }
static native_queue *native_of_marked(timeline *line) { return CONTAINER_OF(line, native_queue, marked); }

static void describe_submitted(timeline *line, text *out) {
  stream_describe(&native_of_submitted(line)->stream->timeline, out);
}

static void describe_backlog(timeline *line, text *out) {
  stream_describe_work(&native_of_marked(line)->stream->timeline, out);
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
  if (!self->wrapped) DRIVER_RELEASE(self->device, queue_destroy, self->handle);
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

static weir_status create_queue(device *owner, weir_priority priority, void **out_handle) {
  weir_status status = DRIVER(owner, queue_create, priority, out_handle);
  if ((status != WEIR_OUT_OF_MEMORY && status != WEIR_LIMIT_EXCEEDED) || worker_of_thread()) return status;
  /* The queues of destroyed streams may be on their way back to the driver. */
  TRY(wait_once(deferred_started(DEFERRED_FREE), WEIR_FOREVER));
  return DRIVER(owner, queue_create, priority, out_handle);
}

static weir_status make_queue(native_queue *self, weir_priority priority) {
  TRY(create_queue(self->device, priority, &self->handle));
  self->exported = self->handle;
  if (!self->device->driver->queue_native) return WEIR_OK;
  weir_status status = DRIVER(self->device, queue_native, self->handle, &self->exported);
  if (status != WEIR_OK) DRIVER_RELEASE(self->device, queue_destroy, self->handle);
  return status;
}

static weir_status wrap_queue(native_queue *self, void *wrapped) {
  self->handle = self->exported = wrapped;
  if (self->device->driver->queue_wrap) return DRIVER(self->device, queue_wrap, wrapped, &self->handle);
  return wrapped ? WEIR_OK : device_error(self->device, error_set(WEIR_UNSUPPORTED, "it has no default queue to wrap"));
}

static atomic_bool any_exposed;

void native_expose(native_queue *self) {
  store_relaxed(&any_exposed, true);
  store_relaxed(&self->stream->exposed, true);
}

bool native_any_exposed(void) { return load_relaxed(&any_exposed); }

void native_recycle(native_queue *self) {
  failure_release(self->submitted.failure);
  slot_give_back(&native_table, &self->slot);
}

weir_status native_open(stream *owner, void *const *wrapped) {
  native_queue *self = NULL;
  TRY(SLOT_TAKE(&native_table, &self));
  self->device = owner->device;
  weir_status status = wrapped ? wrap_queue(self, *wrapped) : make_queue(self, owner->priority);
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
  if (wrapped) native_expose(self);
  self->marker_owed = false;
  store_relaxed(&self->marker_promised, 0);
  self->vouched_up_to = self->covered = self->wanted = self->crowded_at = 0;
  self->markers = (marker_store){.lock = &self->slot.lock, .device = self->device, .timeline = &owner->timeline};
  self->watched.look = native_look;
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
  return WEIR_OK;
}
