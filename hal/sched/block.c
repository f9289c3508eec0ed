/* Two bounded caches of free blocks, one for each size. */
#include "sched/block.h"

#include <stdlib.h>

#include "base/lock.h"

/* Blocks beyond this many bytes go back to libc. The large ones are enough for two full streams. */
static size_t most_cached_bytes(size_t size) { return size == SMALL_BLOCK ? 4 << 20 : 16 << 20; }

typedef struct cache {
  _Alignas(CACHE_LINE) spinlock lock;
  block *first;
  size_t bytes;
} cache;

static cache small_blocks, large_blocks;

static cache *cache_for(size_t size) { return size == SMALL_BLOCK ? &small_blocks : &large_blocks; }

static block *take_cached(cache *from) {
  lock_take(&from->lock);
  block *taken = from->first;
  if (taken) {
    from->first = taken->next_free;
    from->bytes -= taken->size;
  }
  lock_drop(&from->lock);
  return taken;
}

block *block_take(size_t size) {
  block *taken = take_cached(cache_for(size));
  if (taken) return taken;
  taken = aligned_alloc(CACHE_LINE, size);
  if (taken) taken->size = size;
  return taken;
}

void block_give_back(block *used) {
  if (!used || used->size == OWN_BLOCK) return;
  cache *to = cache_for(used->size);
  lock_take(&to->lock);
  bool kept = to->bytes < most_cached_bytes(used->size);
  if (kept) {
    used->next_free = to->first;
    to->first = used;
    to->bytes += used->size;
  }
  lock_drop(&to->lock);
  if (!kept) free(used);
}

void blocks_free_cached(void) {
  for (block *cached = NULL; (cached = take_cached(&small_blocks)) || (cached = take_cached(&large_blocks));)
    free(cached);
}

void blocks_after_fork(void) { small_blocks = large_blocks = (cache){0}; }
