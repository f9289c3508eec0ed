/* Describing a stream, and failing it. */
#include "stream/stream.h"

#include <inttypes.h>
#include <string.h>

slot_table stream_table = SLOT_TABLE(stream, KIND_STREAM, WEIR_MAX_STREAMS, RANK_STREAM);

void stream_describe(timeline *line, text *out) {
  const stream *self = stream_of_timeline(line);
  text_add(out, "stream %" PRIu64 " ", self->number);
  if (self->name) text_add(out, "%s ", quoted(self->name, MESSAGE_SIZE).data);
  text_add(out, "on %s:%" PRIu32, self->backend->name, self->device_index);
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
  return error_prefix(status, "%s", timeline_name(&self->timeline).data);
}

/* A cancellation counts as seen, but the work that a waiting stream loses by it does not, so that gets its own failure
 * (F5). */
void stream_inherit(stream *self, timeline *line, uint64_t count, failure *cause) {
  if (!cause->cancellation || timeline_has_failed(line)) {
    timeline_fail(line, count, cause);
    return;
  }
  failure *own = failure_through_cancelling(timeline_name(&self->timeline).data, cause);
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

void stream_cancel(stream *self, failure *cause) {
  lock_take(&self->slot.lock);
  job *woken = self->let_go ? NULL : queue_cancel(&self->work, cause);
  if (!self->let_go && self->timeline.type->cancelled) self->timeline.type->cancelled(&self->timeline);
  lock_drop(&self->slot.lock);
  if (woken) pool_submit(woken);
}
