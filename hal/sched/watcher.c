/* The watcher thread's polling loop, and the count of threads that exit must wait for. */
#include "sched/watcher.h"

#include "sched/spin.h"

static _Atomic uint32_t watchers_looking, items_watched;

void watching_begin(void) { atomic_fetch_add(&watchers_looking, 1); }

void watching_end(void) { atomic_fetch_sub(&watchers_looking, 1); }

/* True if anything moved. */
static bool look_at_each(list *items) {
  list remaining = {0};
  bool moved = false;
  watching_begin();
  for (list_link *link = NULL; !life_is_exiting() && (link = list_pop(items));) {
    watched *each = CONTAINER_OF(link, watched, link);
    sighting seen = each->look(each);
    if (seen != SAW_THE_END) list_append(&remaining, link);
    if (seen == SAW_THE_END) atomic_fetch_sub(&items_watched, 1);
    moved |= seen != SAW_NOTHING;
  }
  watching_end();
  if (life_is_exiting()) park_for(NEVER);
  *items = remaining;
  return moved;
}

static void watch(void *arg) {
  watcher *self = arg;
  list items = {0};
  uint64_t last_change = 0;
  park_punctually();
  for (;;) {
    bool changed = look_at_each(&items);
    lock_take(&self->lock);
    bool added = self->added.first;
    bool stopping = self->stopping;
    uint32_t calls = load_relaxed(&self->calls);
    for (list_link *link = NULL; (link = list_pop(&self->added));) list_append(&items, link);
    self->asleep = !added;
    lock_drop(&self->lock);
    if (stopping && !items.first) return;
    uint64_t now = clock_now();
    if (changed || added) last_change = now;
    if (!added) park_while(&self->calls, calls, items.first ? now + spin_poll_interval(now - last_change) : NEVER);
  }
}

weir_status watcher_start(watcher *self) {
  *self = (watcher){0};
  return thread_start("weir-watcher", watch, self, &self->thread);
}

/* Drops the lock. */
static void call(watcher *self) {
  bool asleep = self->asleep;
  self->asleep = false;
  store_release(&self->calls, load_relaxed(&self->calls) + 1);
  lock_drop(&self->lock);
  if (asleep) park_wake(&self->calls);
}

void watcher_stop(watcher *self) {
  lock_take(&self->lock);
  self->stopping = true;
  call(self);
  thread_join(&self->thread);
}

void watcher_add(watcher *self, watched *added) {
  atomic_fetch_add(&items_watched, 1);
  lock_take(&self->lock);
  list_append(&self->added, &added->link);
  call(self);
}

bool watchers_have_items(void) { return atomic_load(&items_watched); }

void watchers_at_exit(void) {
  uint64_t deadline = clock_after(EXIT_GRACE);
  while (atomic_load(&watchers_looking) && clock_now() < deadline) park_for(100 * MICROSECOND);
}

void watchers_after_fork(void) {
  store_relaxed(&watchers_looking, 0);
  store_relaxed(&items_watched, 0);
}
