#include "stream/buffer_cache.h"

#include <stdlib.h>

#include "native/native.h"

/* NULL without memory. */
static buffer_cache *find_or_open(stream *of, const buffer *used) {
  buffer_cache *self = buffer_cache_find(of, buffer_heap(used));
  if (LIKELY(self) || !(self = malloc(sizeof *self))) return self;
  *self = (buffer_cache){
      .arena = {.heap = buffer_heap(used), .timeline = &of->timeline, .device_id = of->device_id, .role = of->role},
      .next = of->buffer_caches,
      .owner = used->resource.device};
  device_retain(self->owner);
  return of->buffer_caches = self;
}

bool buffer_cache_add_pending_use(stream *by, const use *last) {
  const buffer *used = buffer_of_use(last);
  buffer_cache *self = find_or_open(by, used);
  return self && heap_add_pending_use(&self->arena, used->chunk, load_relaxed(&last->last_use), last->dependencies,
                                      stream_communicates(by));
}

/* Ends the release of the oldest, all under the stream's lock. False if there is no memory for its pending use. */
static bool evict(stream *of, buffer_cache *self) {
  use *last = &self->stashed[0]->resource.first_use;
  if (last->in_table && !buffer_cache_add_pending_use(of, last) &&
      !point_passed((point){&of->timeline, load_relaxed(&last->last_use)}))
    return false;
  buffer *oldest = buffer_cache_take_at(self, 0);
  if (last->in_table) use_leave_table(last);
  buffer_withdraw(oldest);
  heap_give_back_kept(&self->arena, oldest->chunk, oldest->size);
  slot_give_back(&buffer_table, &oldest->resource.slot);
  stream_release(of);
  device_release(self->owner);
  return true;
}

buffer_cache *buffer_cache_make_room(stream *of, const buffer *released) {
  buffer_cache *self = find_or_open(of, released);
  if (!self || (self->stashed_count == MOST_CACHED_BUFFERS && !evict(of, self))) return NULL;
  size_t needed = load_relaxed(&self->arena.kept) + released->size;
  return needed <= self->arena.credit || heap_lend(&self->arena, needed) ? self : NULL;
}

static void evict_all(stream *of, buffer_cache *self) {
  while (self->stashed_count && evict(of, self)) continue;
}

static void empty_stash(stream *of, buffer_cache *self) {
  evict_all(of, self);
  if (!self->stashed_count) heap_repay(&self->arena);
}

chunk *buffer_cache_take_chunk(stream *of, buffer_cache *self, size_t size) {
  /* Otherwise the stash would go unused until the next recall. */
  if (UNLIKELY(load_relaxed(&self->arena.overdue))) empty_stash(of, self);
  chunk *taken = heap_take(self->arena.heap, size, &self->arena);
  if (taken || !self->stashed_count) return taken;
  evict_all(of, self);
  return heap_take(self->arena.heap, size, &self->arena);
}

/* Drops the stream's lock. */
static bool repay(heap *lender, stream *of) {
  buffer_cache *self = buffer_cache_find(of, lender);
  if (self) empty_stash(of, self);
  bool repaid = !self || !self->arena.credit;
  lock_drop(&of->slot.lock);
  return repaid;
}

static bool recall(heap *lender, timeline *debtor) {
  stream *of = stream_of_timeline(debtor);
  lock_take(&of->slot.lock);
  return repay(lender, of);
}

static bool recall_if_free(heap *lender, timeline *debtor) {
  stream *of = stream_of_timeline(debtor);
  return lock_try(&of->slot.lock) && repay(lender, of);
}

void buffer_caches_flush(heap *lender, recall_kind kind) {
  if (load_acquire(&lender->lent)) heap_each_debtor(lender, kind == RECALL_ALL ? recall : recall_if_free);
}

void buffer_caches_close(stream *ended) {
  if (!ended->buffer_caches) return;
  lock_take(&ended->slot.lock);
  buffer_cache *closed = ended->buffer_caches;
  ended->buffer_caches = NULL;
  for (buffer_cache *each = closed; each; each = each->next) empty_stash(ended, each);
  lock_drop(&ended->slot.lock);
  for (buffer_cache *each = NULL; (each = closed); free(each)) {
    closed = each->next;
    arena_close(&each->arena);
    device_release(each->owner);
  }
}
