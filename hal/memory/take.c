/* Choosing the chunk for a buffer, and the size of a new segment. */
#include <stdlib.h>

#include "memory/chunk.h"

#define MIB ((size_t)1 << 20)
#define SMALLEST_LARGE (MIB / 4)
#define LARGEST_LARGE (32 * MIB)

/* Bounds on a search for pending memory: the chunks that it starts from, and the chunks that it joins. */
enum { MOST_STARTS = 256, MOST_JOINED = 32 };

HOT_INLINE size_t rounded(const heap *self, size_t size) {
  size_t whole = self->caches ? round_up(size, self->alignment) : size;
  if (UNLIKELY(heap_pads(self, size))) return whole + self->padding;
  return LIKELY(whole <= self->largest) ? whole : MAX(size, self->largest);
}

static size_tier large_tier_of(uint64_t size) {
  size_tier tier = LARGE;
  for (uint64_t most = LARGEST_LARGE; most < size && tier + 1 < SIZE_TIERS; most *= 2) tier++;
  return tier;
}

static size_tier tier_of(size_t size) { return size < SMALLEST_LARGE ? SMALL : large_tier_of(size); }

static uint64_t most_around(size_t wanted) { return MIN(wanted, UINT64_MAX / 64) * 64; }

typedef struct tiers {
  size_tier first, last;
} tiers;

/* A buffer may lie in a segment of about its own size, or in one that is modest next to both it and the heap. */
HOT_INLINE tiers tiers_for(const heap *self, size_t wanted, bool any_segment) {
  if (any_segment) return (tiers){SMALL, SIZE_TIERS - 1};
  if (wanted < SMALLEST_LARGE) return (tiers){SMALL, SMALL};
  return (tiers){LARGE, large_tier_of(MAX(wanted + wanted / 2, MIN(self->peak_in_use / 8, most_around(wanted))))};
}

/* A chunk that cannot be cut may be an eighth too large. */
static bool suits(const heap *self, size_t available, size_t wanted) {
  return available >= wanted && (self->splits || available - wanted <= wanted / 8);
}

/* Drops the lock. */
static chunk *hand_out(heap *self, chunk *taken, size_t size) {
  if (taken) {
    self->in_use += size;
    self->total_allocated += size;
    if (self->in_use > self->shown_peak_in_use) {
      self->shown_peak_in_use = self->in_use;
      self->peak_in_use = MAX(self->peak_in_use, self->in_use);
    }
    store_relaxed(&self->unused, load_relaxed(&self->unused) - size);
  }
  lock_drop(&self->lock);
  return taken;
}

/* Drops the lock. */
static chunk *hand_out_admitted(heap *self, chunk *taken, size_t size) {
  if (taken) self->admitted -= size;
  return hand_out(self, taken, size);
}

HOT_INLINE tree_node *earlier(tree_node *a, tree_node *b) { return a && (!b || a->start <= b->start) ? a : b; }

/* Takes `wanted` bytes from `first` and the chunks after it, none of which is in use. */
static chunk *carve_run(heap *self, chunk *first, size_t wanted, bool keep_pending_uses) {
  chunk *taken = chunk_carve(self, first, wanted, keep_pending_uses);
  while (taken->size < wanted)
    chunk_absorb(taken, chunk_carve(self, taken->after, wanted - taken->size, keep_pending_uses));
  return taken;
}

static bool is_free(const chunk *each) { return each && !each->in_use && !each->pending_uses; }

static bool is_free_or_own(const chunk *each, const arena *own) {
  if (!each || each->in_use) return false;
  return !each->pending_uses || (each->pending_uses->arena == own && !each->pending_uses->next);
}

/* The start of the first run of free chunks and the arena's own that fits, if it is no later than `single`. Such chunks
 * are not joined, since other streams may take only the free ones. If their own stream saw them apart too, its buffers'
 * places would depend on how far its work had come, and a program that repeats itself could grow the heap at any step.
 */
static chunk *first_run(const arena *own, size_tier tier, size_t wanted, const tree_node *single) {
  uint64_t end = single ? single->start + 1 : UINT64_MAX;
  tree_node *node = tree_first(&own->chunks[tier]);
  for (int starts = 0; node && node->start < end && starts < MOST_STARTS; starts++) {
    chunk *first = CONTAINER_OF(node, chunk, by_fit);
    if (is_free(first->before)) first = first->before;
    const chunk *each = first;
    size_t found = 0;
    for (int joined = 0; found < wanted && joined < MOST_JOINED && is_free_or_own(each, own); joined++) {
      found += each->size;
      each = each->after;
    }
    if (found >= wanted) return first;
    node = tree_next_overlap(&own->chunks[tier], 0, end, tree_place_of(node));
  }
  return NULL;
}

/* Where chunks can be cut, takes the first fit in the oldest segment; otherwise the smallest. Long-lived buffers thus
 * gather in a few segments, whereas best fit would leave each in the tail of a different one. */
HOT_INLINE chunk *take_fit(heap *self, size_t size, arena *own, bool any_segment) {
  size_t wanted = rounded(self, size);
  tiers allowed = tiers_for(self, wanted, any_segment);
  tree_node *best = NULL;
  for (size_tier tier = allowed.first; tier <= allowed.last && !best; tier++) {
    best = earlier(own ? tree_first_reaching(&own->chunks[tier], wanted) : NULL,
                   tree_first_reaching(&self->free[tier], wanted));
    /* Small buffers are too many for this search, and waste too little to need it. */
    chunk *run = own && self->splits && tier != SMALL ? first_run(own, tier, wanted, best) : NULL;
    if (run) return carve_run(self, run, wanted, false);
  }
  bool found = best && suits(self, best->end, wanted);
  return found ? chunk_carve(self, CONTAINER_OF(best, chunk, by_fit), wanted, false) : NULL;
}

chunk *heap_take(heap *self, size_t size, arena *own) {
  if (!self->caches) return NULL;
  lock_take(&self->lock);
  bool needs_flush = self->caching_arenas.first && self->in_use + size > self->shown_peak_in_use;
  bool allowed = !needs_flush && heap_is_within_limit(self, size);
  return hand_out(self, allowed ? take_fit(self, size, own, false) : NULL, size);
}

void heap_begin_search(heap *self) {
  lock_take(&self->lock);
  self->searches++;
  lock_drop(&self->lock);
}

void heap_end_search(heap *self) {
  lock_take(&self->lock);
  self->searches--;
  lock_drop(&self->lock);
}

bool heap_admit(heap *self, size_t size) {
  lock_take(&self->lock);
  bool admitted = heap_is_within_limit(self, size);
  if (admitted) self->admitted += size;
  lock_drop(&self->lock);
  return admitted;
}

void heap_withdraw(heap *self, size_t size) {
  lock_take(&self->lock);
  self->admitted -= size;
  lock_drop(&self->lock);
}

void heap_set_limit(heap *self, uint64_t bytes) {
  lock_take(&self->lock);
  self->limit = bytes;
  lock_drop(&self->lock);
}

chunk *heap_take_free(heap *self, size_t size, const taker *who) {
  if (!self->caches) return NULL;
  lock_take(&self->lock);
  return hand_out_admitted(self, take_fit(self, size, NULL, who->any_segment), size);
}

static bool may_wait_for(const taker *who, const pending_use *other) {
  const arena *by = other->arena;
  if (!who->may_wait || by->communicates || by->device_id != who->device_id) return false;
  return (by->role == WEIR_ROLE_CONTROL) == (who->role == WEIR_ROLE_CONTROL) && pending_use_is_sure(other);
}

/* Whether the taker may reuse the chunk. Adds a wait for each other stream's pending use, even if a stream repeats. */
static bool may_have(const taker *who, const chunk *each, size_t *waits) {
  if (!each || each->in_use) return false;
  for (const pending_use *other = each->pending_uses; other; other = other->next) {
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
  tiers allowed = tiers_for(self, wanted, who->any_segment);
  int starts = 0;
  LIST_EACH (link, &self->pending_chunks) {
    chunk *first = CONTAINER_OF(link, chunk, link);
    if (starts++ == MOST_STARTS) break;
    if (first->segment->tier < allowed.first || first->segment->tier > allowed.last) continue;
    if (is_free(first->before)) first = first->before;
    if (starts_a_run(self, first, wanted, who)) return carve_run(self, first, wanted, true);
  }
  return NULL;
}

chunk *heap_take_pending(heap *self, size_t size, const taker *who) {
  if (!self->caches) return NULL;
  lock_take(&self->lock);
  return hand_out_admitted(self, take_run(self, rounded(self, size), who), size);
}

size_t heap_foreign_pending_uses(heap *self, const chunk *taken, const timeline *own,
                                 point out_points[MOST_REUSE_WAITS]) {
  size_t count = 0;
  lock_take(&self->lock);
  for (const pending_use *each = taken->pending_uses; each; each = each->next) {
    timeline *line = each->arena->timeline;
    if (line != own) out_points[count++] = (point){timeline_retain(line), each->by_count.start};
  }
  lock_drop(&self->lock);
  return count;
}

/* A large segment grows with the heap, since few large ones waste less between chunks than many small ones. Those for
 * small buffers grow too once there are many, since a driver may have a limit on allocations that it does not state. */
segment heap_plan_segment(heap *self, size_t size, bool exact) {
  size_t wanted = rounded(self, size);
  if (exact || !self->splits) return (segment){.size = wanted, .tier = tier_of(wanted)};
  bool is_small = tier_of(wanted) == SMALL;
  lock_take(&self->lock);
  size_t share = is_small ? MIN(self->in_small_segments / 8, LARGEST_LARGE) & ~(self->granule - 1)
                          : MIN(self->in_use / 16, most_around(wanted));
  lock_drop(&self->lock);
  size_t least = MAX(wanted, MIN(share, load_relaxed(&self->cap) / 4));
  size_t planned = MIN(round_up(least, self->granule), self->largest);
  return (segment){.size = planned, .tier = is_small ? SMALL : tier_of(MIN(planned, least))};
}

segment heap_enlarge_plan(heap *self, segment planned, uint64_t worth) {
  lock_take(&self->lock);
  uint64_t justified = MIN(self->in_use + self->admitted, UINT64_MAX / 16) * 16;
  lock_drop(&self->lock);
  size_t enlarged = MIN(MIN(worth, justified) & ~(self->granule - 1), self->largest);
  planned.size = MAX(planned.size, enlarged);
  return planned;
}

chunk *heap_take_new(heap *self, size_t size, segment *added) {
  lock_take(&self->lock);
  chunk *whole = malloc(sizeof(chunk));
  if (!whole) return hand_out(self, NULL, size);
  added->number = (uint32_t)self->driver_allocs;
  *whole = (chunk){.segment = added, .size = added->size};
  added->first = whole;
  chunk_file(self, whole);
  store_relaxed(&self->unused, load_relaxed(&self->unused) + added->size);
  self->total_reserved += added->size;
  self->shown_peak_reserved = MAX(self->shown_peak_reserved, self->in_use + load_relaxed(&self->unused));
  self->peak_reserved = MAX(self->peak_reserved, self->shown_peak_reserved);
  if (added->tier == SMALL) self->in_small_segments += added->size;
  self->driver_allocs++;
  /* If the shared segment's size is needed again, a small buffer has pinned that segment, so sharing starts over. */
  if (self->shared && added->size > self->shared / 2) self->shared = self->passed_over = 0;
  return hand_out_admitted(self, chunk_carve(self, whole, rounded(self, size), false), size);
}

/* Without sharing, alternating phases of large and small buffers would go to the driver at each change. */
bool heap_share_idle(heap *self, size_t size) {
  size_t wanted = rounded(self, size);
  lock_take(&self->lock);
  chunk *whole = self->idle_chunks.first ? CONTAINER_OF(self->idle_chunks.first, chunk, link) : NULL;
  bool too_large =
      whole && self->splits && wanted >= SMALLEST_LARGE && whole->segment->tier > tiers_for(self, wanted, false).last;
  bool shares = too_large && self->passed_over++;
  if (shares) {
    chunk_unfile(self, whole);
    whole->segment->tier = LARGE;
    self->shared = whole->size;
    chunk_file(self, whole);
  }
  lock_drop(&self->lock);
  return shares;
}
