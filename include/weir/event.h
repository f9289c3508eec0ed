/* Events: names for a moment in a stream, or for a signal from the host. An event belongs to no device. */
#ifndef WEIR_EVENT_H
#define WEIR_EVENT_H

#include <weir/status.h>

WEIR_BEGIN_DECLS

#define WEIR_EVENT_TIMING UINT64_C(0x1) /* note the time at which each record is reached (E6) */

#define WEIR_MAX_EVENTS 4194304

/* A new event is complete (E2). The caller destroys it. Fails with LIMIT_EXCEEDED. */
WEIR_API weir_status weir_event_create(uint64_t flags, weir_event *out_event);

/* Captures the work queued on `stream` so far. Earlier waits keep what they captured (E1). Recording a timing event
 * counts as an operation of the stream (S8). */
WEIR_API weir_status weir_event_record(weir_event event, weir_stream stream);

/* Makes the event pending until weir_event_signal. Destroying, recording or holding it again before that gives its
 * waiters CANCELLED (E4). */
WEIR_API weir_status weir_event_hold(weir_event event);

/* Ends a hold, and gives its waiters `status`; pass weir_fail(...) to give them a message too. NOT_READY counts as
 * FAILED. Fails with INVALID_ARGUMENT if the event is not held, or CANCELLED if release-all has ended the hold. */
WEIR_API weir_status weir_event_signal(weir_event event, weir_status status);

/* A sync with timeout 0, except that the message of NOT_READY does not say what is pending. */
WEIR_API weir_status weir_event_query(weir_event event);

/* Blocks until what the event holds now is done. Returns OK, the failure of that work, or NOT_READY. */
WEIR_API weir_status weir_event_sync(weir_event event, uint64_t timeout_ns);

/* Runs `callback` once, when what the event holds now is done (C3), in no order with other callbacks. */
WEIR_API weir_status weir_event_notify(weir_event event, weir_callback callback, void *arg);

/* The time from `start` to `end`, which is negative if `end` came first. Does not block. Fails with INVALID_ARGUMENT
 * unless both are timing events recorded on one device, with NOT_READY while one is pending, or with its failure. */
WEIR_API weir_status weir_event_elapsed(weir_event start, weir_event end, int64_t *out_ns);

/* Returns at once, and changes no earlier wait, except on an unsignalled hold. */
WEIR_API weir_status weir_event_destroy(weir_event event);

WEIR_END_DECLS

#endif
