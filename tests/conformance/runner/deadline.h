/* Ending a case's process that has hung. Its parent keeps the time, so the case has no timer or thread of ours. */
#ifndef RUNNER_DEADLINE_H
#define RUNNER_DEADLINE_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

/* `process` is shared memory, in which the case's process puts its id. */
void deadline_start(const _Atomic pid_t *process, double timeout);

/* Returns whether the process was ended, and then says which bound it passed. */
bool deadline_stop(char *out_cause, size_t size);

#endif
