/* Pinned memory through which a native queue takes small uploads of ordinary memory, so that they need not wait for
 * the device (M2). A stream borrows a ring at its first such upload, and fills one half while the device reads the
 * other. Rings are outside the heaps, and last until the device closes or runs out of memory, since a driver may stall
 * to free one. */
#ifndef DEVICE_STAGING_H
#define DEVICE_STAGING_H

#include "device/allocation.h"

enum { LARGEST_SMALL_UPLOAD = 4096, STAGING_HALF = 32 << 10 };

typedef struct staging_ring {
  allocation *memory;
  size_t half, used;       /* the half that is being filled, and its bytes so far */
  uint64_t last_counts[2]; /* of the last upload from each half, on the borrower's timeline */
  struct staging_ring *next;
} staging_ring;

/* NULL if the device has no more, which is no failure. */
staging_ring *staging_ring_borrow(device *owner);

/* The device has read all of it. NULL is allowed. */
void staging_ring_give_back(device *owner, staging_ring *used);

/* Both those that are lent and the idle ones. */
uint32_t staging_rings_count(device *owner);

/* Ends an idle ring, and gives its memory for the caller to destroy; or NULL. */
allocation *staging_ring_evict(device *owner);

/* Nothing uses the device any more. */
void staging_rings_destroy(device *owner);

#endif
