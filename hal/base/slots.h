/* Handle tables. An object lives in a slot, whose memory is never freed and only ever holds that kind of object, so a
 * stale handle can always be looked up and its lock taken. A handle is a generation, a kind, a tag for this copy of the
 * library, and an index. */
#ifndef BASE_SLOTS_H
#define BASE_SLOTS_H

#include <pthread.h>

#include "base/error.h"
#include "base/lock.h"

/* The first member of every object in a table. The rest is zero at first, and as it was left when reused. */
typedef struct slot {
  _Atomic uint64_t id; /* the one valid handle, or 0 */
  spinlock lock;       /* guards the object; slot_lock takes it */
  uint32_t generation, index;
  union {
    uint32_t next_free;
    uint32_t lifelong; /* while it is taken: see slot_mark_lifelong */
  };
} slot;

enum { SLOT_INDEX_BITS = 24, SLOT_TAG_BITS = 4, SLOT_KIND_SHIFT = SLOT_INDEX_BITS + SLOT_TAG_BITS };
enum { SLOTS_PER_CHUNK = 1024, SLOT_CHUNKS = (1 << SLOT_INDEX_BITS) / SLOTS_PER_CHUNK };

typedef enum slot_kind {
  KIND_DEVICE = 1,
  KIND_STREAM,
  KIND_EVENT,
  KIND_BUFFER,
  KIND_MODULE,
  KIND_KERNEL,
  KIND_STATE,
  KIND_EXECUTOR,
  KIND_GRAPH,
  KIND_INTERNAL,
  KIND_COMM,
} slot_kind;

/* Free slots that one thread keeps, so that making and ending objects takes no lock. Caches are found by a hash of the
 * thread's id: a later thread with that id inherits the cache, and one whose place is taken uses none. */
typedef struct slot_cache {
  _Alignas(2 * CACHE_LINE) _Atomic uintptr_t owner;
  _Atomic(slot *) first;
  _Atomic int32_t count;
} slot_cache;

enum { SLOT_CACHE_BITS = 7, SLOT_CACHES = 1 << SLOT_CACHE_BITS, MOST_CACHED_SLOTS = 16 };

typedef struct slot_table {
  char **chunks;
  slot_cache *caches;
  size_t slot_size;
  uint32_t first; /* indices below this belong to a parent process */
  _Atomic uint32_t end;
  uint32_t limit;
  slot_kind kind;
  lock_rank rank;      /* of its slots' locks */
  uint32_t mark;       /* the kind and the tag, in their places; set with the first slot */
  atomic_bool crowded; /* at its limit, so threads bypass their caches to keep the count exact */
  const char *noun;
  _Alignas(CACHE_LINE) spinlock lock;
  uint32_t first_free;
  uint32_t taken; /* with those in caches */
} slot_table;

/* Index 0 is left out, so that the zero handle matches no slot. */
#define SLOT_TABLE(type, table_kind, table_limit, lock_rank)                                                 \
  {                                                                                                          \
    .chunks = (char *[SLOT_CHUNKS]){0}, .caches = (slot_cache[SLOT_CACHES]){{0}}, .slot_size = sizeof(type), \
    .first = 1, .end = 1, .limit = (table_limit), .kind = (table_kind), .rank = (lock_rank), .noun = #type   \
  }

/* Makes handles differ from those of the `earlier` copies of the library in this process. Comes before any is made. */
void slots_set_copy(uint32_t earlier);

static inline slot *slot_at(const slot_table *table, uint32_t index) {
  return (slot *)(void *)(table->chunks[index / SLOTS_PER_CHUNK] + (index % SLOTS_PER_CHUNK) * table->slot_size);
}

/* Visits the index of every slot of this process, taken or free. */
#define SLOT_EACH(index, table) for (uint32_t(index) = (table)->first; (index) < load_acquire(&(table)->end); (index)++)

static inline bool slot_is_of_kind(uint64_t id, slot_kind kind) { return (uint32_t)id >> SLOT_KIND_SHIFT == kind; }

/* The slot that `id` would be the handle of, or NULL. It reads no slot, so an inherited handle is safe. */
HOT_INLINE slot *slot_of(slot_table *table, uint64_t id) {
  uint32_t index = (uint32_t)id & ((1U << SLOT_INDEX_BITS) - 1);
  if (UNLIKELY(index < table->first || index >= load_acquire(&table->end))) return NULL;
  slot *found = slot_at(table, index);
  if (!found) __builtin_unreachable();
  return found;
}

/* The slot whose handle is `id` at this instant, or NULL. */
HOT_INLINE void *slot_peek(slot_table *table, uint64_t id) {
  slot *found = slot_of(table, id);
  return LIKELY(found && load_acquire(&found->id) == id) ? found : NULL;
}

/* The slot whose handle is `id`, locked; or NULL. */
HOT_INLINE void *slot_lock(slot_table *table, uint64_t id) {
  slot *found = slot_of(table, id);
  if (UNLIKELY(!found)) return NULL;
  lock_take(&found->lock);
  if (LIKELY(load_acquire(&found->id) == id)) return found;
  lock_drop(&found->lock);
  return NULL;
}

/* Why `id` was not found, with a message: INVALID_ARGUMENT, STALE_HANDLE or FORKED. */
COLD weir_status slot_explain(slot_table *table, uint64_t id);
static inline weir_status slot_error(slot_table *table, uint64_t id) { return not_ok(slot_explain(table, id)); }

/* slot_lock into a pointer to the table's type, with a status. */
#define SLOT_LOCK(table, handle, out) \
  (LIKELY(*(out) = slot_lock(table, (handle).id)) ? WEIR_OK : slot_error(table, (handle).id))

/* Like slot_error for a release, where zero, stale and inherited handles are OK (H3, R5). */
weir_status slot_error_in_release(slot_table *table, uint64_t id);

HOT_INLINE slot_cache *slot_cache_place(const slot_table *table, uintptr_t thread_id) {
  return &table->caches[(uint64_t)thread_id * UINT64_C(0x9e3779b97f4a7c15) >> (64 - SLOT_CACHE_BITS)];
}

/* NULL if this thread has none, or may not use it now. */
HOT_INLINE slot_cache *slot_cache_of_thread(const slot_table *table) {
  uintptr_t self = (uintptr_t)pthread_self();
  slot_cache *cache = slot_cache_place(table, self);
  return LIKELY(load_relaxed(&cache->owner) == self && !load_relaxed(&table->crowded)) ? cache : NULL;
}

/* Pop and push use acquire and release, because a later thread with the same id inherits the cache. */
HOT_INLINE slot *slot_cache_pop(const slot_table *table, slot_cache *cache) {
  slot *first = load_acquire(&cache->first);
  if (UNLIKELY(!first)) return NULL;
  store_relaxed(&cache->count, load_relaxed(&cache->count) - 1);
  store_release(&cache->first, first->next_free ? slot_at(table, first->next_free) : NULL);
  return first;
}

HOT_INLINE void slot_cache_push(slot_cache *cache, slot *unused) {
  const slot *next = load_acquire(&cache->first);
  unused->next_free = next ? next->index : 0;
  store_relaxed(&cache->count, load_relaxed(&cache->count) + 1);
  store_release(&cache->first, unused);
}

slot *slot_take_from_table(slot_table *table);

/* A free slot with no handle yet; or NULL, with LIMIT_EXCEEDED or OUT_OF_MEMORY as the thread's error. */
HOT_INLINE void *slot_take(slot_table *table) {
  slot_cache *cache = slot_cache_of_thread(table);
  slot *cached = LIKELY(cache) ? slot_cache_pop(table, cache) : NULL;
  return LIKELY(cached) ? cached : slot_take_from_table(table);
}

/* slot_take into a pointer to the table's type, with a status. */
#define SLOT_TAKE(table, out) (LIKELY(*(out) = slot_take(table)) ? WEIR_OK : not_ok(error_of_thread()->status))

static inline uint64_t slot_next_id(const slot_table *table, const slot *taken) {
  return (uint64_t)(taken->generation + 1) << 32 | (table->mark | taken->index);
}

/* Gives the slot a handle that it never had before, which makes the object visible to other threads. */
static inline uint64_t slot_publish(const slot_table *table, slot *taken) {
  uint64_t id = slot_next_id(table, taken);
  taken->generation++;
  store_release(&taken->id, id);
  return id;
}

void slot_give_back_to_table(slot_table *table, slot *taken);

/* Frees a slot, whose handle the caller has already set to 0. */
HOT_INLINE void slot_give_back(slot_table *table, slot *taken) {
  slot_cache *cache = slot_cache_of_thread(table);
  if (LIKELY(cache && load_relaxed(&cache->count) < MOST_CACHED_SLOTS && taken->generation != UINT32_MAX)) {
    slot_cache_push(cache, taken);
  } else {
    slot_give_back_to_table(table, taken);
  }
}

uint64_t slot_count_published(slot_table *table);

/* Notes that the object may be alive at exit; and counts those that have handles and no such note. */
weir_status slot_mark_lifelong(slot_table *table, uint64_t id);
uint64_t slot_count_unexpected(slot_table *table);

/* Leaves the parent's slots untouched and out of reach. */
void slot_table_after_fork(slot_table *table);

#endif
