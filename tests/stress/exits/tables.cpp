/* A C++ module whose kernels read a static object: one that is made as the module loads, and one at its first use. */
#include <unistd.h>
#include <weir/cpu_kernel.h>

#include <vector>

namespace {

/* Large enough to be unmapped when it is destroyed. */
constexpr size_t LENGTH = size_t{1} << 18;

const std::vector<int> made_at_load(LENGTH, 1);  // NOLINT(cert-err58-cpp)

weir_status check(const std::vector<int> &table) {
  size_t sum = 0;
  for (int each : table) sum += static_cast<size_t>(each);
  if (sum != LENGTH) _exit(1);
  return WEIR_OK;
}

}  // namespace

WEIR_CPU_KERNEL(early, 0) {
  (void)work;
  return check(made_at_load);
}

WEIR_CPU_KERNEL(late, 0) {
  (void)work;
  static const std::vector<int> made_at_first_use(LENGTH, 1);
  return check(made_at_first_use);
}

WEIR_CPU_KERNEL(endless, 1) {
  *static_cast<volatile int *>(work->args[0].data) = 1;
  for (;;) pause();
}
