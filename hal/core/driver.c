#include "core/driver.h"

#include "core/roster.h"

static void lose(device *owner) {
  /* Seen from the start: the call or stream that met the loss reports it, and the device refuses all use after. */
  failure *cause = failure_format(WEIR_DEVICE_LOST, true, "the device was lost: %s", weir_last_error());
  failure *earlier = NULL;
  if (!atomic_compare_exchange_strong(&owner->lost, &earlier, cause)) failure_release(cause);
  roster_cancel_streams_of(owner, load_acquire(&owner->lost));
}

weir_status driver_failed(device *owner, const char *entry, weir_status status) {
  status = device_error(owner, backend_entry_failed(entry, status));
  if (status == WEIR_DEVICE_LOST) lose(owner);
  return status;
}
