/* Declaring a buffer's use by work that Weir cannot see (M4). It queues nothing, and stands at the last count. */
#include <weir/buffer.h>

#include "submit/submit.h"

static void note_declared_use(stream *on, const buffer *used, weir_access access) {
  observed_access bytes = access_of(used, used->last_id, 0, used->size, access != WEIR_READ);
  bytes.declared = true;
  observe_queued(&(observed_operation){
      .at = point_observed(stream_end(on)), .has_no_count = true, .accesses = &bytes, .access_count = used->size > 0});
}

/* A stream's cache would keep the use as it is, so the release must go to the heap, which extends it. */
static void make_it_last(use *held, weir_buffer handle) {
  buffer *used = slot_lock(&buffer_table, handle.id);
  if (!used) return;
  used->may_be_cached = false;
  held->lasts = true;
  lock_drop(&used->resource.slot.lock);
}

static weir_status declare_use(weir_buffer buffer_handle, weir_stream stream_handle, weir_access access, bool lasts) {
  stream *on = NULL;
  use *held = NULL;
  TRY(check_access(access));
  TRY(stream_lock(stream_handle, &on));
  weir_status status = stream_use(on, &buffer_table, KIND_BUFFER, buffer_handle.id, &held);
  if (status != WEIR_OK) return stream_unlock(on, status);
  if (lasts) make_it_last(held, buffer_handle);
  capture *into = capture_lock_of(on);
  if (into) {
    status =
        recording_declare_use(&into->body, on->capture_branch, buffer_handle.id, buffer_of_use(held)->size, access);
    /* Work from before the capture may use it too, unless it is younger than that. */
    bool is_younger = buffer_of_use(held)->capture_id == load_relaxed(&on->capture_id);
    if (capture_unlock(into, status) != WEIR_OK || is_younger) return stream_unlock(on, status);
  }
  if (on->native) native_count_foreign_work(on->native);
  stream_mark_use(on, held, stream_site(on, stream_end(on).count), access, (span){0, buffer_of_use(held)->size},
                  WRITE_DECLARED);
  if (observing()) note_declared_use(on, buffer_of_use(held), access);
  return stream_unlock(on, WEIR_OK);
}

weir_status weir_buffer_use(weir_buffer buffer, weir_stream stream, weir_access access) {
  return API(declare_use(buffer, stream, access, false));
}

weir_status weir_buffer_use_until_release(weir_buffer buffer, weir_stream stream) {
  return API(declare_use(buffer, stream, WEIR_READ, true));
}
