/* The kernel of allreduce.c. */
#include <weir/kernel.h>

/* Small whole numbers, so that their sums are exact in any order. */
WEIR_KERNEL(backward, WEIR_BUFFER(float, gradient), WEIR_VALUE(float, scale), WEIR_VALUE(uint32_t, width)) {
  WEIR_FOR_X (i, width) gradient[i] = scale * (float)(i % 100);
}
