/* The kernel of `weir demo`, for every backend. */
#include <weir/kernel.h>

WEIR_KERNEL(triple_plus_one, WEIR_BUFFER(uint32_t, values), WEIR_VALUE(uint32_t, count)) {
  WEIR_FOR_X (i, count) values[i] = 3 * values[i] + 1;
}
