/* Launches the kernels of kernels.c. */
#include <limits.h>
#include <stdio.h>

#include "kernel_workloads.h"
#include "weir_workloads.h"

enum { GROUP_SIZE = 256 };

static const kernel_job *job;
static weir_stream stream;
static weir_kernel kernel;
static weir_grid grid;
static weir_arg args[4];

weir_module load_module(const char *name) {
  char program[PATH_MAX];
  char image[PATH_MAX + 16];
  weir_module module;
  CHECK(realpath("/proc/self/exe", program));
  (void)snprintf(image, sizeof image, "%.*s/%s", (int)(strrchr(program, '/') - program), program, name);
  OK(weir_module_load_file(device, image, &module));
  return module;
}

/* Wrapped, so that every contender works on memory of the same kind. */
static weir_arg wrap(const float *values, weir_access access) {
  weir_buffer buffer;
  OK(weir_buffer_wrap(device, WEIR_MEMORY_PINNED, (void *)values, job->count * sizeof(float), NULL, NULL, &buffer));
  return weir_arg_buffer(buffer, access);
}

bool kernel_open(const kernel_job *opened) {
  job = opened;
  stream = new_stream();
  OK(weir_module_kernel(load_module("kernels"), job->name, &kernel));
  grid = job->count ? weir_grid_1d(job->count, GROUP_SIZE) : weir_grid_1d(1, 1);
  if (!job->count) return true;
  args[0] = wrap(job->y, WEIR_READ_WRITE);
  args[1] = wrap(job->x, WEIR_READ);
  args[2] = weir_arg_value(&job->a, sizeof job->a);
  args[3] = weir_arg_value(&job->count, sizeof job->count);
  return true;
}

void kernel_run(int times) {
  size_t arg_count = job->count ? sizeof args / sizeof args[0] : 0;
  while (times--) OK(weir_launch(stream, kernel, &grid, args, arg_count));
  OK(weir_stream_sync(stream, WEIR_FOREVER));
}

void kernel_read(void) {}
