/* The start of a stream's queue of callbacks, and the end of both its queues. */
#include "stream/queues.h"

#include "stream/buffer_cache.h"
#include "stream/stream_list.h"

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

static stream *stream_of_returned(timeline *line) { return CONTAINER_OF(line, stream, callback_storage.returned); }

static void describe_callbacks(timeline *line, text *out) {
  text_add(out, "a callback of %s", timeline_name(&stream_of_returned(line)->timeline).data);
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
