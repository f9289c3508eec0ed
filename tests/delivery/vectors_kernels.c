/* The kernel of vectors.c. It has what a wider processor could do differently: products and sums, functions, a
 * reduction. */
#include <weir/kernel.h>

// NOLINTBEGIN(clang-analyzer-core.uninitialized.Assign): it does not see that each loop has the same items
WEIR_KERNEL(mix, WEIR_BUFFER(float, values), WEIR_VALUE(uint32_t, width)) {
  WEIR_FOR_GROUP (row) {
    WEIR_GLOBAL float *own = values + row * width;
    WEIR_PRIVATE(float, sum);
    WEIR_FOR_LOCAL (t) WEIR_OWN(sum) = 0;
    WEIR_FOR_STRIDED (j, width) {
      float x = (float)(int32_t)(row * width + j) / 997 - 4;
      own[j] = expf(x) * tanhf(x) + fmaf(x, x, sinf(x)) + logf(fmaxf(x, 0.1F)) * (float)(char)(int32_t)(j % 256);
      WEIR_OWN(sum) += own[j];
    }
    float total = WEIR_GROUP_SUM(WEIR_OWN(sum));
    WEIR_FOR_STRIDED (j, width) own[j] /= total;
  }
}
// NOLINTEND(clang-analyzer-core.uninitialized.Assign)
