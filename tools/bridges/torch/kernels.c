/* The elementwise operators that the PyTorch device has kernels for, and an example for a vendor's own. */
#include <weir/kernel.h>

#define RESULT WEIR_BUFFER(float, out)
#define INPUT(name) WEIR_BUFFER(const float, name)
#define COUNT WEIR_VALUE(uint64_t, count)

/* PyTorch's CPU kernels round these two once. */
WEIR_KERNEL(add, RESULT, INPUT(a), INPUT(b), WEIR_VALUE(float, alpha), COUNT) {
  WEIR_FOR_X (i, count) out[i] = fmaf(alpha, b[i], a[i]);
}

WEIR_KERNEL(sub, RESULT, INPUT(a), INPUT(b), WEIR_VALUE(float, alpha), COUNT) {
  WEIR_FOR_X (i, count) out[i] = fmaf(-alpha, b[i], a[i]);
}

WEIR_KERNEL(mul, RESULT, INPUT(a), INPUT(b), COUNT) {
  WEIR_FOR_X (i, count) out[i] = a[i] * b[i];
}

WEIR_KERNEL(neg, RESULT, INPUT(a), COUNT) {
  WEIR_FOR_X (i, count) out[i] = -a[i];
}

/* Unlike fmaxf, this keeps a NaN. */
WEIR_KERNEL(relu, RESULT, INPUT(a), COUNT) {
  WEIR_FOR_X (i, count) out[i] = a[i] < 0 ? 0 : a[i];
}
