/* Waiting for a native queue's work in the driver, which ends when the work does. Polling would see that late. */
#include "native/native.h"

static weir_status wait_once_in_driver(device *owner, void *handle, uint64_t timeout) {
  weir_status status = WEIR_CANCELLED;
  watching_begin();
  if (!life_is_exiting()) {
    status = owner->driver->marker_wait_for ? DRIVER_UNCHECKED(owner, marker_wait_for, handle, timeout)
                                            : DRIVER_UNCHECKED(owner, marker_wait, handle);
  }
  watching_end();
  return status;
}

static void wait_for_marker(native_queue *self, marker *awaited, uint64_t deadline) {
  point end = {&self->stream->timeline, awaited->last_count};
  for (uint64_t now = 0; deadline == NEVER || (now = clock_now()) < deadline;) {
    weir_status status =
        wait_once_in_driver(self->device, marker_handle(awaited), deadline == NEVER ? WEIR_FOREVER : deadline - now);
    if (status != WEIR_NOT_READY || !self->device->driver->marker_wait_for || point_poll(end)) return;
  }
}

bool native_block(timeline *line, uint64_t count, uint64_t deadline, point *out_more) {
  native_queue *self = native_of_timeline(line);
  const serialiser *driver = &self->stream->backend->serialiser;
  *out_more = (point){0};
  bool has_wait = driver->plugin.marker_wait_for || (driver->plugin.marker_wait && deadline == NEVER);
  if (!has_wait || driver->turn) return false;
  native_cover(self, count);
  uint64_t marked = load_acquire(&self->marked.reached);
  if (marked < count) *out_more = (point){&self->marked, marked + 1};
  marker *awaited = native_share_marker(self, count);
  if (!awaited) return false;
  wait_for_marker(self, awaited, deadline);
  marker_release(awaited);
  native_poll(line, count);
  return true;
}
