/* Which cores this process has, and how many it can keep busy. */
#ifndef BASE_CPUS_H
#define BASE_CPUS_H

#include <sched.h>
#include <stdint.h>

typedef struct cpu_mask {
  cpu_set_t sets[8]; /* 8,192 cores, the most that Linux is built for */
} cpu_mask;

/* Linux has a mask only for each thread. The process's cores are those that it had when the library was loaded or the
 * process was forked, and any that one of its threads has now (H6). */
void cpus_of_process(cpu_mask *out_cores);
void cpus_after_fork(void);

/* The number of cores or the cgroup's quota, whichever is lower; at least 1. cpus_available uses the process's mask. */
uint32_t cpus_usable(const cpu_mask *mask);
uint32_t cpus_available(void);

/* The tightest CPU quota, rounded up, of the cgroups that the file `membership` lists and of their ancestors under
 * `mount`; UINT32_MAX if there is none. */
uint32_t cpus_in_quota(const char *membership, const char *mount);

#endif
