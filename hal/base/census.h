/* The threads of this process, as the kernel shows them in /proc. */
#ifndef BASE_CENSUS_H
#define BASE_CENSUS_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

typedef struct census_entry {
  char state;       /* 'R' runs or waits for a core, 'S' sleeps, 'D' waits for a disk or a page, 'Z' has ended */
  uint32_t threads; /* in the process, counting the main thread even if it has ended */
  uint64_t blocked; /* signal 1 is bit 0 */
} census_entry;

pid_t census_own_id(void);

/* These are false without /proc, and the first also for a thread that is gone. */
bool census_read(pid_t id, census_entry *out_entry);
bool census_each(void (*visit)(pid_t id, void *arg), void *arg);

#endif
