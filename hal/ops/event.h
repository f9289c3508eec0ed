/* An event: a name for a point. Its lock comes after that of a stream. */
#ifndef OPS_EVENT_H
#define OPS_EVENT_H

#include "base/slots.h"
#include "timeline/hold.h"

/* The time at which a stream reached the record of a timing event (E6). */
typedef struct timestamp {
  refcount refs;
  uint64_t device_id;
  /* One of these is set once its point has passed. */
  uint64_t time;
  struct marker *marker;
} timestamp;

void timestamp_release(timestamp *self);

typedef struct event {
  slot slot;
  _Atomic uint64_t flags; /* read before the lock is taken */
  point at;               /* retained */
  timestamp *timestamp;   /* of a timing event that has been recorded */
  timeline *earlier;      /* retained, so that records on two streams in turn count no references */
} event;

extern slot_table event_table;

HOT_INLINE weir_status event_lock(weir_event handle, event **out) { return SLOT_LOCK(&event_table, handle, out); }

typedef struct event_contents {
  point at;
  timestamp *timestamp;
} event_contents;

/* Called with the event's lock, which it drops. */
HOT_INLINE event_contents event_replace(event *self, event_contents fresh) {
  event_contents old = {self->at, self->timestamp};
  self->at = fresh.at;
  self->timestamp = fresh.timestamp;
  lock_drop(&self->slot.lock);
  return old;
}

/* With no lock. If it was a hold, that is cancelled because of `why`. */
HOT_INLINE void event_discard(event_contents old, const char *why, bool knowingly) {
  if (UNLIKELY(timeline_is_hold(old.at.timeline))) hold_cancel(old.at.timeline, why, knowingly);
  timeline_release(old.at.timeline);
  if (UNLIKELY(old.timestamp)) timestamp_release(old.timestamp);
}

/* What the event holds now, retained. */
weir_status event_capture(weir_event handle, point *out_point);

void events_destroy_all(void);

/* weir_event_hold for a wait of the library's own, which release-all and shutdown cancel only as a last resort. */
weir_status event_hold_internally(weir_event handle);

/* Whether this thread has signalled one of the program's holds since it last asked. */
bool event_take_signalled_here(void);

#endif
