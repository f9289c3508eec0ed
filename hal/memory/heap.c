/* How memory comes back to a heap, and leaves it. */
#include <stdlib.h>

#include "memory/chunk.h"

void heap_init(heap *self, bool caches, bool splits, uint64_t cap) {
  *self = (heap){.caches = caches, .splits = caches && splits, .cap = caches ? cap : 0};
}

void heap_destroy(heap *self) {
  for (chunk *spare = NULL; (spare = self->spare_chunks); free(spare)) self->spare_chunks = spare->after;
  for (claim *spare = NULL; (spare = self->spare_claims); free(spare)) self->spare_claims = spare->next;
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
  };
  lock_drop(&self->lock);
  return stats;
}

bool heap_claim(arena *by, chunk *used, uint64_t count, doubts at_use, bool communicates) {
  enum { MOST_CLAIMS = 64 };
  int claims = 0;
  lock_take(&by->heap->lock);
  by->communicates = communicates;
  for (const claim *each = used->claims; each; each = each->next) claims++;
  bool added = claims < MOST_CLAIMS && claim_add(by, used, count, at_use);
  lock_drop(&by->heap->lock);
  return added;
}

static void take_back(heap *self, chunk *used, size_t size) {
  self->in_use -= size;
  store_relaxed(&self->unused, load_relaxed(&self->unused) + size);
  chunk_file(self, used);
}

void heap_give_back(heap *self, chunk *used, size_t size) {
  lock_take(&self->lock);
  take_back(self, used, size);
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
  bool granted = !heap_is_over_cap(self, credit - to->credit);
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

static claim *oldest_claim(const arena *of) {
  tree_node *node = tree_first(&of->claims);
  return node ? CONTAINER_OF(node, claim, by_count) : NULL;
}

static void drop_claims_up_to(arena *self, uint64_t reached) {
  for (claim *oldest = NULL; (oldest = oldest_claim(self)) && oldest->by_count.start <= reached;) {
    chunk *claimed = oldest->chunk;
    if (!claimed->in_use) chunk_unfile(self->heap, claimed);
    claim_drop(oldest);
    if (!claimed->in_use) chunk_file(self->heap, claimed);
  }
}

void heap_sweep(heap *self) {
  lock_take(&self->lock);
  /* Dropping one arena's claims joins chunks, but never takes the last claim of another. */
  for (list_link *link = self->arenas.first, *next = NULL; link; link = next) {
    arena *each = CONTAINER_OF(link, arena, link);
    next = link->next;
    drop_claims_up_to(each, load_acquire(&each->timeline->reached));
  }
  lock_drop(&self->lock);
}

void arena_close(arena *self) {
  lock_take(&self->heap->lock);
  drop_claims_up_to(self, TIMELINE_END);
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

point heap_next_release(heap *self, bool even_communication) {
  point next = {0};
  lock_take(&self->lock);
  for (list_link *link = self->arenas.first; link && !next.timeline; link = link->next) {
    arena *each = CONTAINER_OF(link, arena, link);
    const claim *oldest = oldest_claim(each);
    if (even_communication ? point_passed((point){each->timeline, oldest->doubts.program})
                           : !each->communicates && claim_is_sure(oldest)) {
      next = (point){timeline_retain(each->timeline), oldest->by_count.start};
    }
  }
  lock_drop(&self->lock);
  return next;
}

/* The list turns, since it may change while the lock is dropped. */
void heap_each_polled(heap *self, void (*visit)(point newest)) {
  lock_take(&self->lock);
  size_t left = list_length(&self->arenas);
  for (list_link *link = NULL; left-- && (link = list_pop(&self->arenas));) {
    arena *each = CONTAINER_OF(link, arena, link);
    list_append(&self->arenas, link);
    if (!each->timeline->polled) continue;
    point newest = {timeline_retain(each->timeline), each->newest};
    lock_drop(&self->lock);
    visit(newest);
    timeline_release(newest.timeline);
    lock_take(&self->lock);
  }
  lock_drop(&self->lock);
}
