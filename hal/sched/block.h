/* The memory that commands are written to, recycled so that a steady stream never allocates. */
#ifndef SCHED_BLOCK_H
#define SCHED_BLOCK_H

#include <stddef.h>

#include "base/compiler.h"

/* A queue begins with a small block, since most hold a few commands, and goes on with large ones. */
enum { SMALL_BLOCK = 512, LARGE_BLOCK = 16384 };

typedef struct block {
  struct block *next_free;
  size_t size; /* with this header */
  char commands[];
} block;

/* `size` is SMALL_BLOCK or LARGE_BLOCK. NULL without memory. */
block *block_take(size_t size);

/* NULL is allowed. */
void block_give_back(block *used);

void blocks_free_cached(void);
void blocks_after_fork(void);

#endif
