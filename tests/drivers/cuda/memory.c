/* Memory, copies and fills. */
#include "drivers/cuda/driver.h"

CUresult cuMemGetInfo_v2(size_t *free, size_t *total) {
  return DRIVER_CALL(NEEDS_CONTEXT, device_memory_info(current_device(), free, total));
}

CUresult cuMemAlloc_v2(CUdeviceptr *dptr, size_t bytesize) {
  return DRIVER_CALL(NEEDS_CONTEXT | CREATES, memory_allocate(ON_DEVICE, current_device(), bytesize, dptr));
}

CUresult cuMemAllocManaged(CUdeviceptr *dptr, size_t bytesize, unsigned int flags) {
  bool valid = flags == CU_MEM_ATTACH_GLOBAL || flags == CU_MEM_ATTACH_HOST;
  return DRIVER_CALL(NEEDS_CONTEXT | CREATES,
                     valid ? memory_allocate(MANAGED, current_device(), bytesize, dptr) : INVALID_VALUE);
}

/* With unified addressing it is portable and mapped, whatever the flags say. */
CUresult cuMemHostAlloc(void **pp, size_t bytesize, unsigned int Flags) {
  bool valid = !(Flags & ~(CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP | CU_MEMHOSTALLOC_WRITECOMBINED));
  return DRIVER_CALL(NEEDS_CONTEXT | CREATES,
                     valid ? memory_allocate(PINNED, current_device(), bytesize, pp) : INVALID_VALUE);
}

static int free_on_device(CUdeviceptr address) {
  const memory *found = memory_at(address);
  if (found && found->base.kind == ON_DEVICE) object_expect_device(&found->base, current_device());
  return address ? memory_free(address, false) : INVALID_VALUE;
}

CUresult cuMemFree_v2(CUdeviceptr dptr) { return DRIVER_CALL(NEEDS_CONTEXT | RELEASES, free_on_device(dptr)); }

CUresult cuMemFreeHost(void *p) {
  return DRIVER_CALL(NEEDS_CONTEXT | RELEASES, p ? memory_free((uintptr_t)p, true) : INVALID_VALUE);
}

static int register_host(void *bytes, size_t size, unsigned flags) {
  if (flags & (CU_MEMHOSTREGISTER_IOMEMORY | CU_MEMHOSTREGISTER_READ_ONLY)) return CUDA_ERROR_NOT_SUPPORTED;
  if (flags & ~(CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP)) return INVALID_VALUE;
  return memory_register(current_device(), bytes, size, flags & CU_MEMHOSTREGISTER_PORTABLE, flags);
}

CUresult cuMemHostRegister_v2(void *p, size_t bytesize, unsigned int Flags) {
  return DRIVER_CALL(NEEDS_CONTEXT | CREATES, register_host(p, bytesize, Flags));
}

static int unregister(const void *bytes) {
  const memory *found = memory_at((uintptr_t)bytes);
  return found && found->base.kind == PINNED ? INVALID_VALUE : memory_unregister(bytes);
}

CUresult cuMemHostUnregister(void *p) { return DRIVER_CALL(NEEDS_CONTEXT | RELEASES, unregister(p)); }

CUresult cuMemHostGetDevicePointer_v2(CUdeviceptr *pdptr, void *p, unsigned int Flags) {
  return DRIVER_CALL(NEEDS_CONTEXT, Flags ? INVALID_VALUE : memory_device_address(p, pdptr));
}

static int pointer_attribute(void *data, CUpointer_attribute attribute, CUdeviceptr address) {
  const memory *found = memory_at(address);
  if (!found) return INVALID_VALUE;
  object_kind kind = found->base.kind;
  switch (attribute) {
    case CU_POINTER_ATTRIBUTE_CONTEXT:
      return PUT((CUcontext *)data, context_of(found->base.device));
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
      return PUT((unsigned *)data, kind == ON_DEVICE || kind == MANAGED ? CU_MEMORYTYPE_DEVICE : CU_MEMORYTYPE_HOST);
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER:
      TRY(vendor_admit(NEEDS_CONTEXT));
      return memory_reachable(found, current_device()) ? PUT((CUdeviceptr *)data, address) : INVALID_VALUE;
    case CU_POINTER_ATTRIBUTE_HOST_POINTER:
      return kind == ON_DEVICE ? INVALID_VALUE : PUT((void **)data, as_pointer(address));
    case CU_POINTER_ATTRIBUTE_IS_MANAGED: /* "a boolean", which the driver writes as four bytes */
      return PUT((unsigned *)data, kind == MANAGED);
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
      return PUT((int *)data, found->base.device);
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
      return PUT((CUdeviceptr *)data, found->base.start);
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE:
      return PUT((size_t *)data, found->base.size);
    default:
      fatal("attribute %d is not modelled", (int)attribute);
  }
}

CUresult cuPointerGetAttribute(void *data, CUpointer_attribute attribute, CUdeviceptr ptr) {
  return DRIVER_CALL(NEEDS_INIT, pointer_attribute(data, attribute, ptr));
}

CUresult cuMemcpyAsync(CUdeviceptr dst, CUdeviceptr src, size_t ByteCount, CUstream hStream) {
  return DRIVER_CALL(NEEDS_CONTEXT, copy_submit(own_stream(hStream), dst, ANY_SIDE, src, ANY_SIDE, ByteCount));
}

CUresult cuMemcpyHtoDAsync_v2(CUdeviceptr dstDevice, const void *srcHost, size_t ByteCount, CUstream hStream) {
  return DRIVER_CALL(NEEDS_CONTEXT, copy_submit(own_stream(hStream), dstDevice, DEVICE_SIDE, (uintptr_t)srcHost,
                                                HOST_SIDE, ByteCount));
}

CUresult cuMemcpyDtoHAsync_v2(void *dstHost, CUdeviceptr srcDevice, size_t ByteCount, CUstream hStream) {
  return DRIVER_CALL(NEEDS_CONTEXT, copy_submit(own_stream(hStream), (uintptr_t)dstHost, HOST_SIDE, srcDevice,
                                                DEVICE_SIDE, ByteCount));
}

CUresult cuMemcpyDtoDAsync_v2(CUdeviceptr dstDevice, CUdeviceptr srcDevice, size_t ByteCount, CUstream hStream) {
  return DRIVER_CALL(NEEDS_CONTEXT,
                     copy_submit(own_stream(hStream), dstDevice, DEVICE_SIDE, srcDevice, DEVICE_SIDE, ByteCount));
}

CUresult cuMemcpyPeerAsync(CUdeviceptr dstDevice, CUcontext dstContext, CUdeviceptr srcDevice, CUcontext srcContext,
                           size_t ByteCount, CUstream hStream) {
  return DRIVER_CALL(NEEDS_CONTEXT, copy_submit(own_stream(hStream), dstDevice, device_of(dstContext), srcDevice,
                                                device_of(srcContext), ByteCount));
}

static int fill(CUdeviceptr to, uint32_t pattern, size_t width, size_t count, CUstream on) {
  return to % width ? INVALID_VALUE : fill_submit(own_stream(on), to, pattern, width, count);
}

CUresult cuMemsetD8Async(CUdeviceptr dstDevice, unsigned char uc, size_t N, CUstream hStream) {
  return DRIVER_CALL(NEEDS_CONTEXT, fill(dstDevice, uc, sizeof uc, N, hStream));
}

CUresult cuMemsetD16Async(CUdeviceptr dstDevice, unsigned short us, size_t N, CUstream hStream) {
  return DRIVER_CALL(NEEDS_CONTEXT, fill(dstDevice, us, sizeof us, N, hStream));
}

CUresult cuMemsetD32Async(CUdeviceptr dstDevice, unsigned int ui, size_t N, CUstream hStream) {
  return DRIVER_CALL(NEEDS_CONTEXT, fill(dstDevice, ui, sizeof ui, N, hStream));
}
