/* Allocating and wrapping memory. A handle is what clSVMAlloc gave, or else a cl_mem. */
#include <inttypes.h>
#include <stdatomic.h>
#include <unistd.h>

#include "common/host_memory.h"
#include "opencl.h"

/* Pinned and unified memory, of all devices. */
static _Atomic uint64_t host_memory_taken;

static weir_status reserve(_Atomic uint64_t *taken, uint64_t total, size_t size, const char *owner) {
  for (uint64_t before = *taken; size <= total - before;) {
    if (atomic_compare_exchange_weak(taken, &before, before + size)) return WEIR_OK;
  }
  return host->fail(WEIR_OUT_OF_MEMORY, "the %s has %" PRIu64 " bytes, and %" PRIu64 " of them are allocated", owner,
                    total, (uint64_t)*taken);
}

static weir_status allocate(opencl_device *self, weir_memory memory, size_t size, void **out_handle,
                            void **out_address) {
  size_t padding = self->has_svm ? OPENCL_SVM_PADDING : 0;
  if (size > self->largest_allocation - padding) {
    return host->fail(WEIR_OUT_OF_MEMORY, "the driver allocates at most %zu bytes at once",
                      (size_t)self->largest_allocation - padding);
  }
  if (!self->has_svm) return CREATE(*out_handle, buffer_create, self->context, CL_MEM_READ_WRITE, size, NULL);
  bool coarse = memory == WEIR_MEMORY_DEVICE && !self->is_all_fine_grained;
  cl_svm_mem_flags flags = CL_MEM_READ_WRITE | (coarse ? 0 : CL_MEM_SVM_FINE_GRAIN_BUFFER);
  char *start = driver.svm_alloc(self->context, flags, size + padding, OPENCL_SVM_ALIGNMENT);
  if (!start) return host->fail(WEIR_OUT_OF_MEMORY, "%s returned NULL", svm_alloc_symbol);
  opencl_view_allow(self, start, size + padding);
  *out_handle = start;
  *out_address = start + (-(uintptr_t)start & (OPENCL_ALIGNMENT - 1));
  return WEIR_OK;
}

static bool is_host_memory(const opencl_device *self, weir_memory memory) {
  return self->is_host || memory != WEIR_MEMORY_DEVICE;
}

static weir_status allocate_within_cgroup(opencl_device *self, weir_memory memory, size_t size, void **out_handle,
                                          void **out_address) {
  if (is_host_memory(self, memory)) TRY(host_memory_take(size));
  weir_status status = allocate(self, memory, size, out_handle, out_address);
  if (status != WEIR_OK && is_host_memory(self, memory)) host_memory_give_back(size);
  return status;
}

/* A driver may promise more memory than there is, and then fail or stall at its first use. So it is not asked. */
weir_status opencl_alloc(weir_plugin_device *device, weir_memory memory, size_t size, void **out_handle,
                         void **out_address) {
  opencl_device *self = opencl_of(device);
  uint64_t host_total = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
  size_t on_host = memory == WEIR_MEMORY_DEVICE ? 0 : size;
  TRY(reserve(&self->memory_taken, self->memory_total, size, "device"));
  weir_status status = reserve(&host_memory_taken, host_total, on_host, "host");
  if (status == WEIR_OK) {
    status = allocate_within_cgroup(self, memory, size, out_handle, out_address);
    if (status != WEIR_OK) host_memory_taken -= on_host;
  }
  if (status != WEIR_OK) self->memory_taken -= size;
  return status;
}

weir_status opencl_free(weir_plugin_device *device, weir_memory memory, void *handle, size_t size) {
  opencl_device *self = opencl_of(device);
  weir_status status = self->has_svm ? WEIR_OK : CALL(buffer_release, handle);
  if (self->has_svm) {
    opencl_view_end(self, handle);
    driver.svm_free(self->context, handle);
  }
  self->memory_taken -= size;
  if (memory != WEIR_MEMORY_DEVICE) host_memory_taken -= size;
  if (is_host_memory(self, memory)) host_memory_give_back(size);
  return status;
}

weir_status opencl_wrap(weir_plugin_device *device, weir_memory memory, void *address, size_t size, void **out_handle) {
  (void)device, (void)size;
  if (memory == WEIR_MEMORY_PINNED) return host->fail(WEIR_UNSUPPORTED, "OpenCL cannot pin the program's memory");
  *out_handle = address;
  return WEIR_OK;
}
