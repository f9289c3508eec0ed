/* Cutting, joining and filing chunks, for the rest of this folder. All with the heap's lock. */
#ifndef MEMORY_CHUNK_H
#define MEMORY_CHUNK_H

#include "memory/heap.h"

/* Filing puts an unused chunk in the tree and list that its pending uses select, so unfile it before those change.
 * Filing also joins it to neighbours whose pending uses agree, after which `self` may be gone. */
void chunk_file(heap *owner, chunk *self);
void chunk_unfile(heap *owner, chunk *self);

/* Takes the first `size` bytes of a filed chunk, or all of it if it cannot be cut. */
chunk *chunk_carve(heap *owner, chunk *self, size_t size, bool keep_pending_uses);

/* Makes the unfiled chunk after `self` a part of it, with its pending uses. */
void chunk_absorb(chunk *self, chunk *next);

bool pending_use_add(arena *by, chunk *on, uint64_t count, dependencies at_use);
void pending_use_drop(chunk *on, pending_use *self);

static inline bool pending_use_is_sure(const pending_use *self) {
  return point_passed((point){self->arena->timeline, MAX(self->dependencies.host, self->dependencies.communication)});
}

static inline bool shapes_overlook(const shapes *self, size_t size) { return size < self->size / 8; }

static inline pending_use *oldest_pending_use(const arena *of) {
  tree_node *node = tree_first(&of->pending_uses);
  return node ? CONTAINER_OF(node, pending_use, by_count) : NULL;
}

static inline bool heap_is_within_limit(const heap *self, size_t more) {
  uint64_t counted = self->in_use + self->admitted;
  return counted <= self->limit && more <= self->limit - counted;
}

#endif
