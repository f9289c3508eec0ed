/* A stream's dealings with one heap: its pending uses, and its stash.
 *
 * The stash holds the small buffers that the stream alone used and that were released last. They stay whole, with their
 * slot, chunk, address and use, so that the next allocation of the same size touches nothing that other streams share.
 * Whoever needs the heap's true state recalls them. */
#ifndef STREAM_BUFFER_CACHE_H
#define STREAM_BUFFER_CACHE_H

#include "resource/buffer.h"
#include "stream/stream.h"

enum { MOST_CACHED_BUFFERS = 16, LARGEST_CACHED = 4 << 20 };

/* Under the stream's lock. */
typedef struct buffer_cache {
  arena arena;
  struct buffer_cache *next;
  device *owner;
  size_t stashed_count;
  buffer *stashed[MOST_CACHED_BUFFERS]; /* oldest first */
} buffer_cache;

/* ---- With the stream's lock ---- */

/* NULL if it has none with that heap. */
HOT_INLINE buffer_cache *buffer_cache_find(const stream *of, const heap *with) {
  buffer_cache *found = of->buffer_caches;
  while (found && found->arena.heap != with) found = found->next;
  return found;
}

/* Notes that the stream has yet to pass that use of its buffer's chunk. False without memory. */
bool buffer_cache_add_pending_use(stream *by, const use *last);

/* heap_take, which gets the stash back if it needs that. */
chunk *buffer_cache_take_chunk(stream *of, buffer_cache *self, size_t size);

/* NULL if the stream has no room for the buffer, which is small. */
buffer_cache *buffer_cache_make_room(stream *of, const buffer *released);

/* Takes a buffer whose handle is stale, and whose only use is by this stream. False if it must go to the heap. */
HOT_INLINE bool buffer_cache_put(stream *of, buffer *released) {
  buffer_cache *self = buffer_cache_find(of, buffer_heap(released));
  bool has_room = self && self->stashed_count < MOST_CACHED_BUFFERS &&
                  load_relaxed(&self->arena.kept) + released->size <= self->arena.credit;
  if (UNLIKELY(!has_room) && !(self = buffer_cache_make_room(of, released))) return false;
  self->stashed[self->stashed_count++] = released;
  store_relaxed(&self->arena.kept, load_relaxed(&self->arena.kept) + released->size);
  return true;
}

HOT_INLINE buffer *buffer_cache_take_at(buffer_cache *self, size_t index) {
  buffer *taken = self->stashed[index];
  for (self->stashed_count--; index < self->stashed_count; index++) self->stashed[index] = self->stashed[index + 1];
  return taken;
}

/* The newest stashed buffer of exactly that size, or NULL. */
HOT_INLINE buffer *buffer_cache_take(buffer_cache *self, size_t size) {
  if (UNLIKELY(load_relaxed(&self->arena.overdue))) return NULL;
  for (size_t index = self->stashed_count; index--;) {
    if (self->stashed[index]->size != size) continue;
    store_relaxed(&self->arena.kept, load_relaxed(&self->arena.kept) - size);
    return buffer_cache_take_at(self, index);
  }
  return NULL;
}

/* ---- With no lock ---- */

/* A stream's lock may be held for as long as a driver's call takes, and an allocation must not wait for that (M6). */
typedef enum recall_kind { RECALL_UNLOCKED, RECALL_ALL } recall_kind;

/* Gives the heap the streams' stashes. */
void buffer_caches_flush(heap *lender, recall_kind kind);

/* The stream has passed everything, and its uses are detached. */
void buffer_caches_close(stream *ended);

#endif
