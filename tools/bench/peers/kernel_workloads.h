/* The workloads that run kernels. A contender links kernel_workloads.c, and defines the kernel_ functions. */
#ifndef BENCH_KERNEL_WORKLOADS_H
#define BENCH_KERNEL_WORKLOADS_H

#include "harness.h"

typedef struct kernel_job {
  const char *name; /* "saxpy", "polynomial" or "empty", which has one item and no arguments */
  float *y;
  const float *x;
  float a;
  uint32_t count;
} kernel_job;

/* False if the contender has no such kernel. The job outlives the other calls. */
bool kernel_open(const kernel_job *job);

/* Launches it so many times, and waits. */
void kernel_run(int times);

/* Brings the results to the job's `y`. */
void kernel_read(void);

/* False if the workload is not one of these. */
bool run_kernel_workload(void);

#endif
