/* What a stream keeps for each heap that it has used: its pending uses, and a cache of buffers.
 *
 * The cache holds the last few small buffers that this stream alone used and that were then released. They stay whole,
 * with their slot, chunk, address and use, so the next allocation of the same size touches nothing that other streams
 * share. Whoever needs the heap's true state flushes the caches first. */
#ifndef STREAM_BUFFER_CACHE_H
#define STREAM_BUFFER_CACHE_H

#include "stream/stream.h"

enum { MOST_CACHED_BUFFERS = 16, LARGEST_CACHED = 4 << 20 };

/* Under the stream's lock. */
typedef struct buffer_cache {
  arena arena;
  struct buffer_cache *next;
  device *owner;
  size_t count, bytes;
  buffer *buffers[MOST_CACHED_BUFFERS]; /* oldest first */
} buffer_cache;

/* ---- With the stream's lock ---- */

/* NULL if it has none for that heap. */
HOT_INLINE buffer_cache *buffer_cache_find(const stream *of, const heap *with) {
  assert(lock_is_held(&of->slot.lock));
  buffer_cache *found = of->buffer_caches;
  while (found && found->arena.heap != with) found = found->next;
  return found;
}

/* Notes that the stream has yet to pass that use of its buffer's chunk. False without memory. */
bool buffer_cache_add_pending_use(stream *by, const use *last);

/* An allocation may reuse memory that another stream has yet to pass, behind a wait that a cancellation drops (M6).
 * This gives such a point, retained, of the stream's live and cached buffers; or none. */
point buffers_unpassed_reuse(stream *of);

/* heap_take, which empties the cache if that is needed. */
chunk *buffer_cache_take_chunk(stream *of, buffer_cache *self, size_t size);

/* NULL if the stream has no room for the buffer, which is small. */
buffer_cache *buffer_cache_make_room(stream *of, const buffer *released);

/* Takes a buffer whose handle is stale, and whose only use is by this stream. False if it must go to the heap. */
HOT_INLINE bool buffer_cache_put(stream *of, buffer *released) {
  buffer_cache *self = buffer_cache_find(of, buffer_heap(released));
  bool has_room = self && self->count < MOST_CACHED_BUFFERS && self->bytes + released->size <= self->arena.set_aside;
  if (UNLIKELY(!has_room) && !(self = buffer_cache_make_room(of, released))) return false;
  self->buffers[self->count++] = released;
  self->bytes += released->size;
  return true;
}

HOT_INLINE buffer *buffer_cache_take_at(buffer_cache *self, size_t index) {
  buffer *taken = self->buffers[index];
  for (self->count--; index < self->count; index++) self->buffers[index] = self->buffers[index + 1];
  self->bytes -= taken->size;
  return taken;
}

/* The newest cached buffer of exactly that size, or NULL. */
HOT_INLINE buffer *buffer_cache_take(buffer_cache *self, size_t size) {
  for (size_t index = self->count; index--;) {
    if (self->buffers[index]->size != size) continue;
    self->arena.reused += size;
    return buffer_cache_take_at(self, index);
  }
  return NULL;
}

/* ---- With no lock ---- */

/* Gives the heap all that streams have cached. */
void buffer_caches_flush(heap *to);

/* For a stream that may have used a retired segment, which only the heap knows not to hand out. */
void buffer_caches_turn_off(stream *of);

/* The stream has passed everything, and its uses are detached. */
void buffer_caches_close(stream *ended);

#endif
