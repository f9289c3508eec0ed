/* Reads the cgroups' CPU quotas, and joins the affinity masks of the process's threads. */
#include "base/cpus.h"

#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/census.h"
#include "base/compiler.h"

static bool read_file(const char *path, char *contents, size_t capacity) {
  int file = open(path, O_RDONLY | O_CLOEXEC);
  if (file < 0) return false;
  ssize_t length = read(file, contents, capacity - 1);
  close(file);
  contents[MAX(length, 0)] = '\0';
  return length > 0;
}

/* Reads up to two numbers. What is missing or no number, such as "max", is 0. */
static void read_numbers(const char *folder, const char *name, long long out_numbers[2]) {
  char path[PATH_MAX + 32];
  char contents[64];
  char *rest = NULL;
  (void)snprintf(path, sizeof path, "%s/%s", folder, name);
  if (!read_file(path, contents, sizeof contents)) contents[0] = '\0';
  out_numbers[0] = strtoll(contents, &rest, 10);
  out_numbers[1] = strtoll(rest, NULL, 10);
}

static uint32_t quota_of(const char *folder, bool unified) {
  long long quota[2];
  long long period[2];
  read_numbers(folder, unified ? "cpu.max" : "cpu.cfs_quota_us", quota);
  if (quota[0] <= 0) return UINT32_MAX;
  if (unified) {
    period[0] = quota[1];
  } else {
    read_numbers(folder, "cpu.cfs_period_us", period);
  }
  return period[0] > 0 ? (uint32_t)MIN((quota[0] - 1) / period[0] + 1, UINT32_MAX) : UINT32_MAX;
}

/* Walking up also finds the quota in a container, whose own group is mounted as the root. */
static uint32_t quota_up_from(const char *mount, const char *group, bool unified) {
  char folder[PATH_MAX];
  size_t root_length = strlen(mount) + (unified ? 0 : strlen("/cpu"));
  int length = snprintf(folder, sizeof folder, "%s%s%s", mount, unified ? "" : "/cpu", strcmp(group, "/") ? group : "");
  if (length < 0 || (size_t)length >= sizeof folder) return UINT32_MAX;
  uint32_t tightest = UINT32_MAX;
  for (;;) {
    uint32_t quota = quota_of(folder, unified);
    tightest = MIN(tightest, quota);
    char *slash = strrchr(folder + root_length, '/');
    if (!slash) return tightest;
    *slash = '\0';
  }
}

static bool lists_cpu(char *controllers) {
  for (const char *name = NULL; (name = strsep(&controllers, ","));) {
    if (!strcmp(name, "cpu")) return true;
  }
  return false;
}

uint32_t cpus_in_quota(const char *membership, const char *mount) {
  char contents[8192];
  uint32_t tightest = UINT32_MAX;
  char *rest = read_file(membership, contents, sizeof contents) ? contents : NULL;
  /* Each line is ID:CONTROLLERS:PATH, and version 2 lists no controllers. */
  for (char *line = NULL; (line = strsep(&rest, "\n"));) {
    strsep(&line, ":");
    char *controllers = strsep(&line, ":");
    if (!line) continue;
    bool unified = !*controllers;
    uint32_t quota = unified || lists_cpu(controllers) ? quota_up_from(mount, line, unified) : UINT32_MAX;
    tightest = MIN(tightest, quota);
  }
  return tightest;
}

static cpu_mask first_cores;

static void add_cores_of_thread(pid_t id, void *arg) {
  cpu_mask *cores = arg;
  cpu_mask own = {0};
  if (sched_getaffinity(id, sizeof own, own.sets) == 0) CPU_OR_S(sizeof own, cores->sets, cores->sets, own.sets);
}

void cpus_after_fork(void) {
  first_cores = (cpu_mask){0};
  add_cores_of_thread(0, &first_cores);
}

__attribute__((constructor(101))) static void note_first_cores(void) { add_cores_of_thread(0, &first_cores); }

/* Weak symbols, NULL without an OpenMP runtime. Only LLVM's and Intel's runtimes define kmp_get_blocktime. */
#define OPTIONAL __attribute__((weak, visibility("default")))
OPTIONAL int omp_get_num_places(void);
OPTIONAL int omp_get_place_num_procs(int place);
OPTIONAL void omp_get_place_proc_ids(int place, int *out_ids);
OPTIONAL int kmp_get_blocktime(void);

/* With OMP_PROC_BIND, GCC's runtime pins the main thread in a constructor that may run before this library's. Its
 * places are then the only record of the process's cores. The other runtimes pin at their first call, so they are not
 * asked. */
static void add_openmp_places(cpu_mask *cores) {
  int ids[CPU_SETSIZE];
  if (!omp_get_num_places || !omp_get_place_num_procs || !omp_get_place_proc_ids || kmp_get_blocktime) return;
  for (int place = omp_get_num_places(); place-- > 0;) {
    int count = omp_get_place_num_procs(place);
    if (count > CPU_SETSIZE) continue;
    omp_get_place_proc_ids(place, ids);
    while (count-- > 0) CPU_SET_S((size_t)ids[count], sizeof *cores, cores->sets);
  }
}

void cpus_of_process(cpu_mask *out_cores) {
  *out_cores = first_cores;
  add_openmp_places(out_cores);
  if (census_each(add_cores_of_thread, out_cores)) return;
  add_cores_of_thread(getpid(), out_cores);
  add_cores_of_thread(0, out_cores);
}

uint32_t cpus_usable(const cpu_mask *mask) {
  long cores = CPU_COUNT_S(sizeof *mask, mask->sets);
  if (!cores) cores = sysconf(_SC_NPROCESSORS_ONLN);
  uint32_t quota = cpus_in_quota("/proc/self/cgroup", "/sys/fs/cgroup");
  return MIN((uint32_t)MAX(cores, 1), quota);
}

uint32_t cpus_available(void) {
  cpu_mask mask;
  cpus_of_process(&mask);
  return cpus_usable(&mask);
}
