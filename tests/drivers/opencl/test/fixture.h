/* A context with two queues and a buffer, on the first of two PoCL devices. */
#ifndef DRIVERS_OPENCL_TEST_FIXTURE_H
#define DRIVERS_OPENCL_TEST_FIXTURE_H

#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>
#include <stdlib.h>

#include "drivers/opencl/control.h"
#include "support/test.h"

#define SUCCEEDS(call) EXPECT_EQUAL(CL_SUCCESS, call)

extern cl_platform_id platform;
extern cl_device_id devices[2];
extern cl_context context;
extern cl_command_queue queue, other_queue;
extern cl_mem buffer;

/* `mode` names a variable to set to 1, or is NULL. */
void set_up(const char *mode);
void tear_down(void);

cl_event mark(cl_command_queue on);
cl_int status_of(cl_event event);

/* Returns `kernel void store(global int *to, long value)`. */
cl_kernel build_kernel(const char *options);
cl_int launch(cl_kernel kernel);

#endif
