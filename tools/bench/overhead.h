/* What the two halves of the overhead benchmark share. */
#ifndef BENCH_OVERHEAD_H
#define BENCH_OVERHEAD_H

#include <stdbool.h>

#include "bench/direct.h"

#define OK(call) require_success(call, #call)

/* Sorts the values. */
double median(double *values, size_t count);

/* Prints how late each kind of wait ends after the kernel `churn` on `buffer`, which is the direct side's `dst`.
 * Returns how many of the kernel's rounds take a microsecond. */
double measure_waits(weir_stream on, weir_kernel kernel, weir_buffer buffer);

#endif
