/* Tests the count of usable cores against cgroup quotas, affinity masks and OpenMP's places. */
#include "base/cpus.h"

#include <ftw.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/census.h"
#include "base/compiler.h"
#include "support/test.h"

static const struct {
  uint32_t expected;
  const char *membership;
  const char *files[3][2];
} layouts[] = {
    {UINT32_MAX, "0::/a\n", {{"a/cpu.max", "max 100000\n"}}},
    {2, "0::/a\n", {{"a/cpu.max", "150000 100000\n"}}},
    {1, "0::/\n", {{"cpu.max", "1000 100000\n"}}},
    {3, "0::/a/b\n", {{"a/cpu.max", "300000 100000\n"}, {"a/b/cpu.max", "800000 100000\n"}}},
    {4, "0::/not/mounted/here", {{"cpu.max", "400000 100000\n"}}},
    {5,
     "3:cpuset:/b\n2:cpu,cpuacct:/a\n0::/\n",
     {{"cpu/a/cpu.cfs_quota_us", "250000\n"}, {"cpu/a/cpu.cfs_period_us", "50000\n"}}},
    {UINT32_MAX, "2:cpu:/a\n", {{"cpu/a/cpu.cfs_quota_us", "-1\n"}, {"cpu/a/cpu.cfs_period_us", "100000\n"}}},
    {UINT32_MAX, "3:cpuset:/a\n", {{"cpu/a/cpu.cfs_quota_us", "100\n"}, {"cpu/a/cpu.cfs_period_us", "100\n"}}},
    {UINT32_MAX, "nonsense\n0::/a\n", {{"a/cpu.max", "100000 0\n"}}},
};

static void write_file(const char *path, const char *contents) {
  for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
    char folder[64];
    (void)snprintf(folder, sizeof folder, "%.*s", (int)(slash - path), path);
    mkdir(folder, 0700);
  }
  FILE *file = fopen(path, "w");
  EXPECT(file && fputs(contents, file) >= 0 && fclose(file) == 0, "cannot write %s", path);
}

static int remove_entry(const char *path, const struct stat *facts, int kind, struct FTW *walk) {
  (void)facts, (void)kind, (void)walk;
  return remove(path);
}

TEST_ROWS(the_cgroup_quota_limits_the_cores, COUNT_OF(layouts)) {
  char mount[] = "/tmp/weir-cgroup-XXXXXX";
  EXPECT(mkdtemp(mount) && chdir(mount) == 0, "cannot make a folder");
  write_file("membership", layouts[row].membership);
  for (size_t i = 0; layouts[row].files[i][0]; i++) write_file(layouts[row].files[i][0], layouts[row].files[i][1]);
  uint32_t cores = cpus_in_quota("membership", mount);
  nftw(mount, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
  EXPECT_EQUAL(layouts[row].expected, cores);
}

static void pin(pid_t id, void *core) {
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(*(int *)core, &one);
  EXPECT(sched_setaffinity(id, sizeof one, &one) == 0, "cannot set the affinity mask");
}

/* As if that had happened before the library was loaded. A sanitizer has a thread of its own. */
static void start_pinned(bool every_thread) {
  int core = sched_getcpu();
  pin(0, &core);
  if (every_thread) census_each(pin, &core);
  cpus_after_fork();
}

TEST(the_affinity_mask_limits_the_cores) {
  cpu_set_t mask;
  EXPECT(sched_getaffinity(0, sizeof mask, &mask) == 0, "cannot read the affinity mask");
  uint32_t quota = cpus_in_quota("/proc/self/cgroup", "/sys/fs/cgroup");
  EXPECT_EQUAL(MIN((uint32_t)CPU_COUNT(&mask), quota), cpus_available());
  start_pinned(true);
  EXPECT_EQUAL(1, cpus_available());
}

static int count_cores(void) {
  cpu_mask mask;
  cpus_of_process(&mask);
  return CPU_COUNT_S(sizeof mask, mask.sets);
}

static void *sleep_on(void *unused) {
  pause();
  return unused;
}

TEST(H6_cores_of_other_threads_count) {
  pthread_t other;
  int all = count_cores();
  EXPECT_EQUAL(0, pthread_create(&other, NULL, sleep_on, NULL));
  start_pinned(false);
  EXPECT_EQUAL(all, count_cores());
}

/* An OpenMP runtime whose places have two cores each, from 5000 on. */
static int places;
int omp_get_num_places(void);
int omp_get_place_num_procs(int place);
void omp_get_place_proc_ids(int place, int *out_ids);
int omp_get_num_places(void) { return places; }
int omp_get_place_num_procs(int place) { return place < places ? 2 : 0; }
void omp_get_place_proc_ids(int place, int *out_ids) {
  for (int i = 0; i < 2; i++) out_ids[i] = 5000 + 2 * place + i;
}

TEST(H6_places_of_openmp_count) {
  start_pinned(true);
  places = 3;
  EXPECT_EQUAL(1 + 2 * 3, count_cores());
}
