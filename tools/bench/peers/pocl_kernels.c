/* The kernels as PoCL likes them best: plain OpenCL C with no bounds check, in groups of its own choice. */
#include "kernel_workloads.h"
#include "pocl.h"
#include "polynomial.h"

#define fmaf fma /* its name in OpenCL C */

#define TEXT(...) TEXT_OF(__VA_ARGS__)
#define TEXT_OF(...) #__VA_ARGS__

/* clang-format off */
static const char *source = TEXT(
  kernel void saxpy(global float *y, global const float *x, float a) {
    size_t i = get_global_id(0);
    y[i] += a * x[i];
  }
  kernel void polynomial(global float *y, global const float *x, float a) {
    size_t i = get_global_id(0);
    y[i] = a * POLYNOMIAL(x[i]);
  }
  kernel void empty(void) {}
);
/* clang-format on */

static const kernel_job *job;
static cl_command_queue queue;
static cl_kernel kernel;
static cl_mem results;

static cl_mem set_buffer(cl_uint index, const float *values) {
  cl_mem buffer = clCreateBuffer(context, CL_MEM_USE_HOST_PTR, job->count * sizeof(float), (void *)values, NULL);
  CHECK(buffer);
  CL(clSetKernelArg(kernel, index, sizeof(cl_mem), &buffer));
  return buffer;
}

bool kernel_open(const kernel_job *opened) {
  job = opened;
  cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
  CL(clBuildProgram(program, 1, &device, "", NULL, NULL));
  kernel = clCreateKernel(program, job->name, NULL);
  queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
  CHECK(kernel && queue);
  if (!job->count) return true;
  results = set_buffer(0, job->y);
  set_buffer(1, job->x);
  CL(clSetKernelArg(kernel, 2, sizeof job->a, &job->a));
  return true;
}

void kernel_run(int times) {
  size_t items = job->count ? job->count : 1;
  while (times--) CL(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, NULL, 0, NULL, NULL));
  CL(clFinish(queue));
}

void kernel_read(void) {
  size_t size = job->count * sizeof(float);
  CHECK(clEnqueueMapBuffer(queue, results, CL_TRUE, CL_MAP_READ, 0, size, 0, NULL, NULL, NULL) == job->y);
}
