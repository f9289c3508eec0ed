/* How many cores this process can keep busy. */
#ifndef BASE_CPUS_H
#define BASE_CPUS_H

#include <stdint.h>

/* The lower of the calling thread's affinity mask and the cgroup's quota; at least 1. */
uint32_t cpus_available(void);

/* The tightest CPU quota, rounded up, of the cgroups that the file `membership` lists and of their ancestors under
 * `mount`; UINT32_MAX if there is none. */
uint32_t cpus_in_quota(const char *membership, const char *mount);

#endif
