/* The records of a resource, which is a buffer, module or graph, and of its uses. use.h and history.h keep them. */
#ifndef RESOURCE_RESOURCE_H
#define RESOURCE_RESOURCE_H

#include "base/span.h"
#include "device/device.h"

typedef struct use use;
typedef struct resource resource;

typedef struct use_table {
  use **buckets;
  uint32_t mask, count;
  use *only_bucket;
} use_table;

/* A stream, as much as a use needs to know of it. */
typedef struct user {
  use_table *table;
  spinlock *lock;
  timeline *timeline;
} user;

/* Which list of its resource's history a use is in. */
typedef enum standing { USE_WRITING, USE_READING, USE_COVERED, USE_IDLE } standing;

struct use {
  uint64_t key; /* see use_key */
  use *next_in_bucket;
  resource *resource;
  _Atomic uint64_t last_use, last_write; /* counts on the stream's timeline; last_write is NO_WRITE at first */
  dependencies dependencies;             /* the stream's, at the last use; under its lock */

  /* The bytes that the stream may write again without taking the resource's lock. Other streams set the start to
   * NOTHING_NOTED. */
  _Atomic uint64_t noted_start;
  uint64_t noted_end;
  standing standing; /* changes under both locks */
  bool in_table;
  bool lasts; /* until the buffer's release; under the stream's lock */

  user stream;
  list_link link;
  union {
    struct { /* while the resource is live; see history.h */
      tree_node written;
      list_link standing_link;
      uint64_t awaited_in, awaited_version; /* the long wait that took in all of it, and its state then */
      uint64_t sealed_in;                   /* the first long wait since its last write, or 0 */
      uint64_t latest_wait;                 /* the latest long wait of its own stream */
      use *next_of_copy;                    /* see request/reference.h */
      struct instance *instance;            /* of a graph: the one that its stream launched last */
    };
    struct { /* once it is released */
      waiter waiter;
      uint64_t ticket;
    };
  };
};

/* What weir_stream_wait_buffer needs to know. Under the resource's lock. */
typedef struct history {
  list active[USE_IDLE];
  tree written;
  point failed_write; /* one of those that failed and whose stream is gone */
  span failed_bytes;  /* of them all */
  point cover;        /* a write that comes after each covered use, unless it is cancelled; retained */
  use *fence;         /* its stream has made the latest long wait, by `fence_count` */
  uint64_t fence_count;
  bool may_fence;      /* the latest long wait took in all that is covered */
  uint64_t long_waits; /* how many there have been, which numbers them */
} history;

/* The first member of a buffer, module or graph. */
struct resource {
  slot slot;
  device *device;
  uint64_t device_id;
  list uses;
  history history;
  refcount refs;          /* the handle, each use, and calls in progress */
  refcount bindings;      /* those of the references that captures and graphs have (G4) */
  deferred_work disposal; /* runs after the last reference */
  bool calls_driver;      /* in its disposal */
  bool frees_memory;      /* the same, and no heap knows of that as pending */
  bool first_use_taken;
  use first_use; /* most have one user, which then takes no allocation */
};

static inline point use_last_point(const use *self) {
  return (point){self->stream.timeline, load_relaxed(&self->last_use)};
}

#define NO_WRITE UINT64_MAX
#define NOTHING_NOTED UINT64_MAX

#endif
