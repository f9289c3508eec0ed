/* What the two halves of the PoCL contender share. */
#ifndef BENCH_POCL_H
#define BENCH_POCL_H

#define CL_TARGET_OPENCL_VERSION 200
#include <CL/cl.h>

#include "harness.h"

#define CL(call) CHECK((call) == CL_SUCCESS)

extern cl_device_id device;
extern cl_context context;

#endif
