#include "core/roster.h"

#include <stdlib.h>

static struct {
  _Alignas(CACHE_LINE) spinlock lock;
  list streams;
  size_t count;
  uint64_t last_number;
} roster;

static stream *stream_of_link(list_link *link) { return CONTAINER_OF(link, stream, roster_link); }

weir_status roster_add(stream *added, void (*numbered)(stream *added), weir_stream *out_handle) {
  lock_take(&roster.lock);
  added->number = ++roster.last_number;
  added->id = 0;
  if (UNLIKELY(numbered)) numbered(added);
  /* Looked at under the lock, so that a device that is being lost either refuses the stream or cancels it. */
  failure *lost = load_acquire(&added->device->lost);
  list_append(&roster.streams, &added->roster_link);
  roster.count++;
  if (!lost) out_handle->id = added->id = slot_publish(&stream_table, &added->slot);
  lock_drop(&roster.lock);
  return failure_report(lost);
}

void roster_remove(stream *ended) {
  lock_take(&roster.lock);
  list_remove(&roster.streams, &ended->roster_link);
  roster.count--;
  lock_drop(&roster.lock);
}

stream *roster_find(weir_stream handle) {
  lock_take(&roster.lock);
  list_link *link = roster.streams.first;
  while (link && stream_of_link(link)->id != handle.id) link = link->next;
  stream *found = link ? stream_of_link(link) : NULL;
  if (found) timeline_retain(&found->timeline);
  lock_drop(&roster.lock);
  return found;
}

weir_status roster_view_take(const device *only, bool claim, roster_view *out_view) {
  lock_take(&roster.lock);
  *out_view = (roster_view){.entries = malloc((roster.count + 1) * sizeof(roster_entry))};
  LIST_EACH (link, &roster.streams) {
    stream *each = stream_of_link(link);
    if (!out_view->entries || (only && each->device != only)) continue;
    timeline_retain(&each->timeline);
    uint64_t id = claim ? atomic_exchange(&each->slot.id, 0) : load_relaxed(&each->slot.id);
    out_view->entries[out_view->count++] = (roster_entry){.stream = each, .id = id};
  }
  lock_drop(&roster.lock);
  return out_view->entries ? WEIR_OK : error_no_memory("the list of streams");
}

void roster_view_free(roster_view *view) {
  for (size_t i = 0; i < view->count; i++) {
    roster_view_prefetch(view, i);
    stream_release(view->entries[i].stream);
  }
  free(view->entries);
}

void roster_cancel_streams_of(const device *owner, failure *cause) {
  lock_take(&roster.lock);
  LIST_EACH (link, &roster.streams) {
    if (stream_of_link(link)->device == owner) stream_cancel(stream_of_link(link), cause);
  }
  lock_drop(&roster.lock);
}

void roster_after_fork(void) {
  roster.streams = (list){0};
  roster.count = 0;
  lock_drop(&roster.lock);
}
