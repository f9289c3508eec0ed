/* Memory, copies and fills. Unlike CUDA, HIP accepts a size of zero, except for managed memory. */
#include "drivers/hip/driver.h"

hipError_t hipMemGetInfo(size_t *free, size_t *total) {
  return HIP_CALL(NEEDS_INIT, device_memory_info(current_device, free, total));
}

static int allocate(object_kind kind, size_t size, void **address) {
  return size ? memory_allocate(kind, current_device, size, address) : PUT(address, NULL);
}

hipError_t hipMalloc(void **ptr, size_t size) { return HIP_CALL(NEEDS_INIT | CREATES, allocate(ON_DEVICE, size, ptr)); }

hipError_t hipMallocManaged(void **dev_ptr, size_t size, unsigned int flags) {
  bool valid = size && (flags == hipMemAttachGlobal || flags == hipMemAttachHost);
  return HIP_CALL(NEEDS_INIT | CREATES, valid ? allocate(MANAGED, size, dev_ptr) : INVALID_VALUE);
}

static int allocate_pinned(size_t size, unsigned flags, void **address) {
  TRY(allocate(PINNED, size, address));
  if (size) ((memory *)object_of(*address, PINNED))->flags = flags;
  return SUCCESS;
}

hipError_t hipHostMalloc(void **ptr, size_t size, unsigned int flags) {
  unsigned allowed = hipHostMallocPortable | hipHostMallocMapped | hipHostMallocWriteCombined | hipHostMallocNumaUser |
                     (flags & hipHostMallocCoherent ? hipHostMallocCoherent : hipHostMallocNonCoherent);
  return HIP_CALL(NEEDS_INIT | CREATES, flags & ~allowed ? INVALID_VALUE : allocate_pinned(size, flags, ptr));
}

hipError_t hipFree(void *ptr) {
  return HIP_CALL(NEEDS_INIT | RELEASES, ptr ? memory_free((uintptr_t)ptr, false) : SUCCESS);
}

hipError_t hipHostFree(void *ptr) {
  return HIP_CALL(NEEDS_INIT | RELEASES, ptr ? memory_free((uintptr_t)ptr, true) : SUCCESS);
}

hipError_t hipHostRegister(void *hostPtr, size_t sizeBytes, unsigned int flags) {
  bool valid = !(flags & ~(hipHostRegisterPortable | hipHostRegisterMapped));
  unsigned kept = version.keeps_registration_flags ? flags : 0;
  return HIP_CALL(NEEDS_INIT | CREATES,
                  valid ? memory_register(current_device, hostPtr, sizeBytes, true, kept) : INVALID_VALUE);
}

/* It releases whatever record it finds, even that of an allocation. */
static int unregister(const void *bytes) {
  uintptr_t address = (uintptr_t)bytes;
  const memory *found = memory_at(address);
  if (!found) return NOT_REGISTERED;
  const object *around = object_overlapping(address, 1);
  bool takes_allocation = version.unregisters_by_allocation && around && around->kind < REGISTERED;
  if (takes_allocation && around != &found->base) fatal("the runtime aborts on a registration inside an allocation");
  if (!takes_allocation && found->base.start != address) fatal("the runtime aborts, as no range starts at %p", bytes);
  if (found->base.kind >= REGISTERED) return memory_unregister(found->bytes);
  return memory_free(found->base.start, found->base.kind == PINNED);
}

hipError_t hipHostUnregister(void *hostPtr) { return HIP_CALL(NEEDS_INIT | RELEASES, unregister(hostPtr)); }

/* Unlike CUDA, it answers for device memory too. */
static int device_address(void *host, void **out) {
  const memory *found = memory_at((uintptr_t)host);
  return found && found->base.kind == ON_DEVICE ? PUT(out, host) : memory_device_address(host, out);
}

hipError_t hipHostGetDevicePointer(void **devPtr, void *hstPtr, unsigned int flags) {
  return HIP_CALL(NEEDS_INIT, flags ? INVALID_VALUE : device_address(hstPtr, devPtr));
}

/* A registration has a size, but no base. */
static int address_range(uintptr_t address, void **base, size_t *size) {
  const memory *found = memory_at(address);
  if (!found) return version.unknown_range_error;
  if (!base || !size) fatal("the runtime writes both results without checking for NULL");
  *base = found->base.kind < REGISTERED ? as_pointer(found->base.start) : NULL;
  *size = found->base.size;
  return SUCCESS;
}

hipError_t hipMemGetAddressRange(hipDeviceptr_t *pbase, size_t *psize, hipDeviceptr_t dptr) {
  return HIP_CALL(NEEDS_INIT, address_range((uintptr_t)dptr, pbase, psize));
}

static int describe(hipPointerAttribute_t *out, uintptr_t address) {
  if (!address && !version.describes_null) return INVALID_VALUE;
  const memory *found = memory_at(address);
  if (!found && !version.describes_ordinary_memory) return INVALID_VALUE;
  if (!found) return PUT(out, (hipPointerAttribute_t){.device = hipInvalidDeviceId});
  object_kind kind = found->base.kind;
  size_t offset = address - found->base.start;
  int type = kind == ON_DEVICE ? version.device_memory_type : version.host_memory_type;
  if (kind == MANAGED) type = version.managed_memory_type;
  /* By position, because 6.0 renamed the first member. */
  hipPointerAttribute_t attributes = {type,
                                      found->base.device,
                                      as_pointer(found->device_address + offset),
                                      kind == ON_DEVICE ? NULL : found->bytes + offset,
                                      kind == MANAGED,
                                      found->flags};
  return PUT(out, attributes);
}

hipError_t hipPointerGetAttributes(hipPointerAttribute_t *attributes, const void *ptr) {
  return HIP_CALL(NEEDS_INIT, describe(attributes, (uintptr_t)ptr));
}

static int copy(void *to, int to_side, const void *from, int from_side, size_t size, hipStream_t handle) {
  stream *on = any_stream(handle);
  return size ? copy_submit(on, (uintptr_t)to, to_side, (uintptr_t)from, from_side, size) : SUCCESS;
}

int sides_of(hipMemcpyKind kind, int *to, int *from) {
  static const struct {
    int from, to;
  } sides[] = {
      [hipMemcpyHostToHost] = {HOST_SIDE, HOST_SIDE},     [hipMemcpyHostToDevice] = {HOST_SIDE, DEVICE_SIDE},
      [hipMemcpyDeviceToHost] = {DEVICE_SIDE, HOST_SIDE}, [hipMemcpyDeviceToDevice] = {DEVICE_SIDE, DEVICE_SIDE},
      [hipMemcpyDefault] = {ANY_SIDE, ANY_SIDE},
  };
  if ((size_t)kind >= COUNT(sides)) return hipErrorInvalidMemcpyDirection;
  *to = sides[kind].to;
  *from = sides[kind].from;
  return SUCCESS;
}

hipError_t hipMemcpyAsync(void *dst, const void *src, size_t sizeBytes, hipMemcpyKind kind, hipStream_t stream) {
  int to, from, status = sides_of(kind, &to, &from);
  return HIP_CALL(NEEDS_INIT, status ? status : copy(dst, to, src, from, sizeBytes, stream));
}

hipError_t hipMemcpyHtoDAsync(hipDeviceptr_t dst, void *src, size_t sizeBytes, hipStream_t stream) {
  return HIP_CALL(NEEDS_INIT, copy(dst, DEVICE_SIDE, src, HOST_SIDE, sizeBytes, stream));
}

hipError_t hipMemcpyDtoHAsync(void *dst, hipDeviceptr_t src, size_t sizeBytes, hipStream_t stream) {
  return HIP_CALL(NEEDS_INIT, copy(dst, HOST_SIDE, src, DEVICE_SIDE, sizeBytes, stream));
}

hipError_t hipMemcpyDtoDAsync(hipDeviceptr_t dst, hipDeviceptr_t src, size_t sizeBytes, hipStream_t stream) {
  return HIP_CALL(NEEDS_INIT, copy(dst, DEVICE_SIDE, src, DEVICE_SIDE, sizeBytes, stream));
}

hipError_t hipMemcpyPeerAsync(void *dst, int dstDeviceId, const void *src, int srcDevice, size_t sizeBytes,
                              hipStream_t stream) {
  return HIP_CALL(NEEDS_INIT, device_check(dstDeviceId) || device_check(srcDevice)
                                  ? INVALID_DEVICE
                                  : copy(dst, dstDeviceId, src, srcDevice, sizeBytes, stream));
}

static int fill(void *to, uint32_t pattern, size_t width, size_t count, hipStream_t handle) {
  stream *on = any_stream(handle);
  return count ? fill_submit(on, (uintptr_t)to, pattern, width, count) : SUCCESS;
}

hipError_t hipMemsetAsync(void *dst, int value, size_t sizeBytes, hipStream_t stream) {
  return HIP_CALL(NEEDS_INIT, fill(dst, (unsigned char)value, 1, sizeBytes, stream));
}

hipError_t hipMemsetD8Async(hipDeviceptr_t dest, unsigned char value, size_t count, hipStream_t stream) {
  return HIP_CALL(NEEDS_INIT, fill(dest, value, sizeof value, count, stream));
}

hipError_t hipMemsetD16Async(hipDeviceptr_t dest, unsigned short value, size_t count, hipStream_t stream) {
  return HIP_CALL(NEEDS_INIT, fill(dest, value, sizeof value, count, stream));
}

hipError_t hipMemsetD32Async(hipDeviceptr_t dst, int value, size_t count, hipStream_t stream) {
  return HIP_CALL(NEEDS_INIT, fill(dst, (uint32_t)value, sizeof value, count, stream));
}
