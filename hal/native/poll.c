/* Seeing a native queue's work complete. Any thread that wants to know asks the driver itself, oldest marker first; the
 * device's watcher asks for those that are asleep or parked. */
#include "native/native.h"

/* Markers that nobody asks about are collected once they and their waits are this many. */
enum { CROWD = 64 };

/* How long a poll waits for another thread to leave the driver, before it leaves the asking to the watcher. */
#define PATIENCE MILLISECOND

/* If the driver refused an operation up to `count`, fails the stream's own timeline from there. */
static void fail_if_refused(native_queue *self, uint64_t count) {
  failure *refusal = point_failure((point){&self->submitted, count});
  if (UNLIKELY(refusal)) timeline_fail(&self->stream->timeline, load_relaxed(&self->submitted.failed_at), refusal);
}

static void fail_from(native_queue *self, uint64_t count, failure *cause) {
  fail_if_refused(self, count - 1);
  timeline_fail(&self->stream->timeline, count, cause);
}

/* If the wait was known to fail when it was submitted, that failure stands, so that the stream has only one. */
static void inherit_from(native_queue *self, uint64_t count, failure *cause) {
  fail_if_refused(self, cause->cancellation ? count : count - 1);
  stream_inherit(self->stream, &self->stream->timeline, count, cause);
}

/* False while the marker is pending, or with `*out_source` a wait before it. The driver has passed that wait, but only
 * the source's own timeline knows how its work ended. */
static bool settle(native_queue *self, marker *oldest, point *out_source) {
  if (!oldest->complete && oldest->recorded && oldest->first_count > self->vouched_up_to) {
    weir_status status = life_is_exiting() ? WEIR_NOT_READY : driver_query_marker(self->device, marker_handle(oldest));
    if (status == WEIR_NOT_READY) return false;
    if (UNLIKELY(status != WEIR_OK)) marker_fail(oldest, status);
  }
  oldest->complete = true;
  for (; oldest->waits_settled < oldest->wait_count; oldest->waits_settled++) {
    const marker_wait *wait = &oldest->waits[oldest->waits_settled];
    if (!point_passed(wait->source)) {
      *out_source = wait->source;
      return false;
    }
    failure *cause = wait->inherit ? point_failure(wait->source) : NULL;
    bool failed_itself = oldest->failure && oldest->failure->status != WEIR_CANCELLED;
    if (cause && (!failed_itself || wait->count == oldest->first_count)) inherit_from(self, wait->count, cause);
    marker_release(wait->marker);
  }
  if (UNLIKELY(oldest->failure)) fail_from(self, oldest->first_count, oldest->failure);
  return true;
}

/* With the markers' lock. Where failures are sticky, one good marker vouches for all before it. */
static void ask_the_newest(native_queue *self) {
  marker *newest = marker_covering(&self->markers, MIN(self->polled_up_to, self->covered));
  if (!newest || !newest->recorded || newest->first_count <= self->vouched_up_to || life_is_exiting()) return;
  lock_drop(&self->slot.lock);
  weir_status status = driver_query_marker(self->device, marker_handle(newest));
  if (status == WEIR_OK) self->vouched_up_to = newest->first_count;
  if (status != WEIR_OK && status != WEIR_NOT_READY) marker_fail(newest, status);
  lock_take(&self->slot.lock);
}

static bool needs_no_settling(const native_queue *self, const marker *oldest) {
  return oldest->first_count <= self->vouched_up_to && !oldest->wait_count && !oldest->failure;
}

/* Called and returns with the markers' lock. */
static void retire_oldest(native_queue *self) {
  self->placed_weight -= 1 + marker_oldest(&self->markers)->wait_count;
  marker_retire_oldest(&self->markers);
}

/* Called with `polling`. Keeps it, and returns the point, if another stream must be polled first. Otherwise drops it
 * under the markers' lock, so that whoever marks more either gets it or is seen. */
static point poll_markers(native_queue *self) {
  timeline *completion = &self->stream->timeline;
  point source = {0};
  lock_take(&self->slot.lock);
  if (self->markers.placed_count > 2 && (self->device->driver->flags & WEIR_PLUGIN_STICKY_FAILURES))
    ask_the_newest(self);
  for (bool moving = true; moving;) {
    marker *oldest = NULL;
    while ((oldest = marker_oldest(&self->markers)) && needs_no_settling(self, oldest)) retire_oldest(self);
    uint64_t complete = oldest ? oldest->first_count - 1 : self->covered;
    uint64_t reached = load_relaxed(&completion->reached);
    if (complete <= reached && (!oldest || reached >= self->polled_up_to)) break;
    lock_drop(&self->slot.lock);
    if (complete > reached) {
      fail_if_refused(self, complete);
      if (observing()) observe_finished((observed_point){completion->observer, complete});
      timeline_advance(completion, complete, NULL);
    } else if (!(moving = settle(self, oldest, &source)) && source.timeline) {
      return source;
    }
    lock_take(&self->slot.lock);
    if (moving && complete <= reached) retire_oldest(self);
  }
  self->crowded_at = 2 * self->placed_weight;
  lock_drop(&self->polling);
  lock_drop(&self->slot.lock);
  return source;
}

/* Ends the poll here, and has the watcher ask about the source. */
static void leave_to_watcher(native_queue *self, point source) {
  native_await(source.timeline, source.count);
  self->polled_up_to = 0;
}

/* Called with `polling`. A chain of streams that wait for each other can be any length, so this does not recurse. */
static void poll_chain(native_queue *self, uint64_t count) {
  self->polled_for = NULL;
  self->polled_up_to = count;
  while (self) {
    native_queue *asker = self->polled_for;
    point asked = {&self->stream->timeline, self->asked_count};
    point source = poll_markers(self);
    native_queue *next = source.timeline ? native_of_timeline(source.timeline) : NULL;
    if (!next) {
      if (asker && !point_passed(asked)) leave_to_watcher(asker, asked);
      self = asker;
    } else if (lock_try(&next->polling)) {
      next->polled_for = self;
      next->polled_up_to = next->asked_count = source.count;
      self = next;
    } else {
      leave_to_watcher(self, source);
    }
  }
}

static void poll_within(native_queue *self, uint64_t count, uint64_t patience) {
  turn *plugin = self->turn;
  if (!lock_try(&self->polling) && (!patience || !lock_contended(&self->polling, clock_after(patience)))) {
    if (patience) native_watch(self, count);
    return;
  }
  /* Without the turn it asks the driver nothing, but still passes the counts that need no marker. */
  bool may_ask = turn_take(plugin, patience);
  poll_chain(self, may_ask ? count : 0);
  if (may_ask) turn_drop(plugin);
  if (!may_ask) native_watch(self, MIN(count, stream_end(self->stream).count));
}

void native_poll_unless_busy(native_queue *self, uint64_t count) { poll_within(self, count, 0); }
void native_poll(timeline *line, uint64_t count) { poll_within(native_of_timeline(line), count, PATIENCE); }

marker *native_share_marker(native_queue *self, uint64_t count) {
  lock_take(&self->slot.lock);
  marker *found = marker_covering(&self->markers, count);
  found = found && found->recorded ? marker_retain(found) : NULL;
  lock_drop(&self->slot.lock);
  return found;
}

/* With the lock. */
static bool is_wanted(native_queue *self) {
  return self->markers.placed_count && load_acquire(&self->stream->timeline.reached) < self->wanted;
}

/* With the lock. While there is a marker the stream has not ended, so its device and the watcher are there. */
static void enlist_if_wanted(native_queue *self) {
  if (self->enlisted || !is_wanted(self)) return;
  self->enlisted = true;
  timeline_retain(&self->stream->timeline);
  watcher_add(&self->device->watcher, &self->watched);
}

void native_watch(native_queue *self, uint64_t count) {
  lock_take(&self->slot.lock);
  self->wanted = MAX(self->wanted, count);
  enlist_if_wanted(self);
  lock_drop(&self->slot.lock);
}

void native_await(timeline *line, uint64_t count) {
  native_cover(native_of_timeline(line), count);
  native_watch(native_of_timeline(line), count);
}

sighting native_look(watched *item) {
  native_queue *self = CONTAINER_OF(item, native_queue, watched);
  stream *owner = self->stream;
  uint64_t before = load_relaxed(&owner->timeline.reached);
  lock_take(&self->watching);
  lock_take(&self->slot.lock);
  uint64_t wanted = is_wanted(self) ? self->wanted : 0;
  lock_drop(&self->slot.lock);
  /* The turn comes first, or a native task that has it could not poll. */
  if (wanted && turn_take(self->turn, NEVER)) {
    if (!life_is_exiting()) native_poll_unless_busy(self, wanted);
    turn_drop(self->turn);
  }
  lock_drop(&self->watching);

  lock_take(&self->slot.lock);
  bool stays = self->enlisted = is_wanted(self);
  lock_drop(&self->slot.lock);
  if (stays) return load_relaxed(&owner->timeline.reached) == before ? SAW_NOTHING : SAW_PROGRESS;
  stream_release(owner);
  return SAW_THE_END;
}

bool native_note_marker(native_queue *self, marker *placed, uint64_t count) {
  lock_take(&self->slot.lock);
  if (placed) {
    marker_place(placed);
    self->placed_weight += 1 + placed->wait_count;
  }
  self->covered = count;
  enlist_if_wanted(self);
  bool due = !self->markers.placed_count || self->placed_weight >= MAX(self->crowded_at, CROWD);
  lock_drop(&self->slot.lock);
  return due;
}

bool native_in_flight(timeline *line) {
  return load_acquire(&line->reached) < load_acquire(&native_of_timeline(line)->submitted.reached);
}
