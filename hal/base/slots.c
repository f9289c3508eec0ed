/* The slow paths of handle tables: growing, refilling a thread's cache, and explaining a bad handle. */
#include "base/slots.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"

/* Processors fetch cache lines in pairs. */
enum { CHUNK_ALIGNMENT = 2 * CACHE_LINE };

static uint32_t own_tag, first_generation;

/* Version 0.1.0 has the tag 0. Copies that have to share a tag begin at generations that are far apart. */
void slots_set_copy(uint32_t earlier) {
  enum { TAGS = (1 << SLOT_TAG_BITS) - 1 };
  own_tag = earlier % TAGS + 1;
  first_generation = (earlier / TAGS % 128) << 24;
}

static bool has_own_tag(uint64_t id) { return (id >> SLOT_INDEX_BITS & ((1U << SLOT_TAG_BITS) - 1)) == own_tag; }

static weir_status classify(slot_table *table, uint64_t id) {
  uint32_t index = (uint32_t)id & ((1U << SLOT_INDEX_BITS) - 1);
  bool issued = slot_is_of_kind(id, table->kind) && has_own_tag(id) && id >> 32 > first_generation && index &&
                index < load_acquire(&table->end);
  if (!issued) return WEIR_INVALID_ARGUMENT;
  return index < table->first ? WEIR_FORKED : WEIR_STALE_HANDLE;
}

weir_status slot_explain(slot_table *table, uint64_t id) {
  weir_status status = classify(table, id);
  if (id == 0) return error_set(status, "the %s handle is zero", table->noun);
  const char *why = status == WEIR_FORKED              ? "belongs to the parent of this forked process"
                    : status == WEIR_STALE_HANDLE      ? "has been released"
                    : slot_is_of_kind(id, table->kind) ? "was not made by this copy of the library"
                                                       : "is not a handle of that kind";
  return error_set(status, "the %s 0x%" PRIx64 " %s", table->noun, id, why);
}

weir_status slot_error_in_release(slot_table *table, uint64_t id) {
  return id && classify(table, id) == WEIR_INVALID_ARGUMENT ? slot_error(table, id) : WEIR_OK;
}

static weir_status grow(slot_table *table, slot **out_slot) {
  uint32_t index = load_relaxed(&table->end);
  if (index / SLOTS_PER_CHUNK >= SLOT_CHUNKS) {
    return error_set(WEIR_LIMIT_EXCEEDED, "this process and its ancestors have used up the %s handles", table->noun);
  }
  char **chunk = &table->chunks[index / SLOTS_PER_CHUNK];
  if (!*chunk) {
    /* calloc, unlike aligned_alloc and memset, leaves the pages untouched until their slots are used. */
    char *memory = calloc(1, SLOTS_PER_CHUNK * table->slot_size + CHUNK_ALIGNMENT);
    if (!memory) return error_no_memory("more handles");
    *chunk = memory + (-(uintptr_t)memory & (CHUNK_ALIGNMENT - 1));
  }
  if (!table->mark) table->mark = (uint32_t)table->kind << SLOT_KIND_SHIFT | own_tag << SLOT_INDEX_BITS;
  *out_slot = slot_at(table, index);
  (*out_slot)->generation = first_generation;
  (*out_slot)->index = index;
  store_relaxed(&(*out_slot)->lock.rank, table->rank);
  store_release(&table->end, index + 1);
  return WEIR_OK;
}

/* ---- With the table's lock ---- */

static slot *pop_free(slot_table *table) {
  slot *first = slot_at(table, table->first_free);
  table->first_free = first->next_free;
  return first;
}

static void push_free(slot_table *table, slot *unused) {
  unused->next_free = table->first_free;
  table->first_free = unused->index;
}

static bool is_full(const slot_table *table) {
  int64_t in_use = table->taken;
  for (size_t i = 0; table->taken >= table->limit && i < SLOT_CACHES; i++)
    in_use -= load_relaxed(&table->caches[i].count);
  return in_use >= table->limit;
}

static slot_cache *adopt_cache(slot_table *table) {
  uintptr_t self = (uintptr_t)pthread_self();
  slot_cache *cache = slot_cache_place(table, self);
  if (!load_relaxed(&cache->owner)) store_relaxed(&cache->owner, self);
  return slot_cache_of_thread(table);
}

static void unlock_table(slot_table *table) {
  bool crowded = table->taken >= table->limit;
  if (crowded != load_relaxed(&table->crowded)) store_relaxed(&table->crowded, crowded);
  lock_drop(&table->lock);
}

/* Slots move in batches, for threads that only make objects or only end them. */
enum { BATCH = MOST_CACHED_SLOTS / 2 };

slot *slot_take_from_table(slot_table *table) {
  slot *found = NULL;
  lock_take(&table->lock);
  if (UNLIKELY(is_full(table))) {
    error_set(WEIR_LIMIT_EXCEEDED, "the limit of %" PRIu32 " %ss is reached", table->limit, table->noun);
  } else if (table->first_free) {
    found = pop_free(table);
  } else {
    (void)grow(table, &found);
  }
  table->taken += found != NULL;
  slot_cache *cache = adopt_cache(table);
  for (int moved = 0; cache && moved < BATCH && table->first_free; moved++, table->taken++)
    slot_cache_push(cache, pop_free(table));
  unlock_table(table);
  return found;
}

void slot_give_back_to_table(slot_table *table, slot *taken) {
  lock_take(&table->lock);
  slot_cache *cache = adopt_cache(table);
  for (slot *cached = NULL; cache && load_relaxed(&cache->count) > BATCH && (cached = slot_cache_pop(table, cache));
       table->taken--)
    push_free(table, cached);
  table->taken--;
  /* A slot that has run out of generations retires, or its first handle would come back to life (H2). */
  if (LIKELY(taken->generation != UINT32_MAX)) push_free(table, taken);
  unlock_table(table);
}

/* ---- Without it ---- */

uint64_t slot_count_published(slot_table *table) {
  uint64_t count = 0;
  SLOT_EACH (index, table) count += load_relaxed(&slot_at(table, index)->id) != 0;
  return count;
}

/* No index has the top bit, and the next object in the slot has another generation, so the mark needs no clearing. */
static uint32_t lifelong_mark(const slot *taken) { return taken->generation | UINT32_C(1) << 31; }

weir_status slot_mark_lifelong(slot_table *table, uint64_t id) {
  slot *found = slot_lock(table, id);
  if (!found) return slot_error(table, id);
  found->lifelong = lifelong_mark(found);
  lock_drop(&found->lock);
  return WEIR_OK;
}

uint64_t slot_count_unexpected(slot_table *table) {
  uint64_t count = 0;
  SLOT_EACH (index, table) {
    slot *each = slot_at(table, index);
    /* A signal handler may have called exit while this very thread held the lock. */
    bool locked = load_acquire(&each->id) && lock_contended(&each->lock, clock_after(100 * MILLISECOND));
    count += locked && load_acquire(&each->id) && each->lifelong != lifelong_mark(each);
    if (locked) lock_drop(&each->lock);
  }
  return count;
}

void slot_table_after_fork(slot_table *table) {
  table->first = load_relaxed(&table->end);
  table->first_free = table->taken = 0;
  for (size_t i = 0; i < SLOT_CACHES; i++) {
    if (load_relaxed(&table->caches[i].owner)) table->caches[i] = (slot_cache){0};
  }
  store_relaxed(&table->crowded, false);
  lock_reset(&table->lock);
}
