/* Attaching uses to streams and resources, and ending a resource after its last use. */
#include "resource/use.h"

#include <stdlib.h>

#include "base/clock.h"
#include "resource/history.h"

/* The uses of released resources that their streams have yet to pass. */
static struct awaited {
  _Alignas(CACHE_LINE) spinlock lock;
  list uses;
  uint64_t tickets;
} awaited;

void use_table_init(use_table *table) { *table = (use_table){.buckets = &table->only_bucket}; }

static void free_buckets(use_table *table) {
  if (table->buckets != &table->only_bucket) free(table->buckets);
}

static void link_into(use **buckets, uint32_t mask, use *added) {
  use **bucket = &buckets[added->key & mask];
  added->next_in_bucket = *bucket;
  *bucket = added;
}

/* Without memory the chains just get longer. */
static void grow(use_table *table) {
  uint32_t mask = table->mask * 4 + 3;
  use **buckets = calloc((size_t)mask + 1, sizeof(use *));
  if (!buckets) return;
  for (size_t i = 0; i <= table->mask; i++) {
    for (use *moved = NULL; (moved = table->buckets[i]);) {
      table->buckets[i] = moved->next_in_bucket;
      link_into(buckets, mask, moved);
    }
  }
  free_buckets(table);
  table->buckets = buckets;
  table->mask = mask;
}

/* With the resource's lock. */
HOT_INLINE void join_resource(use *made, user stream, resource *used, uint64_t key) {
  /* Field by field, since gcc clears the whole with a slow string instruction. */
  made->key = key;
  made->resource = used;
  made->stream = stream;
  made->in_table = true;
  made->lasts = false;
  made->dependencies = (dependencies){0};
  store_relaxed(&made->last_use, 0);
  store_relaxed(&made->last_write, NO_WRITE);
  history_join(made);
  timeline_retain(stream.timeline);
  list_append(&used->uses, &made->link);
  used->first_use_taken = true;
}

HOT_INLINE use *join_stream(use *made) {
  use_table *table = made->stream.table;
  if (table->count++ > table->mask) grow(table);
  link_into(table->buckets, table->mask, made);
  return made;
}

use *use_attach_first(user stream, resource *used, uint64_t id) {
  join_resource(&used->first_use, stream, used, id);
  store_relaxed(&used->refs, 2);
  return join_stream(&used->first_use);
}

use *use_attach(user stream, slot_table *resources, uint64_t id) {
  resource *used = slot_lock(resources, id);
  if (!used) return (void)slot_error(resources, id), NULL;
  use *made = used->first_use_taken ? malloc(sizeof *made) : &used->first_use;
  if (made) {
    join_resource(made, stream, used, use_key(resources->kind, id));
    ref_take(&used->refs);
  }
  lock_drop(&used->slot.lock);
  if (!made) (void)error_no_memory("the record of a use");
  return made ? join_stream(made) : NULL;
}

static void end_use(use *ended, worker *runner) {
  resource *used = ended->resource;
  timeline_release(ended->stream.timeline);
  if (ended != &used->first_use) free(ended);
  resource_let_go(used, runner);
}

void uses_detach(user stream) {
  list ended = {0};
  lock_take(stream.lock);
  for (size_t i = 0; i <= stream.table->mask; i++) {
    for (use *each = stream.table->buckets[i]; each; each = each->next_in_bucket) {
      resource *used = each->resource;
      each->in_table = false;
      lock_take(&used->slot.lock);
      /* Otherwise a release has taken the use over, and is waiting for the stream's lock. */
      if (load_relaxed(&used->slot.id)) {
        history_leave(each);
        list_remove(&used->uses, &each->link);
        list_append(&ended, &each->link);
      }
      lock_drop(&used->slot.lock);
    }
  }
  free_buckets(stream.table);
  lock_drop(stream.lock);
  for (list_link *link = NULL; (link = list_pop(&ended));) end_use(CONTAINER_OF(link, use, link), NULL);
}

void uses_hand_failures_over(user stream) {
  for (size_t i = 0; i <= stream.table->mask; i++) {
    for (use *each = stream.table->buckets[i]; each; each = each->next_in_bucket) {
      lock_take(&each->resource->slot.lock);
      if (load_relaxed(&each->resource->slot.id)) history_start_afresh(each);
      lock_drop(&each->resource->slot.lock);
    }
  }
}

void resource_init(resource *self, device *owner, uint64_t device_id) {
  self->device = owner;
  self->device_id = device_id;
  self->uses = (list){0};
  history_init(&self->history);
  store_relaxed(&self->refs, 1);
  store_relaxed(&self->bindings, 0);
  self->calls_driver = true;
  self->frees_memory = false;
  self->first_use_taken = false;
}

static void let_go(resource *self, worker *runner, bool may_run_here) {
  bool last = load_acquire(&self->refs) == 1 || ref_drop(&self->refs);
  if (!last || life_is_exiting()) return;
  timeline_release(self->history.failed_write.timeline);
  timeline_release(self->history.cover.timeline);
  if (may_run_here && self->disposal.kind == DEFERRED_FREE &&
      (!self->calls_driver || device_frees_at_once(self->device))) {
    self->disposal.run(&self->disposal, NULL);
    self->disposal.done(&self->disposal);
  } else {
    deferred_start(&self->disposal, runner);
  }
}

void resource_let_go(resource *self, worker *runner) { let_go(self, runner, false); }

void resource_let_go_here(resource *self) { let_go(self, NULL, true); }

void resource_unbind(resource *self) {
  (void)ref_drop(&self->bindings);
  resource_let_go_here(self);
}

use *use_until(resource *used, point at) {
  use *made = malloc(sizeof *made);
  if (!made) return NULL;
  *made = (use){.resource = used, .last_use = at.count, .stream.timeline = timeline_retain(at.timeline)};
  /* It counts as a binding for good, since the release that made the handle stale may have yet to look for those. */
  resource_bind(used);
  return made;
}

static void use_passed(waiter *fired, worker *runner) {
  use *passed = CONTAINER_OF(fired, use, waiter);
  /* In one step, so that resources_due sees either the use or the deferred work. */
  lock_take(&awaited.lock);
  list_remove(&awaited.uses, &passed->link);
  end_use(passed, runner);
  lock_drop(&awaited.lock);
}

void use_await(use *released) {
  lock_take(&awaited.lock);
  released->ticket = ++awaited.tickets;
  list_append(&awaited.uses, &released->link);
  lock_drop(&awaited.lock);
  released->waiter = (waiter){.fire = use_passed};
  if (!timeline_watch(use_last_point(released), &released->waiter)) use_passed(&released->waiter, NULL);
}

/* A timeline advances before its waiters fire, so this first waits for the uses that have passed to be ended. */
point resources_due(void) {
  lock_take(&awaited.lock);
  uint64_t newest = awaited.tickets;
  for (list_link *link = awaited.uses.first; link && CONTAINER_OF(link, use, link)->ticket <= newest;) {
    if (!point_passed(use_last_point(CONTAINER_OF(link, use, link))) || life_is_exiting()) {
      link = link->next;
      continue;
    }
    lock_drop(&awaited.lock);
    park_for(10 * MICROSECOND);
    lock_take(&awaited.lock);
    link = awaited.uses.first;
  }
  lock_drop(&awaited.lock);
  return deferred_started(DEFERRED_FREE);
}

size_t resources_next_frees(const device *owner, uint64_t *horizon, point *out_points, size_t capacity) {
  size_t count = 0;
  lock_take(&awaited.lock);
  if (!*horizon) *horizon = awaited.tickets + 1;
  for (list_link *link = awaited.uses.first; link && count < capacity; link = link->next) {
    const use *each = CONTAINER_OF(link, use, link);
    if (each->ticket >= *horizon) break;
    bool is_wanted = each->resource->device == owner && each->resource->frees_memory;
    for (size_t i = 0; i < count; i++) is_wanted &= out_points[i].timeline != each->stream.timeline;
    if (is_wanted) out_points[count++] = (point){timeline_retain(each->stream.timeline), use_last_point(each).count};
  }
  lock_drop(&awaited.lock);
  return count;
}

void uses_after_fork(void) { awaited = (struct awaited){0}; }

weir_status resource_release(slot_table *resources, uint64_t id, const release_steps *steps) {
  resource *self = slot_lock(resources, id);
  if (!self) return slot_error_in_release(resources, id);
  store_relaxed(&self->slot.id, 0);
  lock_drop(&self->slot.lock);
  resource_retire(self, steps);
  return WEIR_OK;
}

void resource_retire(resource *self, const release_steps *steps) {
  list uses = self->uses;
  if (steps->on_stale) steps->on_stale(self);

  for (list_link *link = NULL; (link = list_pop(&uses));) {
    use *each = CONTAINER_OF(link, use, link);
    lock_take(each->stream.lock);
    if (each->in_table) use_leave_table(each);
    bool handed_over = each->in_table && steps->hand_over && steps->hand_over(each);
    lock_drop(each->stream.lock);
    if (handed_over || point_passed(use_last_point(each))) {
      end_use(each, NULL);
    } else {
      use_await(each);
    }
  }
  if (steps->on_handed_over) steps->on_handed_over(self);
  let_go(self, NULL, true);
}

void resources_release_orphans(slot_table *resources, const release_steps *steps) {
  SLOT_EACH (index, resources) {
    uint64_t id = load_acquire(&slot_at(resources, index)->id);
    resource *each = slot_lock(resources, id);
    if (!each) continue;
    bool orphan = load_relaxed(&each->device->slot.id) != each->device_id;
    lock_drop(&each->slot.lock);
    if (orphan) (void)resource_release(resources, id, steps);
  }
}
