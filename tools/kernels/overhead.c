/* The kernels of the overhead benchmark. */
#include <weir/kernel.h>

WEIR_KERNEL(nothing) {}

/* Takes a time in proportion to `rounds`, since each needs the one before it. */
WEIR_KERNEL(churn, WEIR_BUFFER(uint32_t, out), WEIR_VALUE(uint32_t, rounds)) {
  WEIR_FOR_X (i, 1) {
    uint32_t x = out[i];
    for (uint32_t round = 0; round < rounds; round++) x = (x ^ (x >> 15)) * 1664525U + 1013904223U;
    out[i] = x;
  }
}
