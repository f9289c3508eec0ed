#include "core/account.h"

#include <stdlib.h>

#include "core/native.h"

/* NULL without memory. */
static account *find_or_open(stream *of, const buffer *used) {
  account *self = account_find(of, buffer_heap(used));
  if (LIKELY(self) || !(self = malloc(sizeof *self))) return self;
  *self = (account){
      .arena = {.heap = buffer_heap(used), .timeline = &of->timeline, .device_id = of->device_id, .role = of->role},
      .next = of->accounts,
      .owner = used->resource.device};
  device_retain(self->owner);
  return of->accounts = self;
}

bool account_claim(stream *by, const use *last) {
  const buffer *used = buffer_of_use(last);
  account *self = find_or_open(by, used);
  return self &&
         heap_claim(&self->arena, used->chunk, load_relaxed(&last->last_use), last->doubts, stream_communicates(by));
}

/* Ends the release of the oldest, all under the stream's lock. False if there is no memory for its claim. */
static bool evict(stream *of, account *self) {
  use *last = &self->stashed[0]->resource.first_use;
  if (last->in_table && !account_claim(of, last) &&
      !point_passed((point){&of->timeline, load_relaxed(&last->last_use)}))
    return false;
  buffer *oldest = account_unstash_at(self, 0);
  if (last->in_table) use_leave_table(last);
  buffer_withdraw(oldest);
  heap_give_back_kept(&self->arena, oldest->chunk, oldest->size);
  slot_give_back(&buffer_table, &oldest->resource.slot);
  stream_release(of);
  device_release(self->owner);
  return true;
}

account *account_make_room(stream *of, const buffer *released) {
  account *self = find_or_open(of, released);
  if (!self || (self->stashed_count == STASH_BUFFERS && !evict(of, self))) return NULL;
  size_t needed = load_relaxed(&self->arena.kept) + released->size;
  return needed <= self->arena.credit || heap_lend(&self->arena, needed) ? self : NULL;
}

static void evict_all(stream *of, account *self) {
  while (self->stashed_count && evict(of, self)) continue;
}

static void empty_stash(stream *of, account *self) {
  evict_all(of, self);
  if (!self->stashed_count) heap_repay(&self->arena);
}

chunk *account_take_chunk(stream *of, account *self, size_t size) {
  /* Otherwise the stash would go unused until the next recall. */
  if (UNLIKELY(load_relaxed(&self->arena.overdue))) empty_stash(of, self);
  chunk *taken = heap_take(self->arena.heap, size, &self->arena);
  if (taken || !self->stashed_count) return taken;
  evict_all(of, self);
  return heap_take(self->arena.heap, size, &self->arena);
}

/* Drops the stream's lock. */
static bool repay(heap *lender, stream *of) {
  account *self = account_find(of, lender);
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

void accounts_recall(heap *lender, recall_kind kind) {
  if (load_acquire(&lender->lent)) heap_each_debtor(lender, kind == RECALL_ALL ? recall : recall_if_free);
}

void accounts_close(stream *ended) {
  if (!ended->accounts) return;
  lock_take(&ended->slot.lock);
  account *closed = ended->accounts;
  ended->accounts = NULL;
  for (account *each = closed; each; each = each->next) empty_stash(ended, each);
  lock_drop(&ended->slot.lock);
  for (account *each = NULL; (each = closed); free(each)) {
    closed = each->next;
    arena_close(&each->arena);
    device_release(each->owner);
  }
}
