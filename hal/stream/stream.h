/* A stream: a queue of work, the timeline that it advances, and a queue of callbacks that follows that timeline.
 * The slot is reused only when the timeline is, so a reference to the timeline keeps the whole stream readable. */
#ifndef STREAM_STREAM_H
#define STREAM_STREAM_H

#include <weir/stream.h>

#include "resource/buffer.h"
#include "resource/history.h"
#include "sched/queue.h"

typedef struct callback_queue {
  queue queue;
  timeline returned;
} callback_queue;

typedef struct stream {
  slot slot;              /* its lock validates the handle, and serialises producers */
  int32_t room;           /* operations that may be queued before submit_await_room must look again (S8) */
  bool synchronous;       /* WEIR_SYNC */
  atomic_bool exposed;    /* the program may submit to its native queue too */
  bool let_go;            /* nothing more goes to its native queue; under the lock */
  uint8_t capture_branch; /* under the lock */
  use_table uses;
  struct native_queue *native; /* NULL where the workers do the work */
  queue work;
  timeline timeline;

  device *device;
  _Atomic(callback_queue *) callbacks;  /* NULL until the first one, and then `callback_storage` */
  _Atomic uint64_t after_communication; /* with `work.after_host`, its dependencies */
  _Atomic uint64_t last_host_write;     /* the last count at which a device may write the program's own memory (M2) */
  size_t waits_done;                    /* the worker's place in the operation that waits for several points */
  struct buffer_cache *buffer_caches;   /* under the lock */
  refcount open_queues;
  list_link list_link;
  uint64_t id; /* the handle that it had, which outlasts a destroy */
  uint64_t number, device_id, flags, max_pending;
  _Atomic uint64_t last_collective; /* the last count that uses a communicator */
  const backend *backend;           /* with the index, names the device after it is closed */
  uint32_t device_index;
  weir_priority priority;
  weir_role role;
  char *name;
  _Atomic uint64_t capture_id;    /* of the capture that it is in, or was last in; changes under the lock */
  _Atomic uint8_t runs_by_caller; /* since the last sync; see submit_wake */
  bool caches_nothing;            /* under the lock; see buffer_caches_turn_off */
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
  stream *found = slot_peek(&stream_table, handle.id);
  if (LIKELY(found && ref_take_if_alive(&found->timeline.refs))) {
    *out_stream = found;
    if (LIKELY(load_acquire(&found->slot.id) == handle.id)) return WEIR_OK;
    stream_release(found);
  }
  return slot_error(&stream_table, handle.id);
}

HOT_INLINE weir_status stream_lock(weir_stream handle, stream **out) { return SLOT_LOCK(&stream_table, handle, out); }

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
static inline uint64_t stream_pending_work(stream *self) { return timeline_lag(&self->timeline, &self->work.tail); }

static inline bool stream_has_work(stream *self) { return stream_pending_work(self) || stream_pending_callbacks(self); }

HOT_INLINE dependencies stream_dependencies(stream *self) {
  return (dependencies){load_relaxed(&self->work.after_host), load_relaxed(&self->after_communication)};
}

/* Whether it may wait for other processes. Weir cannot see into what the program submits itself. */
HOT_INLINE bool stream_communicates(const stream *self) {
  return self->role == WEIR_ROLE_COMMUNICATION || load_relaxed(&self->exposed);
}

/* With the lock: the count of the operation that is being submitted. */
HOT_INLINE uint64_t stream_next_count(stream *self) { return load_relaxed(&self->work.tail) + 1; }

/* With the lock: the stream's use of the live resource `id`, which stays valid until that lock is dropped. */
HOT_INLINE weir_status stream_use(stream *self, slot_table *resources, slot_kind kind, uint64_t id, use **out_use) {
  assert(lock_is_held(&self->slot.lock));
  use *found = *out_use = use_find(&self->uses, use_key(kind, id));
  if (LIKELY(found && load_relaxed(&found->resource->slot.id) == id)) return WEIR_OK;
  *out_use = use_attach(stream_as_user(self), resources, id);
  return *out_use ? WEIR_OK : not_ok(error_of_thread()->status);
}

/* Where in a stream a buffer or module is used. */
typedef struct use_site {
  uint64_t count;
  dependencies dependencies;
} use_site;

HOT_INLINE use_site stream_site(stream *self, uint64_t count) { return (use_site){count, stream_dependencies(self)}; }

/* With the lock, once the operation is sure to be queued. */
HOT_INLINE void stream_mark_use(stream *self, use *marked, use_site at, weir_access access, span bytes,
                                write_kind kind) {
  assert(lock_is_held(&self->slot.lock));
  bool writes_host = access != WEIR_READ && buffer_of_use(marked)->wrapped;
  if (UNLIKELY(writes_host)) store_relaxed(&self->last_host_write, at.count);
  marked->dependencies = at.dependencies;
  if (access == WEIR_READ) history_read(marked, at.count);
  if (access != WEIR_READ) history_write(marked, at.count, bytes, kind);
}

/* The failure that the stream has reached, or NULL. */
static inline failure *stream_failure(stream *self) {
  failure *completed = timeline_failure(&self->timeline);
  return completed ? completed : timeline_failure(self->work.progress);
}

/* Parts of the type of its timeline. */
void stream_describe(timeline *line, text *out);
void stream_describe_work(timeline *line, text *out);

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
