/* Calling a plugin on behalf of a device, and what a failure there means. */
#ifndef DEVICE_DRIVER_H
#define DEVICE_DRIVER_H

#include "base/cancel.h"
#include "base/error.h"
#include "device/device.h"

/* Fails every stream of the device (F6), with the thread's message as the reason, and returns DEVICE_LOST. Unless the
 * device has native queues, the caller holds no lock. */
COLD weir_status driver_lose(device *owner);

/* Names the device and entry in the message, and takes DEVICE_LOST at its word. */
COLD weir_status driver_failed(device *owner, const char *entry, weir_status status);

static inline weir_status driver_check(device *owner, const char *entry, weir_status status) {
  return LIKELY(status == WEIR_OK) ? WEIR_OK : driver_failed(owner, entry, status);
}

/* DRIVER(owner, entry, arguments after the device) calls an entry, unless the device is lost. */
#define DRIVER(owner, entry, ...)                                                        \
  (UNLIKELY(load_relaxed(&(owner)->lost)) ? failure_report(load_acquire(&(owner)->lost)) \
                                          : DRIVER_EVEN_IF_LOST(owner, entry, __VA_ARGS__))

#define DRIVER_EVEN_IF_LOST(owner, entry, ...) driver_check(owner, #entry, DRIVER_UNCHECKED(owner, entry, __VA_ARGS__))

/* A blocking plugin is given work by the library's own threads alone, which nobody cancels. */
HOT_INLINE bool driver_entry_is_for_workers(const device *owner, size_t entry) {
  return (entry == offsetof(weir_plugin, copy) || entry == offsetof(weir_plugin, fill) ||
          entry == offsetof(weir_plugin, launch)) &&
         !device_is_queued(owner);
}

/* The call alone, whose status is the caller's to make sense of. */
#define DRIVER_UNCHECKED(owner, entry, ...)                         \
  (driver_entry_is_for_workers(owner, offsetof(weir_plugin, entry)) \
       ? (owner)->driver->entry(&(owner)->port.plugin, __VA_ARGS__) \
       : UNCANCELLED((owner)->driver->entry(&(owner)->port.plugin, __VA_ARGS__)))

/* For a release, which has nobody to report to: only the loss of the device is kept, and the thread's message stays. */
#define DRIVER_RELEASE(owner, entry, ...)                 \
  do {                                                    \
    thread_error before_;                                 \
    error_copy(&before_, error_of_thread());              \
    (void)DRIVER_EVEN_IF_LOST(owner, entry, __VA_ARGS__); \
    error_copy(error_of_thread(), &before_);              \
  } while (0)

#endif
