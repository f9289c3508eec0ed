/* An upload that takes its source at the call (M10): a copy from a pinned buffer, which is released at once. */
#include <string.h>
#include <weir/transfer.h>

#include "alloc/buffer_life.h"
#include "ops/copy.h"
#include "stream/stream.h"

/* The range is checked first, so that a wrong size is neither allocated nor read. */
static weir_status check_range(weir_buffer handle, size_t offset, size_t size) {
  buffer *self = NULL;
  TRY(buffer_lock(handle, &self));
  size_t whole = self->size;
  lock_drop(&self->resource.slot.lock);
  return offset <= whole && size <= whole - offset ? WEIR_OK : buffer_range_error(handle, whole, offset, size);
}

static weir_status fill_from(weir_buffer staging, const void *src) {
  buffer *self = NULL;
  TRY(buffer_lock(staging, &self));
  ref_take(&self->resource.refs); /* against a shutdown on another thread */
  lock_drop(&self->resource.slot.lock);
  memcpy(place_plus(self->memory->place, self->offset).address, src, self->size);
  resource_let_go(&self->resource, NULL);
  return WEIR_OK;
}

static weir_status upload_staged(weir_stream handle, weir_buffer dst, size_t dst_offset, const void *src, size_t size,
                                 const void *site) {
  stream *on = NULL;
  weir_buffer staging;
  TRY(stream_lock(handle, &on));
  weir_device owner = {on->device_id};
  /* A failed stream accepts work and skips it (F3), and a lost device could allocate nothing. */
  bool skipped = stream_failure(on) || load_acquire(&on->device->lost);
  lock_drop(&on->slot.lock);
  weir_status status = check_range(dst, dst_offset, size);
  if (status != WEIR_OK) return error_prefix(status, "dst");
  if (size && !src) return error_null("src");
  reference to = buffer_reference(dst, dst_offset, size, WEIR_WRITE);
  if (!size || skipped) return upload_submit(handle, to, (reference){0}, site);
  TRY(buffer_allocate(owner, WEIR_MEMORY_PINNED, size, &staging));
  status = fill_from(staging, src);
  if (status == WEIR_OK) status = upload_submit(handle, to, buffer_reference(staging, 0, size, WEIR_READ), site);
  (void)buffer_release(staging);
  return status;
}

weir_status weir_upload_staged(weir_stream stream, weir_buffer dst, size_t dst_offset, const void *src, size_t size) {
  return API(upload_staged(stream, dst, dst_offset, src, size, CALL_SITE));
}
