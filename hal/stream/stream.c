/* A stream's life, from creation until its slot is reused. */
#include "stream/stream.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/sized.h"
#include "native/native.h"
#include "stream/buffer_cache.h"
#include "stream/stream_list.h"

slot_table stream_table = SLOT_TABLE(stream, KIND_STREAM, WEIR_MAX_STREAMS);

void stream_describe(timeline *line, text *out) {
  const stream *self = stream_of_timeline(line);
  text_add(out, "stream %" PRIu64 " ", self->number);
  if (self->name) text_add_quoted(out, self->name);
  text_add(out, "%son %s:%" PRIu32, self->name ? " " : "", self->backend->name, self->device_index);
}

void stream_describe_work(timeline *line, text *out) {
  stream *self = stream_of_timeline(line);
  uint64_t operations = stream_pending_work(self);
  uint64_t callbacks = stream_pending_callbacks(self);
  const command_type *running = load_relaxed(&self->work.running);
  text_add(out, " has %" PRIu64 " operation%s and %" PRIu64 " callback%s pending", operations,
           operations == 1 ? "" : "s", callbacks, callbacks == 1 ? "" : "s");
  if (running && !running->returns_soon)
    text_add(out, ", running a%s %s", strchr("aeiou", running->name[0]) ? "n" : "", running->name);
  uint64_t held = queue_pending(&self->work);
  if (self->native && operations > held) text_add(out, ", %" PRIu64 " in the driver's queue", operations - held);
}

weir_status stream_error(stream *self, weir_status status) {
  char buffer[MESSAGE_SIZE / 2];
  text name = text_in(buffer, sizeof buffer);
  stream_describe(&self->timeline, &name);
  return error_prefix(status, "%s", buffer);
}

/* The program knows that it cancelled the other stream, but not what that costs this one (F5). */
void stream_inherit(stream *self, timeline *line, uint64_t count, failure *cause) {
  if (!cause->cancellation || timeline_has_failed(line)) {
    timeline_fail(line, count, cause);
    return;
  }
  char buffer[MESSAGE_SIZE / 3];
  text name = text_in(buffer, sizeof buffer);
  stream_describe(&self->timeline, &name);
  failure *own = failure_through_cancelling(buffer, cause);
  timeline_fail(line, count, own);
  failure_release(own);
}

failure *stream_unseen_failure(stream *self) {
  failure *failed = point_failure(stream_end(self));
  if (!failed || load_relaxed(&failed->seen)) return NULL;
  const failure *own = load_acquire(&self->work.cancellation);
  bool lost_work = load_relaxed(&self->timeline.failed_at) < stream_end(self).count && !(own && own->cancellation);
  return !failed->cancellation || lost_work ? failed : NULL;
}

static void recycle(timeline *line) {
  stream *self = stream_of_timeline(line);
  queue_destroy(&self->work);
  free(self->name);
  if (self->native) native_recycle(self->native);
  slot_give_back(&stream_table, &self->slot);
}

/* Each open queue holds a reference to the stream. */
static void queue_ended(stream *self, timeline *progress, worker *runner) {
  if (ref_drop(&self->open_queues)) {
    stream_list_remove(self);
    device_release(self->device);
  }
  timeline_advance(progress, TIMELINE_END, runner);
  stream_release(self);
}

void stream_work_ended(timeline *line, worker *runner) {
  stream *self = stream_of_timeline(line);
  uses_detach(stream_as_user(self));
  buffer_caches_close(self);
  if (observing()) observe_line_ended(line->observer);
  failure *unseen = stream_unseen_failure(self);
  if (UNLIKELY(unseen)) {
    lock_take(&self->device->slot.lock);
    unseen_add(&self->device->unseen, unseen);
    lock_drop(&self->device->slot.lock);
  }
  queue_ended(self, line, runner);
}

static const timeline_type stream_type = {.recycle = recycle,
                                          .describe = stream_describe,
                                          .describe_work = stream_describe_work,
                                          .closed = stream_work_ended};

static const timeline_type native_stream_type = {.recycle = recycle,
                                                 .describe = stream_describe,
                                                 .describe_work = stream_describe_work,
                                                 .poll = native_poll,
                                                 .await = native_await,
                                                 .block = native_block,
                                                 .in_flight = native_in_flight};

static stream *stream_of_returned(timeline *line) { return CONTAINER_OF(line, stream, callback_storage.returned); }

static void describe_callbacks(timeline *line, text *out) {
  text_add(out, "a callback of ");
  stream_describe(&stream_of_returned(line)->timeline, out);
}

static void callbacks_ended(timeline *line, worker *runner) { queue_ended(stream_of_returned(line), line, runner); }

static const timeline_type callbacks_type = {.describe = describe_callbacks, .closed = callbacks_ended};

queue *stream_callback_queue(stream *self) {
  callback_queue *callbacks = &self->callback_storage;
  if (LIKELY(load_relaxed(&self->callbacks))) return &callbacks->queue;
  queue_init(&callbacks->queue, &self->slot.lock, &callbacks->returned);
  timeline_init(&callbacks->returned, &callbacks_type, &callbacks->queue.stall);
  callbacks->queue.job.may_wait = true;
  callbacks->queue.job.priority = self->work.job.priority;
  ref_take(&self->open_queues);
  timeline_retain(&self->timeline);
  store_release(&self->callbacks, callbacks);
  return &callbacks->queue;
}

/* Drops the lock. */
static void close_locked(stream *self) {
  callback_queue *callbacks = load_relaxed(&self->callbacks);
  bool callbacks_idle = callbacks && queue_close(&callbacks->queue);
  bool work_idle = queue_close(&self->work);
  lock_drop(&self->slot.lock);
  if (work_idle) queue_finish(&self->work, NULL);
  if (callbacks_idle) queue_finish(&callbacks->queue, NULL);
}

void stream_close(stream *self) {
  lock_take(&self->slot.lock);
  close_locked(self);
}

void stream_cancel(stream *self, failure *cause) {
  lock_take(&self->slot.lock);
  job *woken = self->native && self->native->let_go ? NULL : queue_cancel(&self->work, cause);
  lock_drop(&self->slot.lock);
  if (woken) pool_submit(woken);
}

static weir_status read_desc(const weir_stream_desc *given, weir_stream_desc *out_desc) {
  size_t length = 0;
  *out_desc = (weir_stream_desc){0};
  if (given) TRY(sized_read("desc", given, out_desc, sizeof *out_desc));
  TRY(check_flags(out_desc->flags, WEIR_STREAM_FAIL_WHEN_FULL | WEIR_STREAM_NO_REUSE_WAITS));
  TRY(check_name(out_desc->name, &length));
  if (!length) out_desc->name = NULL;
  if (out_desc->role < WEIR_ROLE_COMPUTE || out_desc->role > WEIR_ROLE_CONTROL) {
    return error_set(WEIR_INVALID_ARGUMENT, "%" PRId32 " is not a role", out_desc->role);
  }
  if (out_desc->max_pending > WEIR_MAX_PENDING) {
    return error_set(WEIR_LIMIT_EXCEEDED, "max_pending is %" PRIu64 "; the limit is %d", out_desc->max_pending,
                     WEIR_MAX_PENDING);
  }
  if (!out_desc->max_pending) out_desc->max_pending = WEIR_MAX_PENDING;
  out_desc->priority = MAX(WEIR_PRIORITY_LOW, MIN(out_desc->priority, WEIR_PRIORITY_HIGH));
  return WEIR_OK;
}

/* Takes over the caller's use of `owner`, if it succeeds. */
static weir_status build(device *owner, weir_device device_handle, const weir_stream_desc *desc, stream **out_stream) {
  slot *taken = NULL;
  TRY(slot_take(&stream_table, &taken));
  stream *self = (stream *)(void *)taken;
  stream_prefetch(self); /* a worker probably ended the last one here */
  self->name = desc->name ? strdup(desc->name) : NULL;
  if (desc->name && !self->name) {
    slot_give_back(&stream_table, taken);
    return error_no_memory("the name");
  }
  self->device = owner;
  self->device_id = device_handle.id;
  self->backend = owner->backend;
  self->device_index = owner->info.index;
  self->priority = desc->priority;
  self->role = desc->role;
  self->flags = desc->flags;
  self->max_pending = desc->max_pending;
  self->room = (int32_t)desc->max_pending;
  self->synchronous = owner->synchronous;
  self->detour = self->synchronous || device_is_queued(owner);
  store_relaxed(&self->has_native, device_is_queued(owner));
  self->buffer_caches = NULL;
  store_relaxed(&self->after_communication, 0);
  use_table_init(&self->uses);
  store_relaxed(&self->callbacks, NULL);
  store_relaxed(&self->open_queues, 1);
  self->native = NULL;
  timeline_init(&self->timeline, device_is_queued(owner) ? &native_stream_type : &stream_type, &self->work.stall);
  queue_init(&self->work, &self->slot.lock, &self->timeline);
  self->work.job.is_stream_work = true;
  self->work.job.priority = (int8_t)desc->priority;
  *out_stream = self;
  return WEIR_OK;
}

static void observe_stream(stream *self) {
  char buffer[MESSAGE_SIZE / 2];
  text description = text_in(buffer, sizeof buffer);
  stream_describe(&self->timeline, &description);
  self->timeline.observer = observe_line(self->number, buffer);
  if (!self->native && (observers.trace || observers.chaos)) queue_observe(&self->work);
}

static weir_status create(weir_device device_handle, void *const *wrapped, const weir_stream_desc *given,
                          weir_stream *out_stream) {
  weir_stream_desc desc;
  device *owner = NULL;
  stream *self = NULL;
  if (!out_stream) return error_null("out_stream");
  out_stream->id = 0;
  TRY(read_desc(given, &desc));
  TRY(device_acquire(device_handle, &owner));
  weir_status status = wrapped ? device_require(owner, WEIR_CAP_NATIVE_QUEUES, "native queues") : WEIR_OK;
  if (status == WEIR_OK) status = build(owner, device_handle, &desc, &self);
  if (status == WEIR_OK && device_is_queued(owner)) status = native_open(self, wrapped);
  if (status != WEIR_OK) {
    if (self) stream_release(self);
    device_release(owner);
    return status;
  }
  status = stream_list_add(self, observing() ? observe_stream : NULL, out_stream);
  if (status != WEIR_OK) stream_close(self);
  return status;
}

weir_status weir_stream_create(weir_device device, const weir_stream_desc *desc, weir_stream *out_stream) {
  return API(create(device, NULL, desc, out_stream));
}

weir_status weir_stream_wrap(weir_device device, void *native, const weir_stream_desc *desc, weir_stream *out_stream) {
  return API(create(device, &native, desc, out_stream));
}

static weir_status destroy(weir_stream handle) {
  stream *self = (stream *)(void *)slot_lock(&stream_table, handle.id);
  if (!self) return slot_error_in_release(&stream_table, handle.id);
  bool wrapped = self->native && self->native->wrapped && !life_is_exiting();
  if (wrapped && queue_pending(&self->work)) {
    return stream_unlock(
        self,
        stream_error(self, error_set(WEIR_NOT_READY, "Weir still holds work for the wrapped queue; flush it first")));
  }
  /* Release-all claims handles without the lock. */
  bool claimed = atomic_exchange(&self->slot.id, 0) != 0;
  if (wrapped) native_let_go(self->native);
  if (!claimed) return stream_unlock(self, WEIR_OK);
  close_locked(self);
  return WEIR_OK;
}

weir_status weir_stream_destroy(weir_stream stream) { return API(destroy(stream)); }
