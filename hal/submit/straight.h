/* The usual case of a native queue: nothing is held back or has failed, so work goes to the driver with no command
 * written. Anything out of the ordinary is left to native_commit. Both need the stream's lock. */
#ifndef SUBMIT_STRAIGHT_H
#define SUBMIT_STRAIGHT_H

#include "native/native.h"

/* After true, the caller must call the driver and then stream_went_straight. An exposed stream never has room here. */
HOT_INLINE bool stream_goes_straight(stream *self, const char *operation) {
  native_queue *native = self->native;
  if (!native || self->work.scheduled || self->room <= 1 || self->synchronous || native->marker_owed) return false;
  bool troubled = load_relaxed(&self->work.cancellation) || load_relaxed(&native->device->lost) ||
                  timeline_has_failed(&self->timeline) || timeline_has_failed(&native->submitted);
  return LIKELY(!troubled && !life_is_exiting() && !observing()) && native_begin_work(native, operation) == WEIR_OK;
}

/* Counts the work, with the driver's answer, and drops the lock. */
HOT_INLINE weir_status stream_went_straight(stream *self, const char *operation, weir_status status) {
  if (UNLIKELY(status != WEIR_OK)) queue_fail_operation(&self->work, operation, status);
  self->room--;
  native_count_submitted(self->native, &self->work);
  return stream_unlock(self, WEIR_OK);
}

#endif
