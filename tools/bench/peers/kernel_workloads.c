/* Makes the inputs of the kernel workloads, times them, and checks their results. */
#include "kernel_workloads.h"

#include <math.h>

#include "polynomial.h"

/* A prime, so that a misplaced range of items shows. */
enum { PERIOD = 251 };

static kernel_job job;
static int launches;

static double timed(int n) {
  double start = now();
  kernel_run(n);
  launches += n;
  return (now() - start) / n;
}

/* Near 1, so that every step of the polynomial counts, and in few bits, so that saxpy's sums are exact. */
static float input(uint32_t i) { return 1 - (float)(i % PERIOD) / 4096; }

static float saxpy_of(float x) {
  float y = 0;
  for (int i = 0; i < launches; i++) y += job.a * x;
  return y;
}

static float polynomial_of(float x) { return job.a * POLYNOMIAL(x); }

/* The tolerance is for a saxpy that its compiler has contracted. */
static void check_results(float (*expected_of)(float)) {
  float expected[PERIOD];
  for (uint32_t i = 0; i < PERIOD; i++) expected[i] = expected_of(input(i));
  kernel_read();
  for (uint32_t i = 0; i < job.count; i++) {
    CHECK(job.y[i] > expected[i % PERIOD] * 0.9999F && job.y[i] < expected[i % PERIOD] * 1.0001F);
  }
}

static bool measure_over(const char *name, uint32_t count, float (*expected_of)(float)) {
  float *x = touched(count * sizeof *x);
  float *y = touched(count * sizeof *y);
  for (uint32_t i = 0; i < count; i++) x[i] = input(i), y[i] = 0;
  job = (kernel_job){name, y, x, 2, count};
  CHECK(kernel_open(&job));
  measure(timed, 1, 1);
  check_results(expected_of);
  return true;
}

bool run_kernel_workload(void) {
  if (workload_is("saxpy")) return measure_over("saxpy", 64 * MIB, saxpy_of);
  if (workload_is("compute")) return measure_over("polynomial", 4 * MIB, polynomial_of);
  job = (kernel_job){.name = "empty"};
  return workload_is("launch") && kernel_open(&job) && measure(timed, 200, 20000);
}
