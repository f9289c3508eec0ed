/* Making room in a stream's buffer cache, and flushing it. */
#include "stream/buffer_cache.h"

#include <stdlib.h>

/* NULL without memory. */
static buffer_cache *find_or_open(stream *of, const buffer *used) {
  buffer_cache *self = buffer_cache_find(of, buffer_heap(used));
  if (LIKELY(self) || !(self = malloc(sizeof *self))) return self;
  *self = (buffer_cache){
      .arena = {.heap = buffer_heap(used), .timeline = &of->timeline, .device_id = of->device_id, .role = of->role},
      .next = of->buffer_caches,
      .owner = used->resource.device};
  device_retain(self->owner);
  return of->buffer_caches = self;
}

bool buffer_cache_add_pending_use(stream *by, const use *last) {
  const buffer *used = buffer_of_use(last);
  buffer_cache *self = find_or_open(by, used);
  return self && heap_add_pending_use(&self->arena, used->chunk, load_relaxed(&last->last_use), last->dependencies,
                                      stream_communicates(by));
}

/* Gives the oldest cached buffer to the heap. False if there is no memory for its pending use. */
static bool evict(stream *of, buffer_cache *self) {
  use *last = &self->buffers[0]->resource.first_use;
  if (last->in_table && !buffer_cache_add_pending_use(of, last) && !point_passed(use_last_point(last))) return false;
  buffer *oldest = buffer_cache_take_at(self, 0);
  if (last->in_table) use_leave_table(last);
  buffer_withdraw(oldest);
  heap_give_back(self->arena.heap, oldest->chunk, oldest->size);
  slot_give_back(&buffer_table, &oldest->resource.slot);
  stream_release(of);
  device_release(self->owner);
  return true;
}

buffer_cache *buffer_cache_make_room(stream *of, const buffer *released) {
  buffer_cache *self = of->caches_nothing ? NULL : find_or_open(of, released);
  if (!self || (self->count == MOST_CACHED_BUFFERS && !evict(of, self))) return NULL;
  size_t needed = self->bytes + released->size;
  return needed <= self->arena.set_aside || heap_set_aside(&self->arena, needed) ? self : NULL;
}

static void evict_all(stream *of, buffer_cache *self) {
  while (self->count && evict(of, self)) continue;
}

static void empty(stream *of, buffer_cache *self) {
  evict_all(of, self);
  if (!self->count) heap_end_set_aside(&self->arena);
}

chunk *buffer_cache_take_chunk(stream *of, buffer_cache *self, size_t size) {
  chunk *taken = heap_take(self->arena.heap, size, &self->arena);
  if (taken || !self->count) return taken;
  evict_all(of, self);
  return heap_take(self->arena.heap, size, &self->arena);
}

/* Keeps the latest point of the first timeline that it meets, so that one wait settles all of that stream's. */
static void note_unpassed_reuse(stream *of, const buffer *used, point *latest) {
  point others[MOST_REUSE_WAITS];
  size_t count = used->chunk ? heap_foreign_pending_uses(buffer_heap(used), used->chunk, &of->timeline, others) : 0;
  for (point *each = others; each < others + count; each++) {
    bool is_later = !latest->timeline || (latest->timeline == each->timeline && latest->count < each->count);
    point dropped = *each;
    if (is_later && !point_passed(*each)) dropped = *latest, *latest = *each;
    timeline_release(dropped.timeline);
  }
}

point buffers_unpassed_reuse(stream *of) {
  point found = {0};
  for (size_t i = 0; i <= of->uses.mask; i++) {
    for (const use *each = of->uses.buckets[i]; each; each = each->next_in_bucket) {
      buffer *used =
          slot_of(&buffer_table, each->key) == &each->resource->slot ? slot_lock(&buffer_table, each->key) : NULL;
      if (used) note_unpassed_reuse(of, used, &found);
      if (used) lock_drop(&used->resource.slot.lock);
    }
  }
  for (const buffer_cache *each = of->buffer_caches; each; each = each->next) {
    for (size_t i = 0; i < each->count; i++) note_unpassed_reuse(of, each->buffers[i], &found);
  }
  return found;
}

/* It counts the caches first, since streams may start new ones meanwhile. */
void buffer_caches_flush(heap *to) {
  size_t left = 0;
  timeline *line = load_acquire(&to->set_aside) ? heap_first_caching(to, &left) : NULL;
  for (; line; line = --left ? heap_first_caching(to, NULL) : NULL) {
    stream *of = stream_of_timeline(line);
    lock_take(&of->slot.lock);
    buffer_cache *self = buffer_cache_find(of, to);
    if (self) empty(of, self);
    lock_drop(&of->slot.lock);
    stream_release(of);
  }
}

void buffer_caches_turn_off(stream *of) {
  lock_take(&of->slot.lock);
  of->caches_nothing = true;
  for (buffer_cache *each = of->buffer_caches; each; each = each->next) empty(of, each);
  lock_drop(&of->slot.lock);
}

void buffer_caches_close(stream *ended) {
  if (!ended->buffer_caches) return;
  lock_take(&ended->slot.lock);
  buffer_cache *closed = ended->buffer_caches;
  ended->buffer_caches = NULL;
  for (buffer_cache *each = closed; each; each = each->next) empty(ended, each);
  lock_drop(&ended->slot.lock);
  for (buffer_cache *each = NULL; (each = closed); free(each)) {
    closed = each->next;
    arena_close(&each->arena);
    device_release(each->owner);
  }
}
