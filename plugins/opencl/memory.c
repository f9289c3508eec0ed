/* Memory, copies and fills. A handle is what clSVMAlloc gave, or else a cl_mem. */
#include "opencl.h"

/* OpenCL aligns to its largest type at most, which is half of what Weir promises. */
enum { DRIVER_ALIGNMENT = 64, ALIGNMENT = 256 };

weir_status opencl_alloc(weir_plugin_device *device, weir_memory memory, size_t size, void **out_handle,
                         void **out_address) {
  const opencl_device *self = opencl_of(device);
  size_t padding = self->has_svm ? ALIGNMENT - DRIVER_ALIGNMENT : 0;
  if (size > self->largest_allocation - padding) {
    return host->fail(WEIR_OUT_OF_MEMORY, "the driver allocates at most %zu bytes at once",
                      (size_t)self->largest_allocation - padding);
  }
  if (!self->has_svm) return CREATE(*out_handle, buffer_create, self->context, CL_MEM_READ_WRITE, size, NULL);
  cl_svm_mem_flags flags = CL_MEM_READ_WRITE | (memory == WEIR_MEMORY_DEVICE ? 0 : CL_MEM_SVM_FINE_GRAIN_BUFFER);
  char *start = driver.svm_alloc(self->context, flags, size + padding, DRIVER_ALIGNMENT);
  if (!start) return host->fail(WEIR_OUT_OF_MEMORY, "%s returned NULL", svm_alloc_symbol);
  *out_handle = start;
  *out_address = start + (-(uintptr_t)start & (ALIGNMENT - 1));
  return WEIR_OK;
}

weir_status opencl_free(weir_plugin_device *device, weir_memory memory, void *handle, size_t size) {
  (void)memory, (void)size;
  if (!opencl_of(device)->has_svm) return CALL(buffer_release, handle);
  driver.svm_free(opencl_of(device)->context, handle);
  return WEIR_OK;
}

weir_status opencl_wrap(weir_plugin_device *device, weir_memory memory, void *address, size_t size, void **out_handle) {
  (void)device, (void)size;
  if (memory == WEIR_MEMORY_PINNED) return host->fail(WEIR_UNSUPPORTED, "OpenCL cannot pin the program's memory");
  *out_handle = address;
  return WEIR_OK;
}

static weir_status copy_buffers(opencl_queue *queue, const weir_place *dst, const weir_place *src, size_t size) {
  if (!src->device)
    return ENQUEUE(queue, buffer_write, dst->handle, CL_FALSE, dst->offset, size, src->address, 0, NULL);
  if (!dst->device) return ENQUEUE(queue, buffer_read, src->handle, CL_FALSE, src->offset, size, dst->address, 0, NULL);
  return ENQUEUE(queue, buffer_copy, src->handle, dst->handle, src->offset, dst->offset, size, 0, NULL);
}

weir_status opencl_copy(weir_plugin_device *device, void *queue, const weir_place *dst, const weir_place *src,
                        size_t size) {
  return opencl_start(queue, opencl_of(device)->has_svm
                                 ? ENQUEUE(queue, svm_copy, CL_FALSE, dst->address, src->address, size, 0, NULL)
                                 : copy_buffers(queue, dst, src, size));
}

weir_status opencl_fill(weir_plugin_device *device, void *queue, const weir_place *dst, size_t size,
                        const void *pattern, size_t pattern_size) {
  return opencl_start(
      queue, opencl_of(device)->has_svm
                 ? ENQUEUE(queue, svm_fill, dst->address, pattern, pattern_size, size, 0, NULL)
                 : ENQUEUE(queue, buffer_fill, dst->handle, pattern, pattern_size, dst->offset, size, 0, NULL));
}
