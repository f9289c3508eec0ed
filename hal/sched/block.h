/* The memory that commands are written to, recycled so that a steady stream never allocates. */
#ifndef SCHED_BLOCK_H
#define SCHED_BLOCK_H

#include <stddef.h>

#include "base/compiler.h"

/* A queue begins with a small block, since most hold a few commands, and goes on with large ones. */
enum { SMALL_BLOCK = 512, LARGE_BLOCK = 16384 };

/* The size of a block that is part of a queue's owner, and so is never given back: see queue_restart. */
enum { OWN_BLOCK = 1024 };

typedef struct block {
  struct block *next_free;
  size_t size; /* with this header */
  char commands[];
} block;

/* `size` is SMALL_BLOCK or LARGE_BLOCK. NULL without memory. */
block *block_take(size_t size);

/* For the worker that has read the block up to `end`: writes to those lines, and so takes them from the producer's
 * cache. A line that both cores hold would stall the producer's next write for a round trip, since prefetchw does not
 * take ownership of it, as measured on AMD's Zen 4. */
static inline void block_take_lines(block *finished, const void *end) {
  for (size_t at = CACHE_LINE; at <= (size_t)((const char *)end - (char *)finished); at += CACHE_LINE)
    ((volatile char *)finished)[at] = 0;
}

/* NULL is allowed. */
void block_give_back(block *used);

void blocks_free_cached(void);
void blocks_after_fork(void);

#endif
