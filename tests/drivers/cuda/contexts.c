/* Initialisation, primary contexts and each thread's stack of them. */
#include <limits.h>

#include "drivers/cuda/driver.h"

const vendor_traits vendor = {
    .name = "CUDA",
    .least_priority = 0,
    .greatest_priority = -5,
    .launch_bound_error = INVALID_VALUE,
    .bounds_launches = true,
    .max_grid = {INT_MAX, 65535, 65535},
    .max_block = {1024, 1024, 64},
    .host_copies_block = true,
};

static _Thread_local int stack[32];
static _Thread_local size_t depth;

int vendor_admit(unsigned sort) {
  if (!(sort & (NEEDS_INIT | NEEDS_CONTEXT))) return SUCCESS;
  if (!machine_ready()) return NOT_INITIALIZED;
  if (!(sort & NEEDS_CONTEXT)) return SUCCESS;
  if (!depth) return CUDA_ERROR_INVALID_CONTEXT;
  return devices[current_device()].retains ? SUCCESS : CUDA_ERROR_CONTEXT_IS_DESTROYED;
}

int current_device(void) { return stack[depth - 1]; }

CUcontext context_of(int device) { return (CUcontext)&devices[device]; }

int device_of(CUcontext context) {
  for (int device = 0; device < machine.device_count; device++) {
    if (context == context_of(device)) return device;
  }
  fatal("%p is not a context", (void *)context);
}

void *own_object(const void *handle, object_kind kind) {
  object *found = object_of(handle, kind);
  object_expect_device(found, current_device());
  return found;
}

CUresult cuInit(unsigned int Flags) { return DRIVER_CALL(ANY_TIME, Flags ? INVALID_VALUE : machine_init()); }

CUresult cuDriverGetVersion(int *driverVersion) { return DRIVER_CALL(ANY_TIME, PUT(driverVersion, driver_version)); }

static int retain(CUcontext *context, int device) {
  TRY(device_check(device));
  TRY(device_status(device));
  TRY(PUT(context, context_of(device)));
  device_retain(device);
  return SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *pctx, CUdevice dev) {
  return DRIVER_CALL(NEEDS_INIT | CREATES, retain(pctx, dev));
}

/* The last release resets the context, which on a real driver would hide what was leaked. */
static int release(int device) {
  TRY(device_check(device));
  device_state *self = &devices[device];
  if (!self->retains) return CUDA_ERROR_INVALID_CONTEXT;
  if (--self->retains) return SUCCESS;
  if (self->objects) fatal("%u objects of device %d are still alive at its last release", self->objects, device);
  for (int peer = 0; peer < machine.device_count; peer++)
    self->maps_peer[peer] = devices[peer].maps_peer[device] = false;
  device_drain(device);
  return SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease_v2(CUdevice dev) { return DRIVER_CALL(NEEDS_INIT | RELEASES, release(dev)); }

static unsigned context_flags[MAX_DEVICES];

static int set_flags(int device, unsigned flags) {
  TRY(device_check(device));
  if (flags & ~CU_CTX_FLAGS_MASK || __builtin_popcount(flags & CU_CTX_SCHED_MASK) > 1) return INVALID_VALUE;
  context_flags[device] = flags;
  return SUCCESS;
}

/* The flags are only kept. A stand-in always waits asleep. */
CUresult cuDevicePrimaryCtxSetFlags_v2(CUdevice dev, unsigned int flags) {
  return DRIVER_CALL(NEEDS_INIT, set_flags(dev, flags));
}

static unsigned flags_of(int device) {
  return machine.blocking_sync ? CU_CTX_SCHED_BLOCKING_SYNC : context_flags[device];
}

static int get_state(int device, unsigned *flags, int *active) {
  TRY(device_check(device));
  TRY(PUT(flags, flags_of(device)));
  return PUT(active, devices[device].retains != 0);
}

CUresult cuDevicePrimaryCtxGetState(CUdevice dev, unsigned int *flags, int *active) {
  return DRIVER_CALL(NEEDS_INIT, get_state(dev, flags, active));
}

CUresult cuCtxGetFlags(unsigned int *flags) {
  return DRIVER_CALL(NEEDS_CONTEXT, PUT(flags, flags_of(current_device()) | CU_CTX_MAP_HOST));
}

static int push(CUcontext context) {
  if (!context) return CUDA_ERROR_INVALID_CONTEXT;
  if (depth == COUNT(stack)) fatal("%zu contexts were pushed and not popped", depth);
  stack[depth++] = device_of(context);
  return SUCCESS;
}

static int pop(CUcontext *context) {
  if (!depth) return CUDA_ERROR_INVALID_CONTEXT;
  if (context) *context = context_of(current_device());
  depth--;
  return SUCCESS;
}

static int replace_top(CUcontext context) {
  if (depth) depth--;
  return context ? push(context) : SUCCESS;
}

CUresult cuCtxPushCurrent_v2(CUcontext ctx) { return DRIVER_CALL(NEEDS_INIT, push(ctx)); }

CUresult cuCtxPopCurrent_v2(CUcontext *pctx) { return DRIVER_CALL(NEEDS_INIT | RELEASES, pop(pctx)); }

CUresult cuCtxSetCurrent(CUcontext ctx) { return DRIVER_CALL(NEEDS_INIT | RELEASES, replace_top(ctx)); }

CUresult cuCtxGetCurrent(CUcontext *pctx) {
  return DRIVER_CALL(NEEDS_INIT, PUT(pctx, depth ? context_of(current_device()) : NULL));
}

CUresult cuCtxGetDevice(CUdevice *device) { return DRIVER_CALL(NEEDS_CONTEXT, PUT(device, current_device())); }

CUresult cuCtxSynchronize(void) { return DRIVER_CALL(NEEDS_CONTEXT, device_drain(current_device())); }

CUresult cuCtxGetStreamPriorityRange(int *leastPriority, int *greatestPriority) {
  return DRIVER_CALL(NEEDS_CONTEXT, stream_priority_range(leastPriority, greatestPriority));
}

static int enable_peer(CUcontext context) {
  int peer = context ? device_of(context) : current_device();
  if (peer == current_device() || !devices[peer].retains) return CUDA_ERROR_INVALID_CONTEXT;
  return machine.no_peer ? CUDA_ERROR_PEER_ACCESS_UNSUPPORTED : device_enable_peer(current_device(), peer);
}

CUresult cuCtxEnablePeerAccess(CUcontext peerContext, unsigned int Flags) {
  return DRIVER_CALL(NEEDS_CONTEXT, Flags ? INVALID_VALUE : enable_peer(peerContext));
}
