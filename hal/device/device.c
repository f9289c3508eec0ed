/* Looking a device up, and naming it in messages. */
#include "device/device.h"

#include <inttypes.h>

enum { MOST_DEVICES = 65536 };

slot_table device_table = SLOT_TABLE(device, KIND_DEVICE, MOST_DEVICES, RANK_NONE);

weir_status device_error(const device *self, weir_status status) {
  return error_prefix(status, "%s:%" PRIu32, self->backend->name, self->info.index);
}

weir_status device_require(const device *self, uint64_t capability, const char *what) {
  if (device_can(self, capability)) return WEIR_OK;
  return error_set(WEIR_UNSUPPORTED, "%s:%" PRIu32 " has no %s", self->backend->name, self->info.index, what);
}

void device_take_unseen(device *self, error_summary *into) {
  lock_take(&self->slot.lock);
  error_summary_take(into, &self->unseen);
  lock_drop(&self->slot.lock);
}

weir_status device_borrow(weir_device handle, device **out_device) {
  TRY(SLOT_LOCK(&device_table, handle, out_device));
  device_retain(*out_device);
  lock_drop(&(*out_device)->slot.lock);
  return WEIR_OK;
}
