/* The real plugins, each on its stand-in driver or on the strict layer over the machine's OpenCL. */
#ifndef BACKENDS_BACKEND_H
#define BACKENDS_BACKEND_H

#include "drivers/control.h"
#include "system/harness/files.h"
#include "system/harness/process.h"
#include "system/harness/work.h"

enum { CUDA_12, CUDA_13, HIP_5, HIP_6, HIP_7, GPU_DRIVERS, OPENCL = GPU_DRIVERS, DRIVERS };

typedef struct driver {
  const char *backend, *version;
  void *library;
  __typeof__(standin_calls) *calls;
  __typeof__(standin_fail_call) *fail_call;
  __typeof__(standin_failed_call) *failed_call;
  __typeof__(standin_failed_error) *failed_error;
  __typeof__(standin_lose_device) *lose_device;
  __typeof__(standin_live_objects) *live_objects;
  __typeof__(standin_calls_of) *calls_of;
} driver;

/* Has the plugin use that stand-in. */
driver use_driver(int which);

/* A function of the stand-in, with the type that the vendor's header gives it. */
#define VENDOR(from, function) ((__typeof__(function) *)symbol_of(from, NAME_OF(function)))
#define NAME_OF(expanded) #expanded
void *symbol_of(const driver *from, const char *name);

const char *test_kernels(void);

#endif
