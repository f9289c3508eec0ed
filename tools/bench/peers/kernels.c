/* Weir's kernels, as a user would write them for `weir build-kernel`. `make test-bench` checks that each loop
 * marked "hot" is vectorised. */
#include <weir/kernel.h>

#include "polynomial.h"

WEIR_KERNEL(saxpy, WEIR_BUFFER(float, y), WEIR_BUFFER(const float, x), WEIR_VALUE(float, a),
            WEIR_VALUE(uint32_t, count)) {
  WEIR_FOR_X (i, count) y[i] += a * x[i]; /* hot */
}

WEIR_KERNEL(polynomial, WEIR_BUFFER(float, y), WEIR_BUFFER(const float, x), WEIR_VALUE(float, a),
            WEIR_VALUE(uint32_t, count)) {
  WEIR_FOR_X (i, count) y[i] = a * POLYNOMIAL(x[i]); /* hot */
}

WEIR_KERNEL(empty) {}
