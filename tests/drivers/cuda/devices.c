/* What the devices say of themselves. */
#include "drivers/cuda/driver.h"

CUresult cuDeviceGetCount(int *count) { return DRIVER_CALL(NEEDS_INIT, PUT(count, machine.device_count)); }

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
  return DRIVER_CALL(NEEDS_INIT, device_check(ordinal) ? INVALID_DEVICE : PUT(device, ordinal));
}

CUresult cuDeviceGetName(char *name, int len, CUdevice dev) {
  return DRIVER_CALL(NEEDS_INIT, device_name(dev, name, len));
}

CUresult cuDeviceGetUuid_v2(CUuuid *uuid, CUdevice dev) { return DRIVER_CALL(NEEDS_INIT, device_uuid(dev, uuid)); }

CUresult cuDeviceGetPCIBusId(char *pciBusId, int len, CUdevice dev) {
  return DRIVER_CALL(NEEDS_INIT, device_pci_address(dev, pciBusId, len, true));
}

CUresult cuDeviceTotalMem_v2(size_t *bytes, CUdevice dev) {
  return DRIVER_CALL(NEEDS_INIT, device_check(dev) ? INVALID_DEVICE : PUT(bytes, machine.device_memory));
}

CUresult cuDeviceCanAccessPeer(int *canAccessPeer, CUdevice dev, CUdevice peerDev) {
  return DRIVER_CALL(NEEDS_INIT, device_can_access(dev, peerDev, canAccessPeer));
}

static int attribute_value(CUdevice_attribute attribute, int device) {
  const attribute_row rows[] = {
      {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, MAX_THREADS_PER_BLOCK},
      {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X, (int)vendor.max_block[0]},
      {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y, (int)vendor.max_block[1]},
      {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z, (int)vendor.max_block[2]},
      {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X, (int)vendor.max_grid[0]},
      {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y, (int)vendor.max_grid[1]},
      {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z, (int)vendor.max_grid[2]},
      {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK, DEFAULT_SHARED_LIMIT},
      {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, OPT_IN_SHARED_LIMIT},
      {CU_DEVICE_ATTRIBUTE_MAX_PITCH, machine.max_pitch},
      {CU_DEVICE_ATTRIBUTE_WARP_SIZE, 32},
      {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 4},
      {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, 2048},
      {CU_DEVICE_ATTRIBUTE_CLOCK_RATE, 1000000},
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, COMPUTE_CAPABILITY / 10},
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, COMPUTE_CAPABILITY % 10},
      {CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID, 0},
      {CU_DEVICE_ATTRIBUTE_PCI_BUS_ID, 0x1a + device},
      {CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID, 0},
      {CU_DEVICE_ATTRIBUTE_INTEGRATED, 0},
      {CU_DEVICE_ATTRIBUTE_COMPUTE_MODE, CU_COMPUTEMODE_DEFAULT},
      {CU_DEVICE_ATTRIBUTE_ASYNC_ENGINE_COUNT, 2},
      {CU_DEVICE_ATTRIBUTE_CONCURRENT_KERNELS, 1},
      {CU_DEVICE_ATTRIBUTE_STREAM_PRIORITIES_SUPPORTED, 1},
      {CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING, 1},
      {CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY, 1},
      {CU_DEVICE_ATTRIBUTE_HOST_REGISTER_SUPPORTED, 1},
      {CU_DEVICE_ATTRIBUTE_READ_ONLY_HOST_REGISTER_SUPPORTED, 0},
      {CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM, 1},
      {CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY, 1},
      {CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS, 1},
      {CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS, 0},
      {CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, 0},
  };
  return attribute_among(rows, COUNT(rows), attribute);
}

CUresult cuDeviceGetAttribute(int *pi, CUdevice_attribute attrib, CUdevice dev) {
  return DRIVER_CALL(NEEDS_INIT, device_check(dev) ? INVALID_DEVICE : PUT(pi, attribute_value(attrib, dev)));
}
