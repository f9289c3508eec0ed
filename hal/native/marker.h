/* A marker of the driver, with what the core must do when it is complete. */
#ifndef NATIVE_MARKER_H
#define NATIVE_MARKER_H

#include "device/device.h"
#include "timeline/timeline.h"

typedef struct marker marker;

/* A wait in the driver. It keeps the awaited marker from being reused, and the awaited point to learn of a failure. */
typedef struct marker_wait {
  uint64_t count; /* of the wait, on the stream that waits */
  point source;
  marker *marker;
  bool inherit;
} marker_wait;

/* The markers of one stream. */
typedef struct marker_store {
  spinlock *lock;
  device *device;
  timeline *timeline; /* of the stream; each marker keeps it, and so the store, alive */
  marker **placed;    /* a ring of those that are not known to be complete, oldest first */
  uint32_t oldest, placed_count, capacity;
  marker *first_spare;
  uint32_t spare_count;
  bool closed;
} marker_store;

struct marker {
  uint64_t first_count, last_count; /* of the work that it follows */
  const char *first_operation;
  refcount refs;
  bool timed, recorded, complete;
  void *handles[2]; /* untimed and timed; each is made on first use */
  failure *failure;
  marker_wait *waits;
  uint32_t wait_count, wait_capacity, waits_settled;
  marker_store *store;
  marker *next_spare;
  deferred_work ending;
};

/* For the submitter, who places it before taking another. NULL without memory. */
marker *marker_take(marker_store *store);

static inline marker *marker_retain(marker *self) {
  ref_take(&self->refs);
  return self;
}

void marker_release(marker *self);

/* ---- With the store's lock ---- */

void marker_place(marker *self);

static inline marker *marker_placed_at(const marker_store *store, uint32_t index) {
  return store->placed[(store->oldest + index) & (store->capacity - 1)];
}

static inline marker *marker_oldest(const marker_store *store) {
  return store->placed_count ? marker_placed_at(store, 0) : NULL;
}

/* The newest placed marker that follows work from `count` or before; or NULL. */
marker *marker_covering(const marker_store *store, uint64_t count);

/* Takes the oldest out of the ring, and releases it. The lock may be dropped meanwhile. */
void marker_retire_oldest(marker_store *store);

/* ---- Without it ---- */

/* Destroys the spare markers, and from now on each one that is released. */
void marker_store_close(marker_store *store);

/* Keeps the thread's message as the failure of the marker's work, unless that has one. */
COLD void marker_fail(marker *self, weir_status status);

/* Room for one more of `waits`. */
bool marker_reserve_wait(marker *self);

static inline void *marker_handle(const marker *self) { return self->handles[self->timed]; }

#endif
