/* Telling why a worker stays in one turn while jobs wait (S2, S11). Only the monitor calls this.
 *
 * A running worker is asked to end its turn, and a blocked one is replaced by another. Host code that spins until other
 * work is done looks like computation, so its worker is replaced only once nothing at all has moved for a while. */
#ifndef SCHED_STUCK_H
#define SCHED_STUCK_H

#include "sched/pool_state.h"

typedef struct survey {
  uint32_t blocked; /* found just now */
  bool working;     /* a worker has finished a turn, or has computed for a good part of a tick */
} survey;

/* Called and returns with the pool's lock, which it drops while it asks the kernel. */
survey stuck_survey(uint64_t now);

#endif
