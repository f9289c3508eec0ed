/* Finding the moment at which no queued work can move any more, and so none can signal a hold (R2).
 *
 * A survey marks the work that exists: that of every stream, the callbacks of events, and executors' operations. Once
 * all of it is done or waiting, it marks again. Two surveys in a row that find nothing moving and nothing changed show
 * a standstill. Other threads could keep adding work for ever, so after some rounds what they add no longer counts. */
#ifndef SUBMIT_STANDSTILL_H
#define SUBMIT_STANDSTILL_H

#include "stream/stream_list.h"

typedef struct standstill {
  uint64_t grace; /* new work is waited for during at least this long; the rest begins as zero */
  bool marked;
  stream_view streams; /* each `tail` has the work and the callbacks */
  size_t first_unsettled;
  point callbacks, frees;
  uint64_t first_round_at;
  uint32_t rounds;
} standstill;

void standstill_end(standstill *self);

/* Never waits. `*out_crowded` says that work was still being added, and has been left out. */
weir_status standstill_check(standstill *self, bool *out_reached, bool *out_crowded);

/* For a check and what is done about it, or two threads would each cancel a hold for one standstill. */
bool standstill_try_lock(void);
void standstill_unlock(void);
void standstill_after_fork(void);

#endif
