/* Spreading one large operation over the idle cores. */
#ifndef SCHED_PARALLEL_H
#define SCHED_PARALLEL_H

#include <stddef.h>

/* Runs `part(i, arg)` for each i below `count`, here and on free workers, and returns when all are done. */
void parallel_for(size_t count, void (*part)(size_t index, void *arg), void *arg);

#endif
