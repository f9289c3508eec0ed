/* A hold: a timeline of one step, which the host takes (E4). */
#ifndef TIMELINE_HOLD_H
#define TIMELINE_HOLD_H

#include "timeline/timeline.h"

/* A new hold for the event `event_id`, with one reference. An `internal` one is the library's, not the program's. */
weir_status hold_create(uint64_t event_id, bool internal, point *out_point);

bool hold_is_internal(timeline *line);

extern const timeline_type hold_type;

static inline bool timeline_is_hold(const timeline *line) { return line && line->type == &hold_type; }

/* Ends the hold, with `cause` if not NULL. INVALID_ARGUMENT if it had been signalled, CANCELLED if cancelled. */
weir_status hold_signal(timeline *line, failure *cause);

/* Ends the hold with CANCELLED, unless it has been ended. `why` completes "the hold was cancelled because". */
void hold_cancel(timeline *line, const char *why, bool seen);

/* The hold that must be signalled before the timeline can advance, retained; or NULL. */
timeline *hold_ahead_of(timeline *line);

/* Whether the timeline cannot advance until someone signals a hold. */
bool timeline_is_behind_hold(timeline *line);

void holds_after_fork(void);

#endif
