/* Which holds a release-all or shutdown cancels at a standstill (R2).
 *
 * Whatever a cancellation lets run may signal other holds. So they go one at a time, and first those that keep code
 * from running. Each takes a survey, which is why a long run of them ends with all at once. */
#ifndef API_UNBLOCK_H
#define API_UNBLOCK_H

#include "stream/stream_list.h"

typedef struct unblocker {
  bool for_shutdown;      /* the callbacks of events and executors' operations must end too */
  uint64_t patient_until; /* for host code whose wait for a hold times out before then */
  size_t effort;
} unblocker;

/* `streams` are those that must end. False if it has cancelled nothing. */
bool unblock(unblocker *self, const listed_stream *streams, size_t count, bool all_at_once);

#endif
