/* A marker of the driver, with what the core must do when it is complete. */
#ifndef CORE_MARKER_H
#define CORE_MARKER_H

#include "core/device.h"
#include "timeline/timeline.h"

typedef struct marker marker;

/* A wait that the driver does. It keeps the marker from being reused, and the point for its failure. */
typedef struct marker_wait {
  uint64_t count; /* of the wait, on the stream that waits */
  point source;
  marker *marker;
  bool inherit;
} marker_wait;

/* The markers of one stream that are free to be used again. */
typedef struct marker_store {
  spinlock *lock;
  device *device;
  timeline *timeline; /* of the stream, which keeps the store alive */
  marker *first;
  uint32_t count;
  bool closed;
} marker_store;

struct marker {
  tree_node counts; /* starts at the first count whose work it follows, and has no end */
  uint64_t last_count;
  const char *first_operation;
  refcount refs;
  bool timed, recorded, complete;
  void *handles[2]; /* untimed and timed; each is made on first use */
  failure *failure;
  marker_wait *waits;
  uint32_t wait_count, wait_capacity, waits_settled;
  marker_store *store;
  marker *next_spare;
};

/* NULL without memory. */
marker *marker_take(marker_store *store);
void marker_release(marker *self);

/* For whatever may outlast the marker's stream. */
marker *marker_share(marker *self);
void marker_unshare(marker *self);

/* Destroys the spare markers, and from now on each one that is released. */
void marker_store_close(marker_store *store);

/* Keeps the thread's message as the failure of the marker's work, unless that has one. */
COLD void marker_fail(marker *self, weir_status status);

/* Room for one more of `waits`. */
bool marker_reserve_wait(marker *self);

static inline void *marker_handle(const marker *self) { return self->handles[self->timed]; }

/* Records `*handle` on a queue. False if that proved impossible, which loses the device. `*out_status` and the thread's
 * message tell of any refusal on the way. */
bool marker_record(device *owner, void *queue, uint64_t flags, void **handle, weir_status *out_status);

/* OK, NOT_READY, or a failure with its message. */
weir_status marker_query(device *owner, void *handle);

#endif
