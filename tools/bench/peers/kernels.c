/* Weir's kernels, as a user would write them for `weir build-kernel`. */
#include <weir/kernel.h>

#include "polynomial.h"

WEIR_KERNEL(saxpy, WEIR_BUFFER(float, y), WEIR_BUFFER(const float, x), WEIR_VALUE(float, a),
            WEIR_VALUE(uint32_t, count)) {
  WEIR_FOR_X (i, count) y[i] += a * x[i];
}

WEIR_KERNEL(polynomial, WEIR_BUFFER(float, y), WEIR_BUFFER(const float, x), WEIR_VALUE(float, a),
            WEIR_VALUE(uint32_t, count)) {
  WEIR_FOR_X (i, count) y[i] = a * POLYNOMIAL(x[i]);
}

WEIR_KERNEL(empty) {}
