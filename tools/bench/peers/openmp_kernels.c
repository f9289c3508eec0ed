/* The kernels as OpenMP loops. */
#include <math.h>

#include "kernel_workloads.h"
#include "polynomial.h"

static const kernel_job *job;
static void (*loop)(float *y, const float *x, float a, size_t count);

static void saxpy(float *y, const float *x, float a, size_t count) {
#pragma omp parallel for simd
  for (size_t i = 0; i < count; i++) y[i] += a * x[i];
}

static void polynomial(float *y, const float *x, float a, size_t count) {
#pragma omp parallel for simd
  for (size_t i = 0; i < count; i++) y[i] = a * POLYNOMIAL(x[i]);
}

bool kernel_open(const kernel_job *opened) {
  job = opened;
  loop = !strcmp(job->name, "saxpy") ? saxpy : polynomial;
  return job->count != 0;
}

void kernel_run(int times) {
  while (times--) loop(job->y, job->x, job->a, job->count);
}

void kernel_read(void) {}
