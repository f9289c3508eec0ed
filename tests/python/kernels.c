/* The kernels that the tests of the Python package launch. */
#include <weir/kernel.h>

WEIR_KERNEL(triple_plus_one, WEIR_BUFFER(uint32_t, values), WEIR_VALUE(uint32_t, count)) {
  WEIR_FOR_X (i, count) values[i] = 3 * values[i] + 1;
}

WEIR_SHAPED_KERNEL(number_items, 2, 3, 1, WEIR_BUFFER(uint32_t, out), WEIR_OPTIONAL_BUFFER(const uint32_t, first)) {
  WEIR_FOR_LOCAL (x, y) out[2 * y + x] = (first ? first[0] : 0) + (uint32_t)(2 * y + x);
}
