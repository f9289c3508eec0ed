/* Reading the outcome of a stream that may have been destroyed. */
#include "api/stream_outcome.h"

#include "sched/wait.h"
#include "stream/stream_list.h"

void stream_keep_unseen_failure(weir_stream handle, unseen_failures *into) {
  stream *self = NULL;
  if (stream_acquire(handle, &self) != WEIR_OK) return;
  failure *unseen = stream_unseen_failure(self);
  if (unseen) unseen_add(into, unseen);
  stream_release(self);
}

weir_status stream_sync_destroyed(weir_stream handle, uint64_t timeout) {
  stream *self = stream_list_find(handle);
  if (!self) return WEIR_OK;
  callback_queue *callbacks = load_acquire(&self->callbacks);
  const worker *caller = worker_of_thread();
  wait_scope scope = {.timeout = timeout};
  point end = stream_end(self);
  weir_status status = wait_for(&scope, end);
  if (status == WEIR_OK && callbacks) {
    end = queue_end(&callbacks->queue);
    status = caller && caller->current == &callbacks->queue.job ? WEIR_WOULD_DEADLOCK : wait_for(&scope, end);
  }
  wait_end(&scope);
  status = status == WEIR_OK ? failure_report(stream_unseen_failure(self)) : wait_error(status, end.timeline);
  stream_release(self);
  return status;
}
