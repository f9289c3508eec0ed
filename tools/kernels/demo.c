/* The kernel of `weir demo`, for the cpu backend. */
#include <weir/cpu_kernel.h>

/* values[i] = 3 * values[i] + 1, for i below count. */
WEIR_CPU_KERNEL(triple_plus_one, 2) {
  uint32_t *values = work->args[0].data;
  uint64_t end = weir_cpu_end_item(work, *(const uint32_t *)work->args[1].data);
  for (uint64_t i = weir_cpu_first_item(work); i < end; i++) values[i] = 3 * values[i] + 1;
  return WEIR_OK;
}
