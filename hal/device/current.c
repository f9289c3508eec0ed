/* Each thread's stack of devices that it made current. */
#include <weir/device.h>

#include "base/life.h"
#include "device/driver.h"
#include "device/open.h"

static _Thread_local struct {
  size_t depth;
  struct {
    uint64_t device_id, previous;
  } frames[WEIR_MAX_DEVICE_DEPTH];
} pushed;

static weir_status make_current(device *self, uint64_t *out_previous) {
  if (pushed.depth == WEIR_MAX_DEVICE_DEPTH) {
    return error_set(WEIR_LIMIT_EXCEEDED, "this thread has pushed %d devices already", WEIR_MAX_DEVICE_DEPTH);
  }
  if (self->driver->flags & WEIR_PLUGIN_ONE_THREAD) {
    return device_error(self, error_set(WEIR_UNSUPPORTED, "its driver may be called from one thread only"));
  }
  return self->driver->device_push ? DRIVER(self, device_push, out_previous) : WEIR_OK;
}

static weir_status push(weir_device handle) {
  device *self = NULL;
  uint64_t previous = 0;
  TRY(device_acquire(handle, &self));
  weir_status status = make_current(self, &previous);
  device_release(self);
  TRY(status);
  pushed.frames[pushed.depth].device_id = handle.id;
  pushed.frames[pushed.depth++].previous = previous;
  return WEIR_OK;
}

static weir_status pop(weir_device handle) {
  device *self = NULL;
  /* The frame is popped even if its device is stale, so that the frames below can still be reached. */
  bool on_top = pushed.depth && pushed.frames[pushed.depth - 1].device_id == handle.id;
  pushed.depth -= on_top;
  TRY(device_borrow(handle, &self));
  weir_status status = WEIR_OK;
  if (!on_top) {
    status = device_error(self, error_set(WEIR_INVALID_ARGUMENT, "it is not the device that this thread pushed last"));
  } else if (self->driver->device_pop && !life_is_exiting()) {
    status = DRIVER_EVEN_IF_LOST(self, device_pop, pushed.frames[pushed.depth].previous);
  }
  device_release(self);
  return status;
}

weir_status weir_device_push(weir_device device) { return API(push(device)); }

weir_status weir_device_pop(weir_device device) { return API(pop(device)); }
