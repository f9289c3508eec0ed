/* The bookkeeping for one device's memory of one kind (M4 to M7). It calls no driver and never waits.
 *
 * A segment is one allocation of the driver, cut into chunks. A pending use says that a stream has yet to pass a use of
 * a chunk, and an arena holds one stream's pending uses. A chunk that no buffer has is `free` if it has no pending use,
 * and `pending` otherwise. If only one stream has a pending use of it, that stream may reuse it at once. Nothing
 * watches a pending use: a sweep drops it once it has passed.
 *
 * Each call takes the heap's lock, which comes after that of a stream. */
#ifndef MEMORY_HEAP_H
#define MEMORY_HEAP_H

#include <weir/device.h>
#include <weir/stream.h>

#include "base/list.h"
#include "timeline/timeline.h"

enum { HEAP_ALIGNMENT = 256, HEAP_GRANULE = 2 << 20 };

/* A buffer that lives long pins its segment, so it may only lie in one that is not far larger than itself. Small
 * buffers have segments of their own. Those of the tier LARGE have up to 32 MiB, and each tier after it is twice as
 * large. */
typedef enum size_tier { SMALL, LARGE, SIZE_TIERS = 16 } size_tier;

typedef struct segment {
  size_t size;
  size_tier tier;
  uint64_t number;     /* counts up */
  uint64_t grown_for;  /* the number of a stream, or 0 */
  struct chunk *first; /* the chunk at its start */
  bool is_retired;     /* see heap_retire */
} segment;

typedef struct chunk {
  tree_node by_fit; /* its end is the size; see take_fit */
  segment *segment;
  size_t offset, size;
  struct chunk *before, *after; /* in its segment */
  struct pending_use *pending_uses;
  list_link link; /* in pending_chunks, or in idle_chunks if it is a whole free segment */
  bool in_use;
} chunk;

typedef struct arena {
  struct heap *heap;
  timeline *timeline;
  uint64_t device_id;
  weir_role role;

  /* Under the heap's lock. */
  tree pending_uses, chunks[SIZE_TIERS];
  uint64_t newest, uses_added;
  bool communicates; /* its stream may wait for other processes */
  list_link link;    /* while it has pending uses */
  size_t set_aside;  /* for its stream's buffer cache; also under the stream's lock */
  uint64_t reused;   /* bytes that the cache has handed out, and the heap has yet to count; under the stream's lock */
  list_link cache_link; /* while set_aside is not 0 */
} arena;

typedef struct pending_use {
  tree_node by_count;
  dependencies dependencies; /* of its stream, at the use */
  uint64_t serial;           /* of the latest release that it stands for */
  arena *arena;
  chunk *chunk;
  struct pending_use *next;
} pending_use;

/* Tracks whether buffers released with work pending keep one size. Far smaller ones in between do not count. */
typedef struct shapes {
  uint64_t size;    /* of the latest */
  uint64_t run;     /* bytes released at that size since it changed; UINT64_MAX if it never has */
  uint64_t smaller; /* bytes released since the last of that size */
} shapes;

/* The latest stream that an allocation gave up waiting for (M7), until it passes a pending use. */
typedef struct stall {
  const arena *arena; /* only compared */
  uint32_t give_ups;
  uint64_t allowance; /* how much the heap could grow after the last give-up */
  uint64_t tolerated; /* unused bytes up to which nobody waits for the program again */
  uint64_t waited;    /* in all, in nanoseconds */
} stall;

typedef struct heap {
  _Alignas(CACHE_LINE) spinlock lock;
  bool caches, splits;
  size_t padding, lead; /* bytes of a chunk around its buffer, and those of them before it: see submit/guard.h */
  size_t alignment;     /* of a chunk in its segment */
  size_t largest;       /* segment that the driver gives */
  size_t granule;       /* that segments are rounded up to */
  _Atomic uint64_t cap, unused; /* `unused` is cached plus pending bytes */
  _Atomic uint64_t set_aside;   /* for all buffer caches */
  uint64_t in_use, pending, peak_in_use, peak_reserved, driver_allocs, driver_frees;
  uint64_t total_allocated, total_reserved;
  uint64_t shown_peak_in_use, shown_peak_reserved; /* since the program reset them; the pool goes by the others */
  uint64_t limit;                                  /* on the bytes of live buffers */
  uint64_t admitted;                               /* of allocations that are under way */
  uint64_t in_small_segments;
  uint64_t pending_uses_made;
  size_t arena_count;
  list pending_chunks, idle_chunks, arenas; /* oldest first */
  list caching_arenas;
  uint32_t searches; /* see heap_begin_search */
  tree free[SIZE_TIERS];

  shapes shapes;
  stall stall;
  uint64_t longest_stall; /* in nanoseconds, of the stalls that ended by themselves */
  uint32_t passed_over;   /* idle segments that were evicted as too large for a buffer */
  size_t shared;          /* the size of the last such segment that was cut up instead */

  weir_memory_stats at_reset; /* of the totals */
} heap;

void heap_init(heap *self, bool caches, bool splits, uint64_t cap);

static inline bool heap_is_over_cap(heap *self, size_t more) {
  return load_relaxed(&self->unused) + load_relaxed(&self->set_aside) + more > load_relaxed(&self->cap);
}

/* Whether a buffer of that size has padding. One that would then be too large for the driver goes without. */
static inline bool heap_pads(const heap *self, size_t size) {
  return self->padding && round_up(size, self->alignment) + self->padding <= self->largest;
}

/* ---- statistics.c. The first counts from the heap's start, and the second from the program's last reset. ---- */

weir_memory_stats heap_stats(heap *self);
weir_memory_stats heap_stats_since_reset(heap *self);
void heap_reset_stats(heap *self, uint64_t flags);

/* ---- Taking. `size` is what the buffer asks for. Each returns NULL if it finds nothing. ---- */

/* Memory that is free, or whose only pending use is of `own`. The caller's new use must replace that pending use. */
chunk *heap_take(heap *self, size_t size, arena *own);

/* Between these two no buffer cache may grow, so that `in_use` is exact once the caches are flushed. */
void heap_begin_search(heap *self);
void heap_end_search(heap *self);

/* Counts an allocation against the limit. Each of the takes below needs this first, and uses it up if it succeeds. */
bool heap_admit(heap *self, size_t size);
void heap_withdraw(heap *self, size_t size);

void heap_set_limit(heap *self, uint64_t bytes);

/* Who is allocating. */
typedef struct taker {
  const timeline *timeline; /* NULL for a buffer of no stream */
  uint64_t number, device_id;
  weir_role role;
  bool may_wait;    /* for other streams, where M6 allows */
  bool any_segment; /* however large, since the driver has no more memory */
} taker;

/* A chunk that is free. */
chunk *heap_take_free(heap *self, size_t size, const taker *who);

/* A chunk joined from neighbours that are free or pending. Their pending uses stay on it. */
chunk *heap_take_pending(heap *self, size_t size, const taker *who);

enum { MOST_REUSE_WAITS = 8 };

/* Retains the points of other streams' pending uses on a chunk from heap_take_pending, and returns how many. */
size_t heap_foreign_pending_uses(heap *self, const chunk *taken, const timeline *own,
                                 point out_points[MOST_REUSE_WAITS]);

/* The segment that is worth asking the driver for; with `exact`, the least that will do. */
segment heap_plan_segment(heap *self, size_t size, bool exact);

/* A plan that is enlarged to `worth` bytes, as far as the heap's own use justifies that. */
segment heap_enlarge_plan(heap *self, segment planned, uint64_t worth);

/* Adds a segment and takes a chunk of it. NULL without memory, and the segment is then still the caller's. */
chunk *heap_take_new(heap *self, size_t size, segment *added);

/* ---- Giving back ---- */

/* Adds a pending use to a chunk that is in use. False without memory, or if the chunk has too many. */
bool heap_add_pending_use(arena *by, chunk *used, uint64_t count, dependencies at_use, bool communicates);

void heap_give_back(heap *self, chunk *used, size_t size);

/* Counts a released buffer as pending, though its chunk is given back only once its uses have passed. */
void heap_withhold(heap *self, size_t size);
void heap_give_back_withheld(heap *self, chunk *used, size_t size);

/* Lets a stream cache up to `bytes` of released buffers, which the heap still counts as in use. False if that is past
 * the cap. While anything is set aside, heap_take refuses to raise the peak, so the caches cost no memory. */
bool heap_set_aside(arena *to, size_t bytes);
void heap_end_set_aside(arena *by);

/* The timeline of the arena that has had bytes set aside for longest, retained; or NULL. */
timeline *heap_first_caching(heap *self, size_t *out_count);

/* How many arenas a sweep looks at, in turn, so that the cost of an allocation does not grow with the streams. */
enum { ARENAS_AT_A_TIME = 64 };

/* Drops the pending uses that have passed, of the next arenas in turn or of `all`. `ask`, if not NULL, first gets the
 * newest pending use on each polled timeline, with no lock. */
void heap_sweep(heap *self, bool all, void (*ask)(point newest));

/* Drops all the arena's pending uses. Its stream must have passed them. */
void arena_close(arena *self);

/* None of the segment is ever handed out again or evicted, since something that cannot be stopped may yet touch it. */
void heap_retire(heap *self, segment *retired);

/* A segment that is wholly free, for the caller to give to the driver; or NULL. */
segment *heap_evict(heap *self);

/* True if it opened the next idle segment to buffers of `size`, because evicting such segments keeps recurring. */
bool heap_share_idle(heap *self, size_t size);

#endif
