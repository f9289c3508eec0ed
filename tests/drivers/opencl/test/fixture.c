/* Sets up and tears down the OpenCL objects of each test, and runs the tests. */
#include "fixture.h"

cl_platform_id platform;
cl_device_id devices[2];
cl_context context;
cl_command_queue queue, other_queue;
cl_mem buffer;

void set_up(const char *mode) {
  if (mode) setenv(mode, "1", 1);
  SUCCEEDS(clGetPlatformIDs(1, &platform, NULL));
  SUCCEEDS(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 2, devices, NULL));
  context = clCreateContext(NULL, 1, devices, NULL, NULL, NULL);
  queue = clCreateCommandQueue(context, devices[0], CL_QUEUE_PROFILING_ENABLE, NULL);
  other_queue = clCreateCommandQueue(context, devices[0], 0, NULL);
  buffer = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof(int), &(int){7}, NULL);
  EXPECT_EQUAL(4, standin_live_objects());
}

void tear_down(void) {
  SUCCEEDS(clReleaseMemObject(buffer));
  SUCCEEDS(clReleaseCommandQueue(other_queue));
  SUCCEEDS(clReleaseCommandQueue(queue));
  SUCCEEDS(clReleaseContext(context));
  EXPECT_EQUAL(0, standin_live_objects());
}

cl_event mark(cl_command_queue on) {
  cl_event event = NULL;
  SUCCEEDS(clEnqueueMarkerWithWaitList(on, 0, NULL, &event));
  return event;
}

cl_int status_of(cl_event event) {
  cl_int status = CL_QUEUED;
  SUCCEEDS(clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL));
  return status;
}

cl_kernel build_kernel(const char *options) {
  const char *source = "kernel void store(global int *to, long value) { *to = value; }";
  cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
  SUCCEEDS(clBuildProgram(program, 0, NULL, options, NULL, NULL));
  cl_kernel kernel = clCreateKernel(program, "store", NULL);
  SUCCEEDS(clReleaseProgram(program));
  SUCCEEDS(clSetKernelArg(kernel, 0, sizeof(cl_mem), &buffer));
  SUCCEEDS(clSetKernelArg(kernel, 1, sizeof(cl_long), &(cl_long){42}));
  return kernel;
}

cl_int launch(cl_kernel kernel) {
  return clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &(size_t){1}, NULL, 0, NULL, NULL);
}

void test_enter(void) { setenv("POCL_DEVICES", "pthread pthread", 1); }

int main(void) { return tests_run(); }
