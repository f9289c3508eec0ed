/* The opencl plugin. It needs OpenCL 1.2. A device with shared virtual memory (SVM) has addresses, and with its
 * fine-grained kind pinned and unified memory too; on any other, memory is opaque buffers. */
#ifndef OPENCL_OPENCL_H
#define OPENCL_OPENCL_H

#define CL_TARGET_OPENCL_VERSION 200
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>

#include "common/driver.h"

/* clang-format off */
#define OPENCL_CALLS(X) \
  X(platforms, clGetPlatformIDs) X(devices, clGetDeviceIDs) X(device_info, clGetDeviceInfo) \
  X(context_create, clCreateContext) X(context_release, clReleaseContext) \
  X(queue_create, clCreateCommandQueue) X(queue_retain, clRetainCommandQueue) X(queue_release, clReleaseCommandQueue) \
  X(queue_info, clGetCommandQueueInfo) X(flush, clFlush) X(finish, clFinish) \
  X(buffer_create, clCreateBuffer) X(buffer_part, clCreateSubBuffer) X(buffer_release, clReleaseMemObject) \
  X(buffer_read, clEnqueueReadBuffer) X(buffer_write, clEnqueueWriteBuffer) X(buffer_copy, clEnqueueCopyBuffer) \
  X(buffer_fill, clEnqueueFillBuffer) X(marker, clEnqueueMarkerWithWaitList) X(barrier, clEnqueueBarrierWithWaitList) \
  X(event_info, clGetEventInfo) X(event_time, clGetEventProfilingInfo) X(event_wait, clWaitForEvents) \
  X(event_release, clReleaseEvent) X(program_create, clCreateProgramWithSource) X(program_build, clBuildProgram) \
  X(build_info, clGetProgramBuildInfo) X(program_release, clReleaseProgram) X(kernel_create, clCreateKernel) \
  X(kernel_info, clGetKernelInfo) X(argument_info, clGetKernelArgInfo) X(kernel_release, clReleaseKernel) \
  X(set_argument, clSetKernelArg) X(launch, clEnqueueNDRangeKernel)

#define OPENCL_2_CALLS(X) \
  X(svm_alloc, clSVMAlloc) X(svm_free, clSVMFree) X(svm_copy, clEnqueueSVMMemcpy) X(svm_fill, clEnqueueSVMMemFill) \
  X(set_pointer, clSetKernelArgSVMPointer) X(queue_create_with, clCreateCommandQueueWithProperties)
/* clang-format on */

extern struct driver { OPENCL_CALLS(DRIVER_POINTER) OPENCL_2_CALLS(DRIVER_POINTER) } driver;

OPENCL_CALLS(DRIVER_NAME)
OPENCL_2_CALLS(DRIVER_NAME)

/* For a call that returns what it makes, and takes the place for its code last. */
#define CREATE(out, field, ...)                \
  __extension__({                              \
    cl_int code_ = CL_SUCCESS;                 \
    (out) = driver.field(__VA_ARGS__, &code_); \
    driver_check(code_, field##_symbol);       \
  })

extern const driver_library opencl_library;

/* The name of a code, such as "CL_INVALID_VALUE". */
const char *opencl_code_name(cl_int code);

/* Each device has a context of its own, so the core does the waits and copies between them. */
typedef struct opencl_device {
  cl_device_id id;
  cl_context context;
  bool has_svm, has_priorities;
  cl_ulong largest_allocation;
} opencl_device;

static inline opencl_device *opencl_of(const weir_plugin_device *device) { return device->state; }

/* Makes the work that was just added start (S1). */
static inline weir_status opencl_start(cl_command_queue queue, weir_status added) {
  return added == WEIR_OK ? CALL(flush, queue) : added;
}

#define ENTRY(name) __typeof__(*((weir_plugin *)0)->name) opencl_##name
ENTRY(device_count);
ENTRY(device_describe);
ENTRY(alloc);
ENTRY(free);
ENTRY(copy);
ENTRY(device_open);
ENTRY(device_close);
ENTRY(wrap);
ENTRY(fill);
ENTRY(module_load);
ENTRY(module_unload);
ENTRY(module_kernel);
ENTRY(launch);
ENTRY(queue_create);
ENTRY(queue_destroy);
ENTRY(marker_record);
ENTRY(marker_query);
ENTRY(marker_destroy);
ENTRY(marker_wait);
ENTRY(queue_wait);
ENTRY(marker_elapsed);
ENTRY(queue_wrap);
ENTRY(queue_native);
#undef ENTRY

#endif
