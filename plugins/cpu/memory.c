/* Allocating and wrapping memory. A handle is the address. */
#include <stdlib.h>
#include <sys/mman.h>

#include "common/host_memory.h"
#include "cpu.h"
#include "faults.h"

#define MIB ((size_t)1 << 20)
#define ALIGNMENT 256
#define HUGE_PAGE (2 * MIB)

weir_status cpu_alloc(weir_plugin_device *device, weir_memory memory, size_t size, void **out_handle,
                      void **out_address) {
  (void)memory;
  int huge = size >= 2 * HUGE_PAGE;
  weir_status status = faults_check_device(device);
  if (status == WEIR_OK) status = host_memory_take(size);
  if (status != WEIR_OK) return status;
  if (posix_memalign(out_handle, huge ? HUGE_PAGE : ALIGNMENT, size) != 0) {
    host_memory_give_back(size);
    return host->fail(WEIR_OUT_OF_MEMORY, "posix_memalign returned ENOMEM");
  }
  if (huge) madvise(*out_handle, size & ~(HUGE_PAGE - 1), MADV_HUGEPAGE);
  *out_address = *out_handle;
  return WEIR_OK;
}

weir_status cpu_free(weir_plugin_device *device, weir_memory memory, void *handle, size_t size) {
  (void)device, (void)memory;
  free(handle);
  host_memory_give_back(size);
  return WEIR_OK;
}

weir_status cpu_wrap(weir_plugin_device *device, weir_memory memory, void *address, size_t size, void **out_handle) {
  (void)device, (void)memory, (void)size;
  *out_handle = address;
  return WEIR_OK;
}
