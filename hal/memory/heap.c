/* How memory comes back to a heap, and leaves it. */
#include <stdlib.h>

#include "memory/chunk.h"

void heap_init(heap *self, bool caches, bool splits, uint64_t cap) {
  *self = (heap){.lock.rank = RANK_RECORDS,
                 .caches = caches,
                 .splits = caches && splits,
                 .alignment = HEAP_ALIGNMENT,
                 .largest = SIZE_MAX,
                 .granule = HEAP_GRANULE,
                 .cap = caches ? cap : 0,
                 .limit = UINT64_MAX};
}

static void note_shape(shapes *self, size_t size) {
  if (size == self->size) {
    self->run += MIN(size, UINT64_MAX - self->run);
    self->smaller = 0;
  } else if (!shapes_overlook(self, size) || (self->smaller += size) > self->size) {
    *self = (shapes){.size = size, .run = self->size ? 0 : UINT64_MAX};
  }
}

void heap_give_back(heap *self, chunk *used, size_t size) {
  lock_take(&self->lock);
  assert(used->in_use && self->in_use >= size);
  if (used->pending_uses) note_shape(&self->shapes, size);
  self->in_use -= size;
  store_relaxed(&self->unused, load_relaxed(&self->unused) + size);
  chunk_file(self, used);
  lock_drop(&self->lock);
}

void heap_withhold(heap *self, size_t size) {
  lock_take(&self->lock);
  note_shape(&self->shapes, size);
  self->in_use -= size;
  self->pending += size;
  store_relaxed(&self->unused, load_relaxed(&self->unused) + size);
  lock_drop(&self->lock);
}

void heap_give_back_withheld(heap *self, chunk *used, size_t size) {
  lock_take(&self->lock);
  self->pending -= size;
  chunk_file(self, used);
  lock_drop(&self->lock);
}

bool heap_set_aside(arena *to, size_t bytes) {
  heap *self = to->heap;
  lock_take(&self->lock);
  bool granted = !self->searches && !heap_is_over_cap(self, bytes - to->set_aside) && heap_is_within_limit(self, 0);
  if (granted) {
    if (!to->set_aside) list_append(&self->caching_arenas, &to->cache_link);
    store_relaxed(&self->set_aside, load_relaxed(&self->set_aside) + bytes - to->set_aside);
    to->set_aside = bytes;
  }
  lock_drop(&self->lock);
  return granted;
}

void heap_end_set_aside(arena *by) {
  heap *self = by->heap;
  if (!by->set_aside) return;
  lock_take(&self->lock);
  list_remove(&self->caching_arenas, &by->cache_link);
  store_release(&self->set_aside, load_relaxed(&self->set_aside) - by->set_aside);
  self->total_allocated += by->reused;
  by->set_aside = by->reused = 0;
  lock_drop(&self->lock);
}

timeline *heap_first_caching(heap *self, size_t *out_count) {
  lock_take(&self->lock);
  list_link *link = self->caching_arenas.first;
  timeline *first = link ? timeline_retain(CONTAINER_OF(link, arena, cache_link)->timeline) : NULL;
  if (out_count) *out_count = list_length(&self->caching_arenas);
  lock_drop(&self->lock);
  return first;
}

static void drop_passed(heap *self, pending_use *passed) {
  if (self->stall.arena == passed->arena) self->stall = (stall){0};
  pending_use_drop(passed->chunk, passed);
}

static void drop_pending_uses_up_to(arena *self, uint64_t reached) {
  for (pending_use *oldest = NULL; (oldest = oldest_pending_use(self)) && oldest->by_count.start <= reached;) {
    chunk *pending = oldest->chunk;
    if (!pending->in_use) chunk_unfile(self->heap, pending);
    drop_passed(self->heap, oldest);
    /* Drop other streams' passed uses too, or filing might merge them with a neighbour's unfinished ones. */
    for (pending_use *other = pending->pending_uses, *next = NULL; other; other = next) {
      next = other->next;
      if (point_passed((point){other->arena->timeline, other->by_count.start})) drop_passed(self->heap, other);
    }
    if (!pending->in_use) chunk_file(self->heap, pending);
  }
}

static void sweep_arena(arena *self) { drop_pending_uses_up_to(self, load_acquire(&self->timeline->reached)); }

bool heap_add_pending_use(arena *by, chunk *used, uint64_t count, dependencies at_use, bool communicates) {
  enum { MOST_PENDING_USES = 64, SWEEP_EVERY = 256 };
  int pending_uses = 0;
  lock_take(&by->heap->lock);
  /* Otherwise the records of small buffers would pile up until the segments are full. */
  if (++by->uses_added % SWEEP_EVERY == 0) sweep_arena(by);
  by->communicates = communicates;
  for (const pending_use *each = used->pending_uses; each; each = each->next) pending_uses++;
  bool added = pending_uses < MOST_PENDING_USES && pending_use_add(by, used, count, at_use);
  lock_drop(&by->heap->lock);
  return added;
}

static void ask_next_arenas(heap *self, void (*ask)(point newest)) {
  point newest[ARENAS_AT_A_TIME];
  size_t count = 0;
  list_link *link = self->arenas.first;
  for (size_t seen = 0; link && seen < ARENAS_AT_A_TIME; seen++, link = link->next) {
    const arena *each = CONTAINER_OF(link, arena, link);
    if (each->timeline->polled) newest[count++] = (point){timeline_retain(each->timeline), each->newest};
  }
  if (!count) return;
  lock_drop(&self->lock);
  while (count--) {
    ask(newest[count]);
    timeline_release(newest[count].timeline);
  }
  lock_take(&self->lock);
}

void heap_sweep(heap *self, bool all, void (*ask)(point newest)) {
  lock_take(&self->lock);
  for (size_t left = all ? self->arena_count : MIN(self->arena_count, ARENAS_AT_A_TIME); left;) {
    if (ask) ask_next_arenas(self, ask);
    for (size_t step = 0; left && step < ARENAS_AT_A_TIME; step++, left--) {
      list_link *link = list_pop(&self->arenas);
      if (link) list_append(&self->arenas, link);
      if (link) sweep_arena(CONTAINER_OF(link, arena, link));
    }
  }
  lock_drop(&self->lock);
}

void arena_close(arena *self) {
  lock_take(&self->heap->lock);
  drop_pending_uses_up_to(self, TIMELINE_END);
  if (self->heap->stall.arena == self) self->heap->stall = (stall){0};
  lock_drop(&self->heap->lock);
}

segment *heap_evict(heap *self) {
  lock_take(&self->lock);
  chunk *whole = self->idle_chunks.first ? CONTAINER_OF(self->idle_chunks.first, chunk, link) : NULL;
  segment *evicted = whole ? whole->segment : NULL;
  if (whole) {
    chunk_unfile(self, whole);
    free(whole);
    store_relaxed(&self->unused, load_relaxed(&self->unused) - evicted->size);
    if (evicted->tier == SMALL) self->in_small_segments -= evicted->size;
    self->driver_frees++;
  }
  lock_drop(&self->lock);
  return evicted;
}
