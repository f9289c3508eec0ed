/* An allocation's wait for releases. Work behind a hold or host code may be waiting for the allocating thread itself,
 * so it is waited for only while it makes progress (M7). */
#ifndef CORE_PATIENCE_H
#define CORE_PATIENCE_H

#include "memory/pressure.h"
#include "sched/wait.h"

typedef struct patience {
  wait_scope scope;
  uint64_t slice;       /* of the next wait */
  uint64_t steps;       /* of the last release */
  uint64_t still_since; /* when the work was last seen to move, or 0 */
} patience;

void patience_begin(patience *self);

/* Takes over `next`, for an allocation of `size` bytes. True if it is worth looking again; false if there is no
 * release, this thread may not wait, or it has given up. */
bool patience_wait(patience *self, heap *of, release next, size_t size);

#endif
