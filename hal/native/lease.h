/* A stream's use of one of its device's queues (S13). It gives the queue up when that is recalled, and claims one again
 * for its next work. A stream with no queue has no open marker, so only opening one needs to look. */
#ifndef NATIVE_LEASE_H
#define NATIVE_LEASE_H

#include "device/queue_supply.h"
#include "native/marker.h"

struct native_queue;
struct stream;

typedef struct lease {
  atomic_bool unsure; /* it has no queue, or that was recalled */

  /* Under the stream's lock. */
  hardware_queue *held; /* NULL too for a wrapped queue */
  queue_keeper keeper;
  bool recalled;
  bool resting;     /* the submitter is parked or runs on the host, so anyone may give the queue up */
  bool leaving;     /* the last queue has yet to finish the stream's work */
  bool waits_to_go; /* the submitter goes on once it has */
  bool lost_waits;  /* an operation's first waits went with that queue */

  /* The submitter's. */
  uint64_t until; /* a recall takes effect after this count */
  bool claiming;
  queue_claim claim;

  /* While it is leaving. */
  hardware_queue *left;
  marker *unplaced;
  waiter finished;
  deferred_work handing_on;
} lease;

/* lease_resume must follow the first, once the stream is ready for use. The queue is idle at the second. */
weir_status lease_begin(struct native_queue *self, struct stream *owner);
void lease_end(struct native_queue *self);

/* For weir_stream_native: gets a queue, for good. Called with the stream's lock, which it may drop meanwhile. */
weir_status lease_keep(struct native_queue *self);

/* Part of the type of its stream's timeline: a cancelled stream leaves the line. */
void lease_withdraw(timeline *line);

/* ---- For the submitter ---- */

/* OK if it has a queue for more work. NOT_READY is as from an `issue`. */
weir_status lease_secure(struct native_queue *self);

/* It has marked its work, and will not add any before lease_resume. */
void lease_rest(struct native_queue *self);

/* False if the operation that was held must start again. A worker also calls this before each step. */
bool lease_resume(struct native_queue *self);

/* With the stream's lock, and its work marked. If the first gives up a queue, the second must follow without it. */
bool lease_give_up_if_recalled(struct native_queue *self);
void lease_hand_on(struct native_queue *self);

#endif
