/* Fails the work that the fault hook asks for. */
#include "faults.h"

#include <inttypes.h>

enum { LOST = 0x100 };

_Atomic weir_fault faults[CPU_MOST_DEVICES];

/* Here rather than at the close, which a forked child never sees. */
weir_status faults_device_open(weir_plugin_device *device) {
  atomic_store(&faults[device->index], 0);
  return WEIR_OK;
}

static weir_status fail_next(weir_plugin_device *device, weir_fault fault) {
  if (fault != WEIR_FAULT_OPERATION && fault != WEIR_FAULT_DEVICE)
    return host->fail(WEIR_UNSUPPORTED, "the cpu plugin has no fault %" PRIu32, fault);
  /* Nothing takes back a loss, even one that is still to come. */
  weir_fault before = atomic_load(&faults[device->index]);
  while (before < fault && !atomic_compare_exchange_weak(&faults[device->index], &before, fault)) continue;
  return WEIR_OK;
}

weir_status faults_device_extensions(weir_plugin_device *device, const weir_extension *const **out_list) {
  static const weir_fault_extension hook = {{.name = WEIR_FAULT_EXTENSION, .version = 1}, fail_next};
  static const weir_extension *const list[] = {&hook.header, NULL};
  (void)device;
  *out_list = list;
  return WEIR_OK;
}

weir_status faults_check_device(const weir_plugin_device *device) {
  if (atomic_load(&faults[device->index]) != LOST) return WEIR_OK;
  return host->fail(WEIR_DEVICE_LOST, "the program had the device lost, through " WEIR_FAULT_EXTENSION);
}

weir_status faults_take(const weir_plugin_device *device) {
  weir_fault fault = WEIR_FAULT_OPERATION;
  if (atomic_compare_exchange_strong(&faults[device->index], &fault, 0))
    return host->fail(WEIR_FAILED, "the program had this work fail, through " WEIR_FAULT_EXTENSION);
  if (fault == WEIR_FAULT_DEVICE) atomic_store(&faults[device->index], LOST);
  return faults_check_device(device);
}
