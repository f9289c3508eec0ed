/* Deciding that a case has hung. Times are seconds from its start. */
#ifndef RUNNER_PATIENCE_H
#define RUNNER_PATIENCE_H

#include <stdbool.h>

typedef struct patience {
  double timeout; /* the longest time without progress */
  double progress_at;
  bool extended;
  double extension; /* for the work that was queued when the timeout ran out */
} patience;

typedef enum bound { WITHIN_BOUNDS, NO_PROGRESS, NO_END } bound;

/* Ends a case that makes progress for ever. */
static inline double patience_overall(double timeout) {
  enum { TIMEOUTS = 20, LEAST_SECONDS = 300 };
  return timeout * TIMEOUTS > LEAST_SECONDS ? timeout * TIMEOUTS : LEAST_SECONDS;
}

/* A queue shows nothing between two markers, and one more marker would hide defects. So the work that is queued gets
 * the time that it should take, and a margin. It gets that once, or a case could buy time by adding to a stuck queue.
 */
static inline bound patience_check(patience *self, double now, bool progressed, double seconds_queued) {
  enum { MARGIN = 4 };
  if (progressed) *self = (patience){.timeout = self->timeout, .progress_at = now};
  if (now >= patience_overall(self->timeout)) return NO_END;
  if (now < self->progress_at + self->timeout) return WITHIN_BOUNDS;
  if (!self->extended) self->extension = MARGIN * seconds_queued;
  self->extended = true;
  return now < self->progress_at + self->timeout + self->extension ? WITHIN_BOUNDS : NO_PROGRESS;
}

#endif
