/* Which streams have used a buffer or module, and up to which count. This is what orders its release (M4, K3).
 *
 * A use is in two places: the table of its stream, under the lock of that stream, and the list of its resource, under
 * the lock of the resource. So queueing locks a resource only the first time, and a release, which must take the use
 * out of the table, cannot miss a command that is being queued. The lock of a stream comes first. */
#ifndef RESOURCE_USE_H
#define RESOURCE_USE_H

#include "base/span.h"
#include "device/device.h"
#include "sched/deferred.h"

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
  uint64_t resource_id;
  use *next_in_bucket;
  resource *resource;
  _Atomic uint64_t last_use, last_write; /* counts on the stream's timeline; last_write is NO_WRITE at first */
  dependencies dependencies;             /* the stream's, at the last use; under its lock */

  /* What the stream may write again without telling the history. Other streams set the start to NOTHING_NOTED. */
  _Atomic uint64_t noted_start;
  uint64_t noted_end;
  standing standing; /* changes under both locks */
  bool in_table;

  user stream;
  list_link link;
  union {
    struct { /* while the resource is live; see history.h */
      tree_node written;
      list_link standing_link;
      uint64_t awaited_in, awaited_version; /* the long wait that took in all of it, and its state then */
      uint64_t sealed_in;                   /* the first long wait since its last write, or 0 */
      uint64_t latest_wait;                 /* the latest long wait of its own stream */
      use *next_of_copy;                    /* see submit/reference.h */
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

/* The first member of a buffer or module. */
struct resource {
  slot slot;
  device *device;
  uint64_t device_id;
  list uses;
  history history;
  refcount refs;          /* the handle, each use, and calls in progress */
  deferred_work disposal; /* runs after the last keeper */
  bool calls_driver;      /* in its disposal */
  bool first_use_taken;
  use first_use; /* most have one user, which then takes no allocation */
};

typedef struct release_steps {
  void (*on_stale)(resource *self);
  /* Both optional. The first runs with the stream's lock, and returns true if the use need not be waited for. */
  bool (*hand_over)(use *ended);
  void (*on_handed_over)(resource *self);
} release_steps;

#define NO_WRITE UINT64_MAX
#define NOTHING_NOTED UINT64_MAX

void use_table_init(use_table *table);

weir_status use_attach(user stream, slot_table *resources, uint64_t id, use **out_use);

/* With the stream's lock, for a resource that is about to get the handle `id`. */
use *use_attach_first(user stream, resource *used, uint64_t id);

/* With the stream's lock. NULL if it has no use of that resource. */
HOT_INLINE use *use_find(const use_table *table, uint64_t id) {
  use *found = table->buckets[id & table->mask];
  while (found && found->resource_id != id) found = found->next_in_bucket;
  return found;
}

/* With the stream's lock: its use of the live resource `id`, which stays valid until that lock is dropped. */
HOT_INLINE weir_status use_get(user stream, slot_table *resources, uint64_t id, use **out_use) {
  assert(lock_is_held(stream.lock));
  use *found = use_find(stream.table, id);
  if (UNLIKELY(!found || !slot_is_of_kind(id, resources->kind) || load_relaxed(&found->resource->slot.id) != id)) {
    return use_attach(stream, resources, id, out_use);
  }
  *out_use = found;
  return WEIR_OK;
}

/* With the stream's lock. */
static inline void use_leave_table(use *leaving) {
  assert(lock_is_held(leaving->stream.lock));
  use_table *table = leaving->stream.table;
  use **at = &table->buckets[leaving->resource_id & table->mask];
  while (*at != leaving) at = &(*at)->next_in_bucket;
  *at = leaving->next_in_bucket;
  table->count--;
}

/* The stream has run its last command. */
void uses_detach(user stream);

/* Takes over the caller's use of `owner`. The caller sets up `disposal`, and publishes the slot. */
void resource_init(resource *self, device *owner, uint64_t device_id);

/* Makes the handle stale, takes the steps, and disposes of the resource once every stream has passed its use. */
weir_status resource_release(slot_table *resources, uint64_t id, const release_steps *steps);

/* The same once the handle is stale. */
void resource_retire(resource *self, const release_steps *steps);

/* Releases those that were made with a device handle that is stale by now. */
void resources_release_orphans(slot_table *resources, const release_steps *steps);

/* Passes when the driver has back every resource that is released and that no stream needs any more. */
point resources_due(void);

void uses_after_fork(void);

/* Drops one of `refs`. */
void resource_let_go(resource *self, worker *runner);

#endif
