/* Adding streams to the list, and taking views of it. */
#include "stream/stream_list.h"

#include <stdlib.h>

static struct {
  _Alignas(CACHE_LINE) spinlock lock;
  list streams;
  uint64_t count, last_number;
} stream_list = {.lock.rank = RANK_STREAM_LIST};

static stream *stream_of_link(list_link *link) { return CONTAINER_OF(link, stream, list_link); }

weir_status stream_list_add(stream *added, void (*numbered)(stream *added), weir_stream *out_handle) {
  lock_take(&stream_list.lock);
  added->number = ++stream_list.last_number;
  added->id = 0;
  if (UNLIKELY(numbered)) numbered(added);
  /* Looked at under the lock, so that a device that is being lost either refuses the stream or cancels it. */
  failure *lost = load_acquire(&added->device->lost);
  list_append(&stream_list.streams, &added->list_link);
  stream_list.count++;
  if (!lost) out_handle->id = added->id = slot_publish(&stream_table, &added->slot);
  lock_drop(&stream_list.lock);
  return failure_report(lost);
}

void stream_list_remove(stream *ended) {
  lock_take(&stream_list.lock);
  list_remove(&stream_list.streams, &ended->list_link);
  stream_list.count--;
  lock_drop(&stream_list.lock);
}

bool stream_list_is_empty(void) {
  lock_take(&stream_list.lock);
  bool empty = !stream_list.count;
  lock_drop(&stream_list.lock);
  return empty;
}

stream *stream_list_find(weir_stream handle) {
  lock_take(&stream_list.lock);
  list_link *link = stream_list.streams.first;
  while (link && stream_of_link(link)->id != handle.id) link = link->next;
  stream *found = link ? stream_of_link(link) : NULL;
  if (found) timeline_retain(&found->timeline);
  lock_drop(&stream_list.lock);
  return found;
}

weir_status stream_view_take(const device *only, bool make_stale, stream_view *out_view) {
  lock_take(&stream_list.lock);
  *out_view = (stream_view){.entries = malloc((stream_list.count + 1) * sizeof(listed_stream))};
  LIST_EACH (link, &stream_list.streams) {
    stream *each = stream_of_link(link);
    if (!out_view->entries || (only && each->device != only)) continue;
    timeline_retain(&each->timeline);
    uint64_t id = make_stale ? atomic_exchange(&each->slot.id, 0) : load_relaxed(&each->slot.id);
    out_view->entries[out_view->count++] = (listed_stream){.stream = each, .id = id};
  }
  lock_drop(&stream_list.lock);
  return out_view->entries ? WEIR_OK : error_no_memory("the list of streams");
}

void stream_view_free(stream_view *view) {
  for (size_t i = 0; i < view->count; i++) stream_release(view->entries[i].stream);
  free(view->entries);
}

void stream_list_cancel_all_of(const device *owner, failure *cause) {
  lock_take(&stream_list.lock);
  LIST_EACH (link, &stream_list.streams) {
    if (stream_of_link(link)->device == owner) stream_cancel(stream_of_link(link), cause);
  }
  lock_drop(&stream_list.lock);
}

void stream_list_after_fork(void) {
  stream_list.streams = (list){0};
  stream_list.count = 0;
  lock_reset(&stream_list.lock);
}
