/* The time at which a stream reached the record of a timing event (E6). */
#ifndef OPS_TIMESTAMP_H
#define OPS_TIMESTAMP_H

#include "stream/stream.h"

typedef struct timestamp {
  refcount refs;
  uint64_t device_id;
  /* One of these is set once its point has passed. */
  uint64_t time;
  struct marker *marker;
} timestamp;

/* With the stream's lock and room: a stamp for the caller to release, and room for its command. False without memory.
 */
bool timestamp_reserve(stream *on, timestamp **out_serial);

/* One of these follows. The first queues the command, and drops the stream's lock. */
weir_status timestamp_commit(stream *on);
void timestamp_abandon(timestamp *reserved);

void timestamp_release(timestamp *self);

weir_status timestamp_elapsed(const timestamp *start, const timestamp *end, int64_t *out_ns);

#endif
