/* Memory that a driver takes from the host stays within the cgroup's limit. */
#include "system/harness/cgroup.h"

#include "backends/backend.h"

static void mock_64_mib(void) {
  mock_file("/proc/self/cgroup", "0::/\n");
  mock_file("/sys/fs/cgroup/memory.max", "67108864\n");
}

TEST_ROWS(M7_pinned_memory_of_a_gpu_counts_against_the_cgroup, 2) {
  mock_64_mib();
  setenv("WEIR_CUDA_DRIVER", in_build("tests/drivers/cuda13.so"), 1);
  setenv("WEIR_HIP_DRIVER", in_build("tests/drivers/hip6.so"), 1);
  outcome ran = RUN_CONTAINED(row ? "hip" : "cuda", "102400", "p40960", "p40960", "release", "p61440");
  EXPECT_EXIT_CODE(0, ran);
  EXPECT_CONTAINS(ran.out, ": granted granted refused granted.");
}

TEST(M7_all_memory_of_an_opencl_cpu_counts_against_the_cgroup) {
  mock_64_mib();
  outcome ran = RUN_CONTAINED("opencl", "40960", "p40960", "release", "61440");
  EXPECT_EXIT_CODE(0, ran);
  EXPECT_CONTAINS(ran.out, "total 64, ");
  EXPECT_CONTAINS(ran.out, ": granted refused granted.");
}
