/* An upload that takes its source at the call (M10): a copy from a pinned buffer, which is released at once. */
#include <string.h>
#include <weir/transfer.h>

#include "alloc/buffer_life.h"
#include "ops/copy.h"
#include "stream/stream.h"

static weir_status fill_from(weir_buffer staging, const void *src) {
  buffer *self = NULL;
  TRY(buffer_lock(staging, &self));
  ref_take(&self->resource.refs); /* against a shutdown on another thread */
  lock_drop(&self->resource.slot.lock);
  void *pinned = place_plus(self->memory->place, self->offset).address;
  assert(pinned);
  memcpy(pinned, src, self->size);
  resource_let_go(&self->resource, NULL);
  return WEIR_OK;
}

static weir_status upload_staged(weir_stream handle, weir_buffer dst, size_t dst_offset, const void *src, size_t size,
                                 const void *site) {
  stream *on = NULL;
  weir_buffer staging;
  TRY(stream_lock(handle, &on));
  weir_device owner = {on->device_id};
  bool lost = load_acquire(&on->device->lost);
  lock_drop(&on->slot.lock);
  reference to = buffer_reference(dst, dst_offset, size, WEIR_WRITE);
  /* It is checked as an ordinary upload first, so that a wrong size is neither allocated nor read. */
  TRY(upload_submit(handle, &(request){.dst = to, .src = host_reference(src, size, WEIR_READ), .empty = true}));
  if (!size) return WEIR_OK;
  /* A lost device allocates nothing. Its streams have failed, and accept work only to skip it (F3). */
  if (lost)
    return upload_submit(handle, &(request){.dst = to, .src = host_reference(src, size, WEIR_READ), .site = site});
  TRY(buffer_allocate(owner, WEIR_MEMORY_PINNED, size, &staging));
  weir_status status = fill_from(staging, src);
  if (status == WEIR_OK)
    status = upload_submit(handle,
                           &(request){.dst = to, .src = buffer_reference(staging, 0, size, WEIR_READ), .site = site});
  (void)buffer_release(staging);
  return status;
}

weir_status weir_upload_staged(weir_stream stream, weir_buffer dst, size_t dst_offset, const void *src, size_t size) {
  return API(upload_staged(stream, dst, dst_offset, src, size, CALL_SITE));
}
