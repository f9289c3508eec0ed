#include "device/driver.h"

#include "stream/stream_list.h"

static void cancel_streams(deferred_work *loss, worker *runner) {
  (void)runner;
  device *owner = CONTAINER_OF(loss, device, loss);
  stream_list_cancel_all_of(owner, load_acquire(&owner->lost));
}

static void let_device_go(deferred_work *loss) { device_release(CONTAINER_OF(loss, device, loss)); }

weir_status driver_lose(device *owner) {
  /* Seen from the start: the call or stream that met the loss reports it, and the device refuses all use after. */
  failure *cause = failure_format(WEIR_DEVICE_LOST, true, "the device was lost: %s", weir_last_error());
  failure *earlier = NULL;
  if (!atomic_compare_exchange_strong(&owner->lost, &earlier, cause)) failure_release(cause);
  if (!device_is_queued(owner)) {
    cancel_streams(&owner->loss, NULL);
  } else if (!earlier) {
    /* Such a driver is called with the lock of a stream. */
    device_retain(owner);
    owner->loss = (deferred_work){.kind = DEFERRED_FREE, .run = cancel_streams, .done = let_device_go};
    deferred_start(&owner->loss, NULL);
  }
  error_of_thread()->status = WEIR_DEVICE_LOST;
  return WEIR_DEVICE_LOST;
}

weir_status driver_failed(device *owner, const char *entry, weir_status status) {
  status = device_error(owner, backend_entry_failed(entry, status));
  return status == WEIR_DEVICE_LOST ? driver_lose(owner) : status;
}
