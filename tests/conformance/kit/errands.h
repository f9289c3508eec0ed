/* The table of errands, which has a row or more for every entry of a plugin. */
#ifndef CONFORMANCE_KIT_ERRANDS_H
#define CONFORMANCE_KIT_ERRANDS_H

#include "conformance/kit/desk.h"

/* Its parts. Each ends with a row that has no name. */
extern const errand work_errands[], memory_errands[], queue_errands[], device_errands[];

/* Writes the errands that the desk can do, and returns how many. It does none of them. */
enum { MOST_ERRANDS = 96 };
size_t errands_for(const desk *at, const errand *out_errands[MOST_ERRANDS]);

/* One batch of up to `count` jobs of one errand. Returns how many there were. */
size_t run_errand(desk *at, const errand *what, size_t count, size_t size, uint64_t busy_ns);

/* Adds a launch of mix_in, which is of any copy of the test module, from the job's source to its destination. */
void job_launch(job *self, void *mix_in);

#endif
