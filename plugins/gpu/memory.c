/* The handle of any memory is its address as kernels see it. */
#include "gpu/gpu.h"

static weir_status ask_driver(weir_memory memory, size_t size, void **out_address) {
  vendor_address address = 0;
  if (memory == WEIR_MEMORY_PINNED) return CALL(pinned_alloc, out_address, size, VENDOR_PINNED_FOR_ALL);
  TRY(memory == WEIR_MEMORY_DEVICE ? CALL(device_alloc, &address, size)
                                   : CALL(unified_alloc, &address, size, VENDOR_ATTACH_GLOBAL));
  *out_address = (void *)address;  // NOLINT(performance-no-int-to-ptr): an integer in CUDA
  return WEIR_OK;
}

/* Device memory is counted only while the driver has it too, or the budget would take too little to be in use by
 * others. The other kinds are counted for longer than that, so that two requests cannot both get the last room. */
static weir_status allocate(gpu_budget *budget, weir_memory memory, size_t size, void **out_address) {
  if (memory == WEIR_MEMORY_DEVICE) {
    TRY(gpu_budget_check_device(budget, size));
    TRY(ask_driver(memory, size, out_address));
    return gpu_budget_take(budget, memory, size);
  }
  TRY(gpu_budget_take(budget, memory, size));
  weir_status status = ask_driver(memory, size, out_address);
  if (status != WEIR_OK) gpu_budget_give_back(budget, memory, size);
  return status;
}

static weir_status allocate_on(weir_plugin_device *device, weir_memory memory, size_t size, void **out_address) {
  RETURN_ON_DEVICE(device, BESIDE_ANY_CAPTURE(allocate(&gpu_of(device)->budget, memory, size, out_address)));
}

weir_status gpu_alloc(weir_plugin_device *device, weir_memory memory, size_t size, void **out_handle,
                      void **out_address) {
  TRY(allocate_on(device, memory, size, out_address));
  *out_handle = *out_address;
  return WEIR_OK;
}

static weir_status release(gpu_budget *budget, weir_memory memory, void *handle, size_t size) {
  if (memory == WEIR_MEMORY_DEVICE) gpu_budget_give_back(budget, memory, size);
  weir_status status =
      memory == WEIR_MEMORY_PINNED ? CALL(pinned_free, handle) : CALL(device_free, (vendor_address)handle);
  if (memory != WEIR_MEMORY_DEVICE) gpu_budget_give_back(budget, memory, size);
  return status;
}

weir_status gpu_free(weir_plugin_device *device, weir_memory memory, void *handle, size_t size) {
  RETURN_RELEASE(device, BESIDE_ANY_CAPTURE(release(&gpu_of(device)->budget, memory, handle, size)));
}

weir_status gpu_wrap(weir_plugin_device *device, weir_memory memory, void *address, size_t size, void **out_handle) {
  *out_handle = address;
  if (memory != WEIR_MEMORY_PINNED) return WEIR_OK;
  RETURN_ON_DEVICE(device, BESIDE_ANY_CAPTURE(gpu_pin(address, size, out_handle)));
}

weir_status gpu_unwrap(weir_plugin_device *device, weir_memory memory, void *handle) {
  if (memory != WEIR_MEMORY_PINNED) return WEIR_OK;
  RETURN_RELEASE(device, BESIDE_ANY_CAPTURE(gpu_unpin(handle)));
}
