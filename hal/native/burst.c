/* Starting the work of a plugin that collects it until a flush (P15). A flush follows each marker, so work is unflushed
 * only while a marker is open. No call can tell that it ends a burst; the watcher sees that, and asks for the marker.
 */
#include "native/native.h"

/* A burst that goes on gets a marker this often, so that the device works beside it. */
#define LONGEST_BATCH (250 * MICROSECOND)

/* The watcher goes on looking for this long, so that a loop of short bursts need not wake it for each. */
#define LINGER (300 * MICROSECOND)

void native_burst_begins(native_queue *self) {
  burst *own = &self->burst;
  if (LIKELY(!self->device->driver->queue_flush)) return;
  lock_take(&self->slot.lock);
  store_relaxed(&own->unflushed, true);
  own->began_lately = true;
  if (!own->enlisted) {
    own->enlisted = true;
    own->seen_count = UINT64_MAX;
    own->flushed_at = clock_now();
    timeline_retain(&self->stream->timeline);
    watcher_add(&self->device->watcher, &own->watched);
  }
  lock_drop(&self->slot.lock);
}

/* It never reports progress, so the watcher's naps grow with the length of the activity, and cost ever less of it. */
sighting native_look_at_burst(watched *item) {
  native_queue *self = CONTAINER_OF(item, native_queue, burst.watched);
  burst *own = &self->burst;
  uint64_t count = load_acquire(&self->submitted.reached);
  uint64_t now = clock_now();
  lock_take(&self->slot.lock);
  bool unflushed = load_relaxed(&own->unflushed);
  bool due = unflushed && (count == own->seen_count || now - own->flushed_at >= LONGEST_BATCH);
  if (unflushed || own->began_lately) own->active_at = now;
  bool stays = own->enlisted = now - own->active_at < LINGER;
  own->began_lately = false;
  own->seen_count = count;
  if (due || !unflushed) own->flushed_at = now;
  lock_drop(&self->slot.lock);
  if (due) {
    store_relaxed(&own->due, true);
    native_cover(self, count);
  }
  if (!stays) stream_release(self->stream);
  return stays ? SAW_NOTHING : SAW_THE_END;
}
