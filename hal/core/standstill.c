#include "core/standstill.h"

#include "core/native.h"
#include "core/stage.h"
#include "sched/wait.h"

enum { LEAST_ROUNDS = 8 };

void standstill_begin(standstill *self, uint64_t grace) { *self = (standstill){.grace = grace}; }

void standstill_end(standstill *self) {
  roster_view_free(&self->streams);
  self->streams = (roster_view){0};
  self->marked = false;
}

static uint64_t queued_on(stream *each) {
  callback_queue *callbacks = load_acquire(&each->callbacks);
  return stream_end(each).count + (callbacks ? queue_end(&callbacks->queue).count : 0);
}

static weir_status mark(standstill *self) {
  standstill_end(self);
  TRY(roster_view_take(NULL, false, &self->streams));
  for (size_t i = 0; i < self->streams.count; i++)
    self->streams.entries[i].tail = queued_on(self->streams.entries[i].stream);
  self->first_unsettled = 0;
  self->callbacks = errands_started(ERRAND_CALLBACK);
  self->frees = errands_started(ERRAND_FREE);
  stages_mark();
  self->marked = true;
  return WEIR_OK;
}

/* Each of these adds to `steps`, so that a second survey can tell that nothing has happened in between. */

static bool is_asleep(const job *each, void *steps) {
  uint64_t wait = each ? wait_of_job(each, NULL) : 0;
  *(uint64_t *)steps += wait;
  return wait != 0;
}

/* With the stream's lock. A queue that has just run its last command is still telling its waiters. */
static bool queue_is_still(queue *each, uint64_t *steps) {
  if (load_acquire(&each->progress->reached) == TIMELINE_END || !each->scheduled) return true;
  return waiter_is_waiting(&each->stall) || (each->job.may_wait && is_asleep(&each->job, steps));
}

static bool native_is_still(native_queue *native) {
  timeline *line = &native->stream->timeline;
  return !native_in_flight(line) && !atomic_load(&native->polling.taken);
}

static bool stream_is_still(const roster_entry *entry, uint64_t *steps) {
  stream *each = entry->stream;
  if (each->native && native_in_flight(&each->timeline)) native_refresh(each->native);
  uint64_t queued = queued_on(each);
  uint64_t done = queued - MIN(queued, stream_pending_work(each) + stream_pending_callbacks(each));
  *steps += each->number + queued + done;
  if (queued > entry->tail && done >= entry->tail) return true;
  if (!lock_try(&each->slot.lock)) return false;
  callback_queue *callbacks = load_relaxed(&each->callbacks);
  bool ended = load_acquire(&each->timeline.reached) == TIMELINE_END;
  bool still =
      (ended || queue_is_still(&each->work, steps)) && (!callbacks || queue_is_still(&callbacks->queue, steps));
  lock_drop(&each->slot.lock);
  return still && (ended || !each->native || native_is_still(each->native));
}

static bool is_still(standstill *self, uint64_t *out_steps) {
  *out_steps = self->callbacks.count + self->frees.count;
  for (; self->first_unsettled < self->streams.count; self->first_unsettled++) {
    if (!stream_is_still(&self->streams.entries[self->first_unsettled], out_steps)) return false;
  }
  self->first_unsettled = 0;
  return point_passed(self->frees) && errands_each(ERRAND_CALLBACK, self->callbacks, is_asleep, out_steps) &&
         stages_each(is_asleep, out_steps, out_steps);
}

weir_status standstill_check(standstill *self, bool *out_reached, bool *out_crowded) {
  uint64_t steps[2];
  *out_reached = *out_crowded = false;
  if (self->marked && !is_still(self, &steps[0])) return WEIR_OK;
  if (!self->rounds++) self->first_round_at = clock_now();
  *out_crowded = self->rounds > LEAST_ROUNDS && clock_now() - self->first_round_at >= self->grace;
  for (size_t survey = 0; survey < 2 && !*out_crowded; survey++) {
    TRY(mark(self));
    if (!is_still(self, &steps[survey])) return WEIR_OK;
  }
  *out_reached = *out_crowded || steps[0] == steps[1];
  if (*out_reached) standstill_end(self);
  if (*out_reached) self->rounds = 0;
  return WEIR_OK;
}
