/* How memory comes back to a heap, and leaves it. */
#include <stdlib.h>

#include "memory/chunk.h"

void heap_init(heap *self, bool caches, bool splits, uint64_t cap) {
  *self = (heap){.caches = caches, .splits = caches && splits, .cap = caches ? cap : 0, .limit = UINT64_MAX};
}

void heap_destroy(heap *self) {
  for (chunk *spare = NULL; (spare = self->spare_chunks); free(spare)) self->spare_chunks = spare->after;
  for (pending_use *spare = NULL; (spare = self->spare_pending_uses); free(spare))
    self->spare_pending_uses = spare->next;
}

weir_memory_stats heap_stats(heap *self) {
  lock_take(&self->lock);
  weir_memory_stats stats = {
      .in_use = self->in_use,
      .pending = self->pending,
      .cached = load_relaxed(&self->unused) - self->pending,
      .peak_in_use = MAX(self->peak_in_use, self->in_use), /* another thread may have raced with raise_peak */
      .peak_reserved = self->peak_reserved,
      .driver_allocs = self->driver_allocs,
      .driver_frees = self->driver_frees,
      .cap = load_relaxed(&self->cap),
      .limit = self->limit,
  };
  lock_drop(&self->lock);
  return stats;
}

bool heap_add_pending_use(arena *by, chunk *used, uint64_t count, dependencies at_use, bool communicates) {
  enum { MOST_PENDING_USES = 64 };
  int pending_uses = 0;
  lock_take(&by->heap->lock);
  by->communicates = communicates;
  for (const pending_use *each = used->pending_uses; each; each = each->next) pending_uses++;
  bool added = pending_uses < MOST_PENDING_USES && pending_use_add(by, used, count, at_use);
  lock_drop(&by->heap->lock);
  return added;
}

static void note_shape(shapes *self, size_t size) {
  if (size == self->size) {
    self->run += MIN(size, UINT64_MAX - self->run);
    self->smaller = 0;
  } else if (!shapes_overlook(self, size) || (self->smaller += size) > self->size) {
    *self = (shapes){.size = size, .run = self->size ? 0 : UINT64_MAX};
  }
}

static void take_back(heap *self, chunk *used, size_t size) {
  if (used->pending_uses) note_shape(&self->shapes, size);
  self->in_use -= size;
  store_relaxed(&self->unused, load_relaxed(&self->unused) + size);
  chunk_file(self, used);
}

void heap_give_back(heap *self, chunk *used, size_t size) {
  lock_take(&self->lock);
  take_back(self, used, size);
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

void heap_give_back_kept(arena *by, chunk *used, size_t size) {
  lock_take(&by->heap->lock);
  store_relaxed(&by->kept, load_relaxed(&by->kept) - size);
  take_back(by->heap, used, size);
  lock_drop(&by->heap->lock);
}

bool heap_lend(arena *to, size_t credit) {
  heap *self = to->heap;
  lock_take(&self->lock);
  bool granted = !heap_is_over_cap(self, credit - to->credit) && heap_is_within_limit(self, 0);
  if (granted) {
    if (!to->credit) list_append(&self->debtors, &to->debt);
    store_relaxed(&self->lent, load_relaxed(&self->lent) + credit - to->credit);
    to->credit = credit;
  }
  lock_drop(&self->lock);
  return granted;
}

void heap_repay(arena *by) {
  heap *self = by->heap;
  if (!by->credit) return;
  lock_take(&self->lock);
  list_remove(&self->debtors, &by->debt);
  store_release(&self->lent, load_relaxed(&self->lent) - by->credit);
  by->credit = 0;
  store_relaxed(&by->overdue, false);
  lock_drop(&self->lock);
}

/* Each stays in the list until it has repaid, so that a second caller does not go on before the memory is back. */
void heap_each_debtor(heap *self, bool (*visit)(heap *lender, timeline *debtor)) {
  size_t passed_over = 0;
  lock_take(&self->lock);
  for (size_t left = list_length(&self->debtors); left; left--) {
    list_link *next = self->debtors.first;
    for (size_t step = 0; next && step < passed_over; step++) next = next->next;
    if (!next) break;
    timeline *debtor = timeline_retain(CONTAINER_OF(next, arena, debt)->timeline);
    lock_drop(&self->lock);
    passed_over += !visit(self, debtor);
    timeline_release(debtor);
    lock_take(&self->lock);
  }
  lock_drop(&self->lock);
}

static void drop_passed(heap *self, pending_use *passed) {
  if (self->stall.arena == passed->arena) self->stall = (stall){0};
  pending_use_drop(passed);
}

static void drop_pending_uses_up_to(arena *self, uint64_t reached) {
  for (pending_use *oldest = NULL; (oldest = oldest_pending_use(self)) && oldest->by_count.start <= reached;) {
    chunk *pending = oldest->chunk;
    if (!pending->in_use) chunk_unfile(self->heap, pending);
    drop_passed(self->heap, oldest);
    /* Other streams' pending uses go now if they can, or filing might join them to a neighbour's that has yet to pass.
     */
    for (pending_use *other = pending->pending_uses, *next = NULL; other; other = next) {
      next = other->next;
      if (point_passed((point){other->arena->timeline, other->by_count.start})) drop_passed(self->heap, other);
    }
    if (!pending->in_use) chunk_file(self->heap, pending);
  }
}

static void sweep_arena(arena *self) { drop_pending_uses_up_to(self, load_acquire(&self->timeline->reached)); }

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
    chunk_delete(self, whole);
    store_relaxed(&self->unused, load_relaxed(&self->unused) - evicted->size);
    self->driver_frees++;
  }
  lock_drop(&self->lock);
  return evicted;
}
