/* Which holds a release-all or shutdown cancels at a standstill (R2).
 *
 * Whatever a cancellation lets run may signal other holds. So they go one at a time, and first those that keep code
 * from running. Each takes a survey, which is why a long run of them ends with all at once. */
#ifndef CORE_UNBLOCK_H
#define CORE_UNBLOCK_H

#include "core/roster.h"

typedef struct unblocker {
  bool for_shutdown; /* the callbacks of events and executors' operations must end too */
  size_t effort;
} unblocker;

/* `streams` are those that must end. False if no hold is in the way. */
bool unblock(unblocker *self, const roster_entry *streams, size_t count, bool all_at_once);

#endif
