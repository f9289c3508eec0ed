/* Choosing the next hold to cancel. */
#include "api/unblock.h"

#include "sched/wait.h"
#include "timeline/hold.h"

/* Effort counts the streams that surveys have looked at. A few streams get a thousand single cancellations, and many
 * thousands get a few. */
enum { MOST_EFFORT = 65536, LEAST_EFFORT_OF_ONE = 64 };

#define WHY "the registry released what was waiting for it"

typedef struct choice {
  bool all, internal;
  bool any_cancelled;
  timeline *hold; /* retained */
} choice;

/* Takes over `ahead`, and returns false to stop the search. Its caller may hold locks, so it cancels nothing. */
static bool consider(choice *self, timeline *ahead) {
  bool suits = ahead && hold_is_internal(ahead) == self->internal;
  if (suits) self->hold = ahead;
  if (!suits) timeline_release(ahead);
  return !suits;
}

static bool consider_job(const job *asleep, void *self) { return !asleep || consider(self, hold_ahead_of_job(asleep)); }

/* True if it is worth going on. */
static bool cancel_chosen(choice *self) {
  if (self->hold) hold_cancel(self->hold, WHY, true);
  self->any_cancelled |= self->hold != NULL;
  timeline_release(self->hold);
  self->hold = NULL;
  return self->all || !self->any_cancelled;
}

/* Returns whether a stream's callback is asleep behind a hold of the other sort. */
static bool free_callbacks(choice *self, const listed_stream *streams, size_t count) {
  bool others = false;
  for (size_t i = 0; i < count && cancel_chosen(self); i++) {
    if (!stream_pending_callbacks(streams[i].stream)) continue;
    timeline *ahead = hold_ahead_of_job(&streams[i].stream->callback_storage.queue.job);
    others |= consider(self, ahead) && ahead;
  }
  cancel_chosen(self);
  return others;
}

static void free_streams(choice *self, const listed_stream *streams, size_t count, bool with_callbacks) {
  for (size_t i = 0; i < count && cancel_chosen(self); i++) {
    stream *each = streams[i].stream;
    if ((stream_pending_callbacks(each) != 0) != with_callbacks) continue;
    consider(self, hold_ahead_of(&each->timeline));
    if (self->all) queue_cancel_holds(&each->work);
  }
  cancel_chosen(self);
}

static void free_deferred(choice *self) {
  point callbacks = deferred_started(DEFERRED_CALLBACK);
  point stages = deferred_started(DEFERRED_STAGE);
  while (cancel_chosen(self) && !(deferred_each(DEFERRED_CALLBACK, callbacks, consider_job, self) &&
                                  deferred_each(DEFERRED_STAGE, stages, consider_job, self)))
    continue;
}

bool unblock(unblocker *self, const listed_stream *streams, size_t count, bool all_at_once) {
  choice next = {.all = all_at_once || self->effort >= MOST_EFFORT};
  if (self->for_shutdown) free_deferred(&next);
  bool waits_for_library = free_callbacks(&next, streams, count);
  if (count && !next.any_cancelled && wait_for_hold_times_out_before(self->patient_until)) return false;
  free_streams(&next, streams, count, true);
  free_streams(&next, streams, count, false);

  /* A callback that waits for an executor or a permit is unblocked by unblocking those. Its own hold comes last. */
  if (waits_for_library && !next.any_cancelled) free_deferred(&next);
  next = (choice){.internal = true, .any_cancelled = next.any_cancelled};
  free_callbacks(&next, streams, count);
  if (self->for_shutdown) free_deferred(&next);
  self->effort += next.any_cancelled ? MAX(count, LEAST_EFFORT_OF_ONE) : 0;
  return next.any_cancelled;
}
