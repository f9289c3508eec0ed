/* Queueing a command: lock the stream, with room; reserve; check and fill in; commit. Until the commit, a refusal
 * only has to drop the lock (H4). */
#ifndef SUBMIT_SUBMIT_H
#define SUBMIT_SUBMIT_H

#include "native/native.h"

/* Called with the lock. Returns OK with it, or a failure without. */
weir_status enqueue_wait_for_room(stream *self, weir_stream handle);

HOT_INLINE weir_status enqueue_begin(weir_stream handle, stream **out_stream) {
  TRY(stream_lock(handle, out_stream));
  return LIKELY((*out_stream)->room > 0) ? WEIR_OK : enqueue_wait_for_room(*out_stream, handle);
}

/* For a reservation that failed. Drops the lock. */
static inline weir_status enqueue_no_memory(stream *self) { return stream_unlock(self, error_no_memory("the queue")); }

/* The count that the command being written will have. */
HOT_INLINE uint64_t enqueue_count(stream *self) { return load_relaxed(&self->work.tail) + 1; }

/* The command being written may wait for the program. */
HOT_INLINE void enqueue_unsure(stream *self) { store_relaxed(&self->work.after_host, enqueue_count(self)); }

/* Queues what was written into the room reserved in `target`, one of the stream's queues, and drops the lock. */
HOT_INLINE weir_status enqueue_commit_to(stream *self, queue *target, const command_type *type, size_t size) {
  self->room--;
  job *woken = queue_commit(target, type, size);
  lock_drop(&self->slot.lock);
  if (UNLIKELY(woken)) pool_submit(woken);
  return WEIR_OK;
}

weir_status enqueue_commit_synchronously(stream *self, const command_type *type, size_t size, bool observed);

/* The same for the stream's work. With `observed`, something waits for this very count. */
HOT_INLINE weir_status enqueue_commit_work(stream *self, const command_type *type, size_t size, bool observed) {
  if (LIKELY(!self->detour)) return enqueue_commit_to(self, &self->work, type, size);
  if (LIKELY(!self->synchronous)) return native_commit(self->native, type, size, observed);
  return enqueue_commit_synchronously(self, type, size, observed);
}

HOT_INLINE weir_status enqueue_commit(stream *self, const command_type *type, size_t size) {
  return enqueue_commit_work(self, type, size, false);
}

#endif
