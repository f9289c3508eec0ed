/* Surveying all queued work, to see whether any can still move. */
#include "submit/standstill.h"

#include "native/native.h"
#include "sched/stage.h"
#include "sched/wait.h"

enum { LEAST_ROUNDS = 8 };

void standstill_end(standstill *self) {
  stream_view_free(&self->streams);
  self->streams = (stream_view){0};
  self->marked = false;
}

static uint64_t queued_on(stream *each) {
  callback_queue *callbacks = load_acquire(&each->callbacks);
  return stream_end(each).count + (callbacks ? queue_end(&callbacks->queue).count : 0);
}

static weir_status mark(standstill *self) {
  standstill_end(self);
  TRY(stream_view_take(NULL, false, &self->streams));
  for (size_t i = 0; i < self->streams.count; i++)
    self->streams.entries[i].tail = queued_on(self->streams.entries[i].stream);
  self->first_unsettled = 0;
  self->callbacks = deferred_started(DEFERRED_CALLBACK);
  self->frees = deferred_started(DEFERRED_FREE);
  stages_mark();
  self->marked = true;
  return WEIR_OK;
}

/* Sums that change with each step, so that a second survey can tell that nothing has happened in between. */
typedef struct steps {
  uint64_t marked, any;
} steps;

static bool is_asleep(const job *each, void *taken) {
  uint64_t wait = each ? wait_of_job(each, NULL) : 0;
  ((steps *)taken)->marked += wait;
  return wait != 0;
}

/* With the stream's lock. A queue that has just run its last command is still telling its waiters. */
static bool queue_is_still(queue *each, steps *taken) {
  if (load_acquire(&each->progress->reached) == TIMELINE_END || !each->scheduled) return true;
  return waiter_is_waiting(&each->stall) || (each->job.may_wait && is_asleep(&each->job, taken));
}

static bool native_is_still(native_queue *native) {
  timeline *line = &native->stream->timeline;
  return !native_in_flight(line) && !atomic_load(&native->polling.taken);
}

static bool stream_is_still(const listed_stream *entry, steps *taken) {
  stream *each = entry->stream;
  if (each->native && native_in_flight(&each->timeline)) stream_refresh(each);
  uint64_t queued = queued_on(each);
  uint64_t done = queued - MIN(queued, stream_pending_work(each) + stream_pending_callbacks(each));
  taken->marked += MIN(done, entry->tail);
  taken->any += each->number + queued + done;
  if (queued > entry->tail && done >= entry->tail) return true;
  if (!lock_try(&each->slot.lock)) return false;
  callback_queue *callbacks = load_relaxed(&each->callbacks);
  bool ended = load_acquire(&each->timeline.reached) == TIMELINE_END;
  bool still =
      (ended || queue_is_still(&each->work, taken)) && (!callbacks || queue_is_still(&callbacks->queue, taken));
  lock_drop(&each->slot.lock);
  return still && (ended || !each->native || native_is_still(each->native));
}

/* It begins where it last stopped, so that waiting for one stream of many costs little. */
static bool survey(standstill *self, steps *out_taken) {
  *out_taken = (steps){.any = self->callbacks.count + self->frees.count};
  for (; self->first_unsettled < self->streams.count; self->first_unsettled++) {
    if (!stream_is_still(&self->streams.entries[self->first_unsettled], out_taken)) return false;
  }
  self->first_unsettled = 0;
  return point_passed(self->frees) && deferred_each(DEFERRED_CALLBACK, self->callbacks, is_asleep, out_taken) &&
         stages_each(is_asleep, out_taken, &out_taken->any);
}

/* Streams that wake each other can each be waiting when a survey reaches them, so two surveys must agree. */
static bool marked_work_is_still(standstill *self) {
  steps first;
  steps second;
  return (!self->first_unsettled || survey(self, &first)) && survey(self, &first) && survey(self, &second) &&
         first.marked == second.marked;
}

weir_status standstill_check(standstill *self, bool *out_reached, bool *out_crowded) {
  steps taken[2];
  *out_reached = *out_crowded = false;
  if (self->marked && !marked_work_is_still(self)) return WEIR_OK;
  if (!self->rounds++) self->first_round_at = clock_now();
  *out_crowded = self->rounds > LEAST_ROUNDS && clock_now() - self->first_round_at >= self->grace;
  for (size_t i = 0; i < 2 && !*out_crowded; i++) {
    TRY(mark(self));
    if (!survey(self, &taken[i])) return WEIR_OK;
  }
  *out_reached = *out_crowded || (taken[0].marked == taken[1].marked && taken[0].any == taken[1].any);
  if (*out_reached) standstill_end(self);
  if (*out_reached) self->rounds = 0;
  return WEIR_OK;
}

static spinlock judge = {.rank = RANK_LONG};

bool standstill_try_lock(void) { return lock_try(&judge); }
void standstill_unlock(void) { lock_drop(&judge); }
void standstill_after_fork(void) { lock_reset(&judge); }
