/* Which streams have used a buffer or module, and up to which count. This is what orders its release (M4, K3).
 *
 * A use is in two places: the table of its stream, under the lock of that stream, and the list of its resource, under
 * the lock of the resource. So queueing locks a resource only the first time, and a release, which must take the use
 * out of the table, cannot miss a command that is being queued. The lock of a stream comes first. */
#ifndef RESOURCE_USE_H
#define RESOURCE_USE_H

#include "resource/resource.h"

typedef struct release_steps {
  /* Each is optional. The second runs with the stream's lock, and returns true if the use need not be waited for. */
  void (*on_stale)(resource *self);
  bool (*hand_over)(use *ended);
  void (*on_handed_over)(resource *self);
} release_steps;

void use_table_init(use_table *table);

/* All kinds share a table. A buffer's key differs, so that another handle given as a buffer is not found. */
HOT_INLINE uint64_t use_key(slot_kind kind, uint64_t id) { return kind == KIND_BUFFER ? id : ~id; }

/* NULL after a failure, which is then the thread's. */
use *use_attach(user stream, slot_table *resources, uint64_t id);

/* With the stream's lock, for a buffer that is about to get the handle `id`. */
use *use_attach_first(user stream, resource *used, uint64_t id);

/* With the stream's lock. NULL if it has no use with that key. */
HOT_INLINE use *use_find(const use_table *table, uint64_t key) {
  use *found = table->buckets[key & table->mask];
  while (LIKELY(found) && UNLIKELY(found->key != key)) found = found->next_in_bucket;
  return found;
}

/* With the stream's lock. */
static inline void use_leave_table(use *leaving) {
  assert(lock_is_held(leaving->stream.lock));
  use_table *table = leaving->stream.table;
  use **at = &table->buckets[leaving->key & table->mask];
  while (*at != leaving) at = &(*at)->next_in_bucket;
  *at = leaving->next_in_bucket;
  table->count--;
}

/* The stream has run its last command. */
void uses_detach(user stream);

/* With the stream's lock, before its failure is cleared: each buffer takes over its failed writes (M8). */
void uses_hand_failures_over(user stream);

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

/* The oldest points that released resources with `frees_memory` wait for, one for each stream, retained. `*horizon`
 * starts as 0, and keeps later calls from seeing newer ones, which may never stop. */
size_t resources_next_frees(const device *owner, uint64_t *horizon, point *out_points, size_t capacity);

void uses_after_fork(void);

/* Drops one of `refs`. */
void resource_let_go(resource *self, worker *runner);

/* The same with no lock held, so that the disposal need not wait for a worker. */
void resource_let_go_here(resource *self);

/* Counts a binding of a capture or graph. The caller has the lock of the live resource, or knows of another binding. */
static inline void resource_bind(resource *self) {
  ref_take(&self->refs);
  ref_take(&self->bindings);
}

/* With no lock held. */
void resource_unbind(resource *self);

/* For a bound resource whose handle is stale: a use that no stream knows of, or NULL without memory. It keeps the
 * resource until the point has passed, once use_await has been given it, with no lock held. */
use *use_until(resource *used, point at);
void use_await(use *released);

#endif
