/* Initialisation, each thread's current device, and what the devices say of themselves. */
#include <limits.h>
#include <string.h>

#include "drivers/hip/driver.h"

const vendor_traits vendor = {
    .name = "HIP",
    .least_priority = 1,
    .greatest_priority = -1,
    .launch_bound_error = hipErrorLaunchFailure, /* the code of a fault too, but nothing was queued */
    .max_grid = {INT_MAX, INT_MAX, INT_MAX},
    .max_block = {1024, 1024, 1024},
    .destroy_drains_stream = true,
    .event_sync_holds_lock = true,
    .registered_has_alias = true,
    .registers_known_memory = true,
};

_Thread_local int current_device;

/* Any call initialises the runtime. Releases take effect even after a fault, so that a leak still shows. */
int vendor_admit(unsigned sort) {
  if (!(sort & RELEASES)) TRY(unless_faulted(SUCCESS));
  int status = sort & NEEDS_INIT ? machine_init() : SUCCESS;
  return status == NO_DEVICE ? version.no_device_error : status;
}

hipError_t hipInit(unsigned int flags) { return HIP_CALL(NEEDS_INIT, flags ? INVALID_VALUE : SUCCESS); }

hipError_t hipRuntimeGetVersion(int *runtimeVersion) { return HIP_CALL(ANY_TIME, PUT(runtimeVersion, driver_version)); }

hipError_t hipDriverGetVersion(int *driverVersion) { return HIP_CALL(ANY_TIME, PUT(driverVersion, driver_version)); }

static int count_devices(int *count) {
  int status = machine_init();
  TRY(PUT(count, status ? 0 : machine.device_count));
  return status;
}

hipError_t hipGetDeviceCount(int *count) { return HIP_CALL(ANY_TIME, count_devices(count)); }

hipError_t hipGetDevice(int *deviceId) { return HIP_CALL(NEEDS_INIT, PUT(deviceId, current_device)); }

static int set_device(int device) {
  TRY(device_check(device));
  current_device = device;
  return SUCCESS;
}

hipError_t hipSetDevice(int deviceId) { return HIP_CALL(NEEDS_INIT | RELEASES, set_device(deviceId)); }

/* A device starts out spinning, not automatic. */
static struct {
  bool chosen;
  unsigned flags;
} schedules[MAX_DEVICES];

static int set_flags(unsigned flags) {
  unsigned schedule = flags & hipDeviceScheduleMask;
  if (flags & ~(hipDeviceScheduleMask | hipDeviceMapHost | hipDeviceLmemResizeToMax)) return INVALID_VALUE;
  if (version.takes_one_schedule_only && __builtin_popcount(schedule) > 1) return INVALID_VALUE;
  schedules[current_device].chosen = true;
  schedules[current_device].flags = schedule;
  return SUCCESS;
}

/* The flags are only kept. A stand-in always waits asleep. */
hipError_t hipSetDeviceFlags(unsigned flags) { return HIP_CALL(NEEDS_INIT, set_flags(flags)); }

static unsigned schedule_of(int device) {
  if (machine.blocking_sync) return hipDeviceScheduleBlockingSync;
  return schedules[device].chosen ? schedules[device].flags : hipDeviceScheduleSpin;
}

hipError_t hipGetDeviceFlags(unsigned int *flags) {
  return HIP_CALL(NEEDS_INIT, PUT(flags, schedule_of(current_device)));
}

hipError_t hipDeviceSynchronize(void) { return HIP_CALL(NEEDS_INIT, device_drain(current_device)); }

hipError_t hipDeviceGet(hipDevice_t *device, int ordinal) {
  return HIP_CALL(NEEDS_INIT, device_check(ordinal) ? INVALID_DEVICE : PUT(device, ordinal));
}

hipError_t hipDeviceGetName(char *name, int len, hipDevice_t device) {
  return HIP_CALL(NEEDS_INIT, device_name(device, name, len));
}

hipError_t hipDeviceGetUuid(hipUUID *uuid, hipDevice_t device) {
  return HIP_CALL(NEEDS_INIT, device_uuid(device, uuid));
}

hipError_t hipDeviceGetPCIBusId(char *pciBusId, int len, int device) {
  return HIP_CALL(NEEDS_INIT, device_pci_address(device, pciBusId, len, false));
}

/* Only the name of the architecture is modelled. The rest is spoilt, so that a reader with another layout shows. */
static int describe(hipDeviceProp_t *properties, int device) {
  static const char architecture[] = "gfx90a:sramecc+:xnack-";
  TRY(device_check(device));
  if (!properties) return INVALID_VALUE;
  memset(properties, '?', sizeof *properties);
  memcpy(properties->gcnArchName, architecture, sizeof architecture);
  return SUCCESS;
}

/* With the header of HIP 6 or later this is the call of another name and struct, which the plugin does not use. */
hipError_t hipGetDeviceProperties(hipDeviceProp_t *prop, int deviceId) {
  return HIP_CALL(NEEDS_INIT, describe(prop, deviceId));
}

hipError_t hipDeviceTotalMem(size_t *bytes, hipDevice_t device) {
  return HIP_CALL(NEEDS_INIT, device_check(device) ? INVALID_DEVICE : PUT(bytes, machine.device_memory));
}

hipError_t hipDeviceGetStreamPriorityRange(int *leastPriority, int *greatestPriority) {
  return HIP_CALL(NEEDS_INIT, stream_priority_range(leastPriority, greatestPriority));
}

hipError_t hipDeviceCanAccessPeer(int *canAccessPeer, int deviceId, int peerDeviceId) {
  return HIP_CALL(NEEDS_INIT, device_can_access(deviceId, peerDeviceId, canAccessPeer));
}

static int enable_peer(int peer) {
  int can = 0;
  TRY(device_can_access(current_device, peer, &can));
  return can ? device_enable_peer(current_device, peer) : INVALID_DEVICE;
}

hipError_t hipDeviceEnablePeerAccess(int peerDeviceId, unsigned int flags) {
  return HIP_CALL(NEEDS_INIT, flags ? INVALID_VALUE : enable_peer(peerDeviceId));
}

static int attribute_value(hipDeviceAttribute_t attribute, int device) {
  const attribute_row rows[] = {
      {hipDeviceAttributeMaxThreadsPerBlock, MAX_THREADS_PER_BLOCK},
      {hipDeviceAttributeMaxBlockDimX, (int)vendor.max_block[0]},
      {hipDeviceAttributeMaxBlockDimY, (int)vendor.max_block[1]},
      {hipDeviceAttributeMaxBlockDimZ, (int)vendor.max_block[2]},
      {hipDeviceAttributeMaxGridDimX, (int)vendor.max_grid[0]},
      {hipDeviceAttributeMaxGridDimY, (int)vendor.max_grid[1]},
      {hipDeviceAttributeMaxGridDimZ, (int)vendor.max_grid[2]},
      {hipDeviceAttributeMaxSharedMemoryPerBlock, SHARED_LIMIT},
      {hipDeviceAttributeMaxPitch, machine.max_pitch},
      {hipDeviceAttributeWarpSize, 64},
      {hipDeviceAttributeMultiprocessorCount, 4},
      {hipDeviceAttributeMaxThreadsPerMultiProcessor, 2048},
      {hipDeviceAttributeClockRate, 1000000},
      {hipDeviceAttributeComputeCapabilityMajor, 9},
      {hipDeviceAttributeComputeCapabilityMinor, 0},
      {hipDeviceAttributePciDomainID, 0},
      {hipDeviceAttributePciBusId, 0x1a + device},
      {hipDeviceAttributePciDeviceId, 0},
      {hipDeviceAttributeIntegrated, 0},
      {hipDeviceAttributeComputeMode, hipComputeModeDefault},
      {hipDeviceAttributeConcurrentKernels, 1},
      {hipDeviceAttributeCanMapHostMemory, 1},
      {hipDeviceAttributeCanUseHostPointerForRegisteredMem, 0},
      {hipDeviceAttributeManagedMemory, 1},
      {hipDeviceAttributeConcurrentManagedAccess, 1},
      {hipDeviceAttributePageableMemoryAccess, 0},
      {hipDeviceAttributeMemoryPoolsSupported, 0},
  };
  return attribute_among(rows, COUNT(rows), attribute);
}

hipError_t hipDeviceGetAttribute(int *pi, hipDeviceAttribute_t attr, int deviceId) {
  return HIP_CALL(NEEDS_INIT, device_check(deviceId) ? INVALID_DEVICE : PUT(pi, attribute_value(attr, deviceId)));
}
