/* A stream: a queue of work, the timeline that it advances, and a queue of callbacks that follows that timeline.
 * The slot is reused only when the timeline is, so a reference to the timeline keeps the whole stream readable. */
#ifndef STREAM_STREAM_H
#define STREAM_STREAM_H

#include <weir/stream.h>

#include "resource/history.h"
#include "sched/queue.h"

typedef struct callback_queue {
  queue queue;
  timeline returned;
} callback_queue;

typedef struct stream {
  slot slot;              /* its lock validates the handle, and serialises producers */
  int32_t room;           /* commands that may be queued before the limit needs another look (S8) */
  bool detour;            /* its commands go to a native queue, or are waited for */
  atomic_bool has_native; /* a hint for those who have neither the lock nor a reference */
  use_table uses;
  struct native_queue *native; /* NULL where the workers do the work */
  queue work;
  timeline timeline;

  device *device;
  _Atomic(callback_queue *) callbacks;  /* NULL until the first one, and then `callback_storage` */
  _Atomic uint64_t after_communication; /* with `work.after_host`, its dependencies */
  struct buffer_cache *buffer_caches;   /* under the lock */
  refcount open_queues;
  bool synchronous;
  list_link list_link;
  uint64_t id; /* the handle that it had, which outlasts a destroy */
  uint64_t number, device_id, flags, max_pending;
  const backend *backend; /* with the index, names the device after it is closed */
  uint32_t device_index;
  weir_priority priority;
  weir_role role;
  char *name;
  callback_queue callback_storage;
} stream;

_Static_assert(sizeof(stream) <= 896, "with its name, an idle stream takes under 1 KiB");

extern slot_table stream_table INTERNAL;

static inline stream *stream_of_timeline(timeline *line) { return CONTAINER_OF(line, stream, timeline); }
static inline stream *stream_of_queue(queue *owner) { return CONTAINER_OF(owner, stream, work); }
static inline stream *stream_of_callbacks(queue *owner) { return CONTAINER_OF(owner, stream, callback_storage.queue); }
static inline user stream_as_user(stream *self) { return (user){&self->uses, &self->slot.lock, &self->timeline}; }

static inline void stream_release(stream *self) { timeline_release(&self->timeline); }

/* Retains a live stream, without its lock. */
HOT_INLINE weir_status stream_acquire(weir_stream handle, stream **out_stream) {
  stream *found = (stream *)(void *)slot_peek(&stream_table, handle.id);
  if (LIKELY(found && ref_take_if_alive(&found->timeline.refs))) {
    *out_stream = found;
    if (LIKELY(load_acquire(&found->slot.id) == handle.id)) return WEIR_OK;
    stream_release(found);
  }
  return slot_error(&stream_table, handle.id);
}

HOT_INLINE weir_status stream_lock(weir_stream handle, stream **out_stream) {
  *out_stream = (stream *)(void *)slot_lock(&stream_table, handle.id);
  return LIKELY(*out_stream) ? WEIR_OK : slot_error(&stream_table, handle.id);
}

/* Asks for all the lines that making or closing a stream writes. */
static inline void stream_prefetch(const stream *self) {
  for (size_t at = 0; at < offsetof(stream, callback_storage); at += CACHE_LINE)
    prefetch_for_write((const char *)self + at);
}

/* Drops the lock, and passes `status` on. */
HOT_INLINE weir_status stream_unlock(stream *self, weir_status status) {
  lock_drop(&self->slot.lock);
  return status;
}

static inline uint64_t stream_pending_callbacks(stream *self) {
  callback_queue *callbacks = load_acquire(&self->callbacks);
  return callbacks ? queue_pending(&callbacks->queue) : 0;
}

/* To wait for it, use stream_capture. */
HOT_INLINE point stream_end(stream *self) { return (point){&self->timeline, load_acquire(&self->work.tail)}; }

/* Unlike queue_pending, this counts what a native queue has taken and not completed. */
static inline uint64_t stream_pending_work(stream *self) {
  uint64_t reached = load_acquire(&self->timeline.reached);
  uint64_t tail = load_acquire(&self->work.tail);
  return tail > reached ? tail - reached : 0;
}

static inline bool stream_has_work(stream *self) { return stream_pending_work(self) || stream_pending_callbacks(self); }

HOT_INLINE dependencies stream_dependencies(stream *self) {
  return (dependencies){load_relaxed(&self->work.after_host), load_relaxed(&self->after_communication)};
}

/* These are called with the lock, once the command that has `count` is sure to be queued. */
HOT_INLINE void stream_mark_read(stream *self, use *marked, uint64_t count) {
  marked->dependencies = stream_dependencies(self);
  history_read(marked, count);
}

HOT_INLINE void stream_mark_write(stream *self, use *marked, uint64_t count, span bytes, write_kind kind) {
  marked->dependencies = stream_dependencies(self);
  history_write(marked, count, bytes, kind);
}

HOT_INLINE void stream_mark_declared(stream *self, use *marked, uint64_t count, span bytes, weir_access access) {
  if (access == WEIR_READ) stream_mark_read(self, marked, count);
  if (access != WEIR_READ) stream_mark_write(self, marked, count, bytes, WRITE_DECLARED);
}

/* The failure that the stream has reached, or NULL. */
static inline failure *stream_failure(stream *self) {
  timeline *line = timeline_has_failed(&self->timeline) ? &self->timeline : self->work.progress;
  return timeline_has_failed(line) ? line->failure : NULL;
}

/* Parts of the type of its timeline. */
void stream_describe(timeline *line, text *out);
void stream_describe_work(timeline *line, text *out);
void stream_work_ended(timeline *line, worker *runner);

/* With the lock. */
queue *stream_callback_queue(stream *self);

/* The one thread that made the handle stale calls this. The stream ends when its queues are done. */
void stream_close(stream *self);

/* Fails the stream from its first command that has not started. */
void stream_cancel(stream *self, failure *cause);

/* Fails `line`, which is one of the stream's timelines, from `count` on, because it waited for work that failed. */
COLD void stream_inherit(stream *self, timeline *line, uint64_t count, failure *cause);

/* The same for the command that the stream's queue is running. `cause` may be NULL. */
HOT_INLINE void stream_inherit_in_queue(queue *work, failure *cause) {
  if (LIKELY(!cause)) return;
  stream_inherit(stream_of_queue(work), work->progress, load_relaxed(&work->progress->reached) + 1, cause);
}

/* The failure of a stream that is destroyed and done, unless the program knows of it or lost nothing by it (F5). */
failure *stream_unseen_failure(stream *self);

/* Puts the stream's name in front of the thread's message. */
weir_status stream_error(stream *self, weir_status status);

#endif
