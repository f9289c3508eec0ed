/* Choosing the chunk for a buffer, and the size of a new segment. */
#include "memory/chunk.h"

#define MIB ((size_t)1 << 20)
#define SMALLEST_LARGE (MIB / 4)
#define GRANULE (2 * MIB)

/* What a search for claimed memory may cost: pending chunks that it starts from, and chunks that it joins. */
enum { MOST_STARTS = 256, MOST_JOINED = 32 };

static size_t rounded(const heap *self, size_t size) {
  return (self->caches ? round_up(size, HEAP_ALIGNMENT) : size) + self->padding;
}

static size_class class_of(size_t size) { return size < SMALLEST_LARGE ? SMALL : LARGE; }

/* A chunk that cannot be cut may be an eighth too large. */
static bool suits(const heap *self, size_t available, size_t wanted) {
  return available >= wanted && (self->splits || available - wanted <= wanted / 8);
}

/* A recall passes over a stream whose lock is taken, but the program has released what that stream keeps. */
static void raise_peak(heap *self) {
  uint64_t used = self->in_use;
  LIST_EACH (link, &self->debtors) {
    arena *debtor = CONTAINER_OF(link, arena, debt);
    store_relaxed(&debtor->overdue, true);
    used -= load_relaxed(&debtor->kept);
  }
  self->peak_in_use = MAX(self->peak_in_use, used);
}

/* Drops the lock. */
static chunk *hand_out(heap *self, chunk *taken, size_t size) {
  if (taken) {
    self->in_use += size;
    if (self->in_use > self->peak_in_use) raise_peak(self);
    store_relaxed(&self->unused, load_relaxed(&self->unused) - size);
  }
  lock_drop(&self->lock);
  return taken;
}

static chunk *take_best(heap *self, size_t size, arena *own, bool recalled) {
  if (!self->caches) return NULL;
  size_t wanted = rounded(self, size);
  lock_take(&self->lock);
  tree_node *best = own ? tree_at_least(&own->chunks[class_of(wanted)], wanted) : NULL;
  tree_node *free = best && best->start == wanted ? NULL : tree_at_least(&self->free[class_of(wanted)], wanted);
  if (free && (!best || free->start < best->start)) best = free;
  bool needs_recall = !recalled && self->debtors.first && self->in_use + size > self->peak_in_use;
  bool found = best && suits(self, best->start, wanted) && !needs_recall;
  return hand_out(self, found ? chunk_carve(self, CONTAINER_OF(best, chunk, by_size), wanted, false) : NULL, size);
}

chunk *heap_take(heap *self, size_t size, arena *own) { return take_best(self, size, own, false); }

chunk *heap_take_recalled(heap *self, size_t size) { return take_best(self, size, NULL, true); }

static bool may_wait_for(const taker *who, const claim *other) {
  const arena *by = other->arena;
  if (!who->may_wait || by->communicates || by->device_id != who->device_id) return false;
  return (by->role == WEIR_ROLE_CONTROL) == (who->role == WEIR_ROLE_CONTROL) && claim_is_sure(other);
}

/* Counts each claim that takes a wait, though some may be on one stream. */
static bool may_have(const taker *who, const chunk *each, size_t *waits) {
  if (!each || each->in_use) return false;
  for (const claim *other = each->claims; other; other = other->next) {
    if (other->arena->timeline != who->timeline && (!may_wait_for(who, other) || ++*waits > MOST_REUSE_WAITS))
      return false;
  }
  return true;
}

static bool starts_a_run(const heap *self, const chunk *first, size_t wanted, const taker *who) {
  size_t found = 0;
  size_t waits = 0;
  for (int joined = 0; found < wanted && joined < MOST_JOINED && may_have(who, first, &waits); joined++) {
    found += first->size;
    first = first->after;
  }
  return suits(self, found, wanted);
}

static chunk *take_run(heap *self, size_t wanted, const taker *who) {
  int starts = 0;
  LIST_EACH (link, &self->pending_chunks) {
    chunk *first = CONTAINER_OF(link, chunk, link);
    if (starts++ == MOST_STARTS) break;
    if (first->segment->class != class_of(wanted)) continue;
    if (first->before && !first->before->in_use && !first->before->claims) first = first->before;
    if (!starts_a_run(self, first, wanted, who)) continue;
    chunk *taken = chunk_carve(self, first, wanted, true);
    while (taken->size < wanted) chunk_absorb(self, taken, chunk_carve(self, taken->after, wanted - taken->size, true));
    return taken;
  }
  return NULL;
}

chunk *heap_take_claimed(heap *self, size_t size, const taker *who) {
  if (!self->caches) return NULL;
  taker patient = *who;
  patient.may_wait = false;
  lock_take(&self->lock);
  chunk *taken = take_run(self, rounded(self, size), &patient);
  if (!taken && who->may_wait) taken = take_run(self, rounded(self, size), who);
  return hand_out(self, taken, size);
}

size_t heap_foreign_claims(heap *self, const chunk *taken, const timeline *own, point out_points[MOST_REUSE_WAITS]) {
  size_t count = 0;
  lock_take(&self->lock);
  for (const claim *each = taken->claims; each; each = each->next) {
    timeline *line = each->arena->timeline;
    if (line != own) out_points[count++] = (point){timeline_retain(line), each->by_count.start};
  }
  lock_drop(&self->lock);
  return count;
}

/* A large segment grows with the heap, since few large ones waste less between chunks than many small ones. */
segment heap_plan_segment(heap *self, size_t size, bool exact) {
  size_t wanted = rounded(self, size);
  if (exact || !self->splits) return (segment){wanted, class_of(wanted)};
  if (class_of(wanted) == SMALL) return (segment){GRANULE, SMALL};
  lock_take(&self->lock);
  size_t share = MIN(self->in_use / 16, load_relaxed(&self->cap) / 4);
  lock_drop(&self->lock);
  return (segment){round_up(MAX(wanted, share), GRANULE), LARGE};
}

chunk *heap_take_new(heap *self, size_t size, segment *added) {
  lock_take(&self->lock);
  chunk *whole = chunk_new(self);
  if (!whole) return hand_out(self, NULL, size);
  *whole = (chunk){.segment = added, .size = added->size};
  chunk_file(self, whole);
  store_relaxed(&self->unused, load_relaxed(&self->unused) + added->size);
  self->peak_reserved = MAX(self->peak_reserved, self->in_use + load_relaxed(&self->unused));
  self->driver_allocs++;
  return hand_out(self, chunk_carve(self, whole, rounded(self, size), false), size);
}

/* Free segments that were all too small for this buffer are the mark of sizes that have grown. */
bool heap_is_bloated(heap *self, size_t size, size_t growth) {
  lock_take(&self->lock);
  uint64_t needed = MAX(self->peak_in_use, self->in_use + size);
  uint64_t reserved = self->in_use + load_relaxed(&self->unused) + growth;
  bool bloated = reserved > self->peak_reserved && reserved > needed + needed / 8 + 4 * GRANULE;
  lock_drop(&self->lock);
  return bloated;
}
