/* The kernel of eager.c. */
#include <weir/kernel.h>

/* y = max(x w + b, least), with a row of the grid for each row of x. */
WEIR_KERNEL(dense, WEIR_BUFFER(float, y), WEIR_BUFFER(const float, x), WEIR_BUFFER(const float, w),
            WEIR_BUFFER(const float, b), WEIR_VALUE(uint32_t, inputs), WEIR_VALUE(uint32_t, outputs),
            WEIR_VALUE(float, least)) {
  WEIR_FOR_Y (row, WEIR_GROUPS(1)) {
    WEIR_FOR_X (column, outputs) {
      float sum = b[column];
      for (uint32_t i = 0; i < inputs; i++) sum += x[row * inputs + i] * w[i * outputs + column];
      y[row * outputs + column] = fmaxf(sum, least);
    }
  }
}
