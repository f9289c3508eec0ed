/* An event: a name for a point. Its lock comes after that of a stream. */
#ifndef STREAM_EVENT_H
#define STREAM_EVENT_H

#include "base/slots.h"
#include "timeline/timeline.h"

typedef struct event {
  slot slot;
  _Atomic uint64_t flags;      /* read before the lock is taken */
  point at;                    /* retained */
  struct timestamp *timestamp; /* of a timing event that has been recorded */
  timeline *earlier;           /* retained, so that records on two streams in turn count no references */
} event;

extern slot_table event_table;

HOT_INLINE weir_status event_lock(weir_event handle, event **out_event) {
  *out_event = (event *)(void *)slot_lock(&event_table, handle.id);
  return LIKELY(*out_event) ? WEIR_OK : slot_error(&event_table, handle.id);
}

/* What the event holds now, retained. */
weir_status event_capture(weir_event handle, point *out_point);

void events_destroy_all(void);

/* weir_event_hold for a wait of the library's own, which release-all and shutdown cancel only as a last resort. */
weir_status event_hold_internally(weir_event handle);

/* Whether this thread has signalled one of the program's holds since it last asked. */
bool event_take_signalled_here(void);

#endif
