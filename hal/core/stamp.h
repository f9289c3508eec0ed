/* The time at which a stream reached the record of a timing event (E6). */
#ifndef CORE_STAMP_H
#define CORE_STAMP_H

#include "core/stream.h"

typedef struct stamp {
  refcount refs;
  uint64_t device_id;
  /* One of these is set once its point has passed. */
  uint64_t time;
  struct marker *marker;
} stamp;

/* With the stream's lock and room: a stamp for the caller to release, and room for its command. False without memory.
 */
bool stamp_reserve(stream *on, stamp **out_stamp);

/* One of these follows. The first queues the command, and drops the stream's lock. */
weir_status stamp_commit(stream *on);
void stamp_abandon(stamp *reserved);

void stamp_release(stamp *self);

weir_status stamp_elapsed(const stamp *start, const stamp *end, int64_t *out_ns);

#endif
