/* The cpu plugin under a cgroup's memory limit. */
#include <unistd.h>

#include "harness/cgroup.h"

#define M16 "16777216\n"
#define M32 "33554432\n"
#define M64 "67108864\n"
#define M128 "134217728\n"
#define UNLIMITED_1 "9223372036854771712\n"

/* The machine has 100 MiB free. A total of 0 stands for the machine's. */
static const struct {
  unsigned total, free;
  const char *membership;
  const char *files[5][2];
} layouts[] = {
    {0, 100, "", {{0}}},
    {0, 100, "0::/a\n", {{"a/memory.max", "max\n"}, {"a/memory.current", M16}}},
    {0, 100, "4:memory:/a\n", {{"memory/a/memory.limit_in_bytes", UNLIMITED_1}}},
    {0, 100, "nonsense\n3:cpu:/a\n", {{"memory/a/memory.limit_in_bytes", M64}, {"a/memory.max", M64}}},
    {64, 48, "0::/\n", {{"memory.max", M64}, {"memory.current", M16}}},
    {128, 100, "0::/a\n", {{"a/memory.max", M128}, {"a/memory.current", M16}}},
    {32, 0, "0::/a\n", {{"a/memory.max", M32}, {"a/memory.current", M64}}},
    {64, 64, "0::/not/mounted/here", {{"memory.max", M64}}},
    {64, 32, "0::/a/b\n", {{"a/memory.max", M64}, {"a/memory.current", M32}, {"a/b/memory.max", "max\n"}}},
    {64, 0, "0::/a/b\n", {{"a/memory.max", M128}, {"a/memory.current", M128}, {"a/b/memory.max", M64}}},
    {64,
     48,
     "0::/a\n",
     {{"a/memory.max", M64},
      {"a/memory.current", M64},
      {"a/memory.stat", "anon " M16 "inactive_file " M32 "active_file " M16}}},
    {64,
     48,
     "5:cpu:/b\n4:blkio,memory:/a\n0::/\n",
     {{"memory/a/memory.limit_in_bytes", M64},
      {"memory/a/memory.usage_in_bytes", M32},
      {"memory/a/memory.stat", "inactive_file 0\ntotal_inactive_file " M16}}},
    {32, 32, "4:memory:/a/b\n", {{"memory/a/memory.limit_in_bytes", M32}, {"memory/a/b/memory.limit_in_bytes", M64}}},
    {32,
     32,
     "4:memory:/pod/box\n",
     {{"memory/memory.limit_in_bytes", UNLIMITED_1}, {"memory/memory.stat", "hierarchical_memory_limit " M32}}},
};

static void mock_machine(const char *membership, unsigned swap_mib) {
  mock_file("/proc/self/cgroup", membership);
  mock_file("/proc/meminfo", text("MemFree: 1 kB\nMemAvailable:   102400 kB\nSwapFree: %u kB\n", swap_mib << 10));
}

TEST_ROWS(M1_cpu_reports_the_memory_that_its_cgroup_allows, COUNT_OF(layouts)) {
  mock_machine(layouts[row].membership, 0);
  for (size_t i = 0; layouts[row].files[i][0]; i++)
    mock_file(text("/sys/fs/cgroup/%s", layouts[row].files[i][0]), layouts[row].files[i][1]);
  long total = layouts[row].total ? (long)layouts[row].total : sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) >> 20;
  outcome ran = RUN_CONTAINED("cpu", "135168");
  EXPECT_EXIT_CODE(0, ran);
  EXPECT_CONTAINS(
      ran.out, text("total %ld, free %u: %s.", total, layouts[row].free, layouts[row].total ? "refused" : "granted"));
}

static void mock_64_mib(const char *usage, unsigned swap_mib) {
  mock_machine("0::/\n", swap_mib);
  mock_file("/sys/fs/cgroup/memory.max", M64);
  mock_file("/sys/fs/cgroup/memory.current", usage);
}

TEST(M7_allocations_count_against_the_cgroup_before_they_are_touched) {
  mock_64_mib("0\n", 0);
  outcome ran = RUN_CONTAINED("cpu", "24576", "p24576", "24576", "release", "61440");
  EXPECT_CONTAINS(ran.out, ": granted granted refused granted.");
  EXPECT_CONTAINS(ran.out, "cgroup allows 67108864 bytes");
}

TEST(M7_cap_is_a_quarter_of_a_small_cgroup) {
  mock_64_mib("0\n", 0);
  EXPECT_CONTAINS(RUN_CONTAINED("cpu", "1").out, "cap 16.");
}

TEST(M7_what_else_the_cgroup_uses_leaves_less_room) {
  mock_64_mib(M32, 0);
  EXPECT_CONTAINS(RUN_CONTAINED("cpu", "40960", "24576").out, ": refused granted.");
}

TEST(M7_small_allocations_stop_at_the_limit_too) {
  mock_64_mib("0\n", 0);
  setenv("WEIR_POOL", "0", 1);
  EXPECT_CONTAINS(RUN_CONTAINED("cpu", "64512", "512", "512", "512").out, ": granted granted granted refused.");
}

TEST_ROWS(M7_swap_that_the_cgroup_may_use_is_room, 2) {
  mock_64_mib(M64, 1000);
  mock_file("/sys/fs/cgroup/memory.swap.max", M32);
  mock_file("/sys/fs/cgroup/memory/memory.limit_in_bytes", M64);
  mock_file("/sys/fs/cgroup/memory/memory.usage_in_bytes", M32);
  mock_file("/sys/fs/cgroup/memory/memory.memsw.limit_in_bytes", M128);
  mock_file("/sys/fs/cgroup/memory/memory.memsw.usage_in_bytes", "100663296\n");
  if (row) mock_machine("4:memory:/\n", 1000);
  EXPECT_CONTAINS(RUN_CONTAINED("cpu", "40960", "24576").out, ": refused granted.");
}
