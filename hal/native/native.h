/* A stream on a queue of the driver.
 *
 * One thread at a time is the queue's submitter, and only it hands work or markers to the driver. It holds no lock
 * meanwhile, so nobody waits behind it: other threads add to the stream's own queue, the backlog, and leave. A thread
 * becomes the submitter by scheduling that queue. A caller stays so for its own operation only, and leaves anything
 * more to a worker. While there is no submitter, whoever holds the stream's lock may touch the submitter's fields.
 *
 * An operation reaches the driver through the `issue` of its type. Without a `runner`, that may return NOT_READY to be
 * called again on a worker. With one, NOT_READY means that the queue is parked. A type with no `issue` runs on the
 * host.
 *
 * A count is submitted, then marked, and then complete, which is what the stream's own timeline says. */
#ifndef NATIVE_NATIVE_H
#define NATIVE_NATIVE_H

#include "device/driver.h"
#include "device/queue_supply.h"
#include "native/marker.h"
#include "stream/stream.h"

/* A stream's use of one of its device's queues (S13). It gives the queue up when that is recalled, and claims one again
 * for its next work. A stream with no queue has no open marker, so only opening one needs to look. */
typedef struct lease {
  atomic_bool unsure;  /* it has no queue, or that was recalled */
  atomic_bool spoiled; /* the stream failed on the queue that it will give up next, and has been recovered since */

  /* Under the stream's lock. */
  hardware_queue *held; /* NULL too for a wrapped queue */
  queue_keeper keeper;
  bool recalled;
  bool is_over;     /* the stream will add no more work */
  bool resting;     /* the submitter is parked or runs on the host, so anyone may give the queue up */
  bool leaving;     /* the last queue has yet to finish the stream's work */
  bool waits_to_go; /* the submitter goes on once it has */
  bool lost_waits;  /* an operation's first waits went with that queue */

  /* The submitter's. */
  uint64_t until; /* a recall takes effect after this count */
  bool claiming;
  queue_claim claim;

  /* While it is leaving. */
  hardware_queue *left;
  marker *unplaced;
  waiter finished;
  deferred_work handing_on;
} lease;

/* Work that a plugin with queue_flush has collected. All but the flags are under the native queue's lock. */
typedef struct burst {
  atomic_bool unflushed;
  atomic_bool due; /* tells a worker that is busy with a long backlog */
  bool enlisted, began_lately;
  uint64_t seen_count, flushed_at, active_at;
  watched watched;
} burst;

typedef struct native_queue {
  slot slot; /* its lock guards the markers */
  stream *stream;
  device *device;
  turn *turn;     /* the device's */
  void *handle;   /* the plugin's; these two are good while a marker is open */
  void *exported; /* the driver's */
  bool wrapped;

  /* Under the stream's lock. */
  bool marker_owed; /* after the last count; if so, there is a submitter by the time that the lock is dropped */
  _Atomic uint64_t marker_promised;

  /* The submitter's. */
  marker *open; /* the marker that will follow the work since the last one, or NULL if there has been none */
  struct staging_ring *staging;

  /* Under this lock. */
  uint64_t covered, wanted;
  uint32_t placed_weight, crowded_at; /* the weight counts the placed markers and their waits */
  bool enlisted;
  marker_store markers;

  /* Its holder advances the stream's timeline, perhaps for a stream that waits for `asked_count`. */
  spinlock polling;
  struct native_queue *polled_for;
  uint64_t asked_count, polled_up_to, vouched_up_to;

  spinlock watching; /* keeps the queue, and so its device, from ending while the watcher waits for the turn */
  watched watched;
  waiter last_wait;
  deferred_work ending;

  lease lease;
  burst burst;

  timeline submitted, marked;
  _Alignas(CACHE_LINE) char own_block[OWN_BLOCK];
} native_queue;

extern slot_table native_table;

static inline native_queue *native_of_timeline(timeline *line) {
  return line->polled ? stream_of_timeline(line)->native : NULL;
}

static inline block *native_own_block(native_queue *self) { return (block *)(void *)self->own_block; }

/* ---- native.c: its life ---- */

/* Gets a queue, or with `wrapped` takes that one, and has the stream's work go through it. */
weir_status native_open(stream *owner, void *const *wrapped);

/* For the submitter, who has set the stream's `let_go`: places the last marker, and hands a wrapped queue back. */
void native_let_go(native_queue *self);

void native_recycle(native_queue *self);

/* Part of the type of its stream's timeline. */
void native_describe_work(timeline *line, text *out);

/* From now on the program may submit to the queue too. Called with the stream's lock, which it may drop meanwhile. */
weir_status native_expose(native_queue *self);

/* Foreign work is what the program submits itself, to an exposed queue or in a native task. Unlike Weir's, it may be
 * waiting for anything, and a driver may hold up its other queues and its frees behind it. */
void native_expect_foreign_work(void);
bool native_any_foreign_work(void);

/* ---- issue.c: the submitter ---- */

void native_run_backlog(job *scheduled, worker *runner);

/* Called with the stream's lock, which it drops, and with what queue_schedule gave. True if this thread is now the
 * submitter, and must call native_leave. If the plugin is busy with another thread, a worker takes over. */
bool native_enter(native_queue *self, job *scheduled);
void native_leave(native_queue *self);

/* ---- mark.c: placing markers ---- */

/* Whether the stream has no queue, or must give it up before any more work. */
static inline bool native_turn_is_over(native_queue *self) {
  return UNLIKELY(load_acquire(&self->lease.unsure)) && load_relaxed(&self->submitted.reached) >= self->lease.until;
}

/* The first gets a queue if need be. The second is for a stream that has one. */
weir_status native_open_marker(native_queue *self, const char *operation);
weir_status native_take_marker(native_queue *self, const char *operation);

/* Comes before an operation gives the driver any work. It may return NOT_READY, for the `issue` to pass on. */
HOT_INLINE weir_status native_begin_work(native_queue *self, const char *operation) {
  return LIKELY(self->open) ? WEIR_OK : native_open_marker(self, operation);
}

/* The same for an operation that is a whole burst. It gets a marker of its own, so the watcher need not look for its
 * end, which on a device that is the CPU would take time from the work. */
weir_status native_begin_whole_burst(native_queue *self, const char *operation);

/* The submitter marks all that is submitted. */
void native_mark(native_queue *self);

/* The submitter calls this with the stream's lock, which it drops. It places any marker that is owed, and stops being
 * the submitter. False if it still is, because an operation has come in. */
bool native_rest(native_queue *self);

/* With the stream's lock: asks for a marker after the last count. stream_unlock_and_mark or the submitter places it. */
void native_want_marker(native_queue *self);

/* With no lock: has `count` marked, if only by a later marker. */
void native_cover(native_queue *self, uint64_t count);

/* Whether the point has passed. A native queue learns that only from a marker, so it is given one if it has none. */
bool native_ask_about(point at);

/* With the stream's lock: gives the program's own submissions a count. */
void native_count_foreign_work(native_queue *self);

/* ---- lease.c: having a queue ---- */

/* lease_resume must follow the first, once the stream is ready for use. The queue is idle at the second. */
weir_status lease_begin(native_queue *self, stream *owner);
void lease_end(native_queue *self);

/* With the stream's lock, once it can get no more work. Its queue then counts as one that is on its way back. */
void lease_wind_up(native_queue *self);

/* For weir_stream_native: gets a queue, for good. Called with the stream's lock, which it may drop meanwhile. */
weir_status lease_keep(native_queue *self);

/* Part of the type of its stream's timeline: a cancelled stream leaves the line. */
void lease_withdraw(timeline *line);

/* With the stream's lock and no submitter, before a failure is cleared: the stream will get a fresh queue, unless it
 * must keep its own. A marker must be asked for next. */
void lease_recover(native_queue *self);

/* The rest are for the submitter. OK if it has a queue for more work. NOT_READY is as from an `issue`. */
weir_status lease_secure(native_queue *self);

/* It has marked its work, and will not add any before lease_resume. */
void lease_rest(native_queue *self);

/* False if the operation that was held must start again. A worker also calls this before each step. */
bool lease_resume(native_queue *self);

/* With the stream's lock, and its work marked. If the first gives up a queue, the second must follow without it. */
bool lease_give_up_if_recalled(native_queue *self);
void lease_hand_on(native_queue *self);

/* ---- burst.c: flushing ---- */

/* The submitter has opened a marker; and has placed it, or has nothing in it that needs a flush. */
void native_burst_begins(native_queue *self);

static inline void native_burst_ends(native_queue *self) {
  store_relaxed(&self->burst.unflushed, false);
  store_relaxed(&self->burst.due, false);
}

sighting native_look_at_burst(watched *item);

/* ---- poll.c: seeing completion ---- */

void native_poll(timeline *line, uint64_t count);
void native_await(timeline *line, uint64_t count);

/* Has the watcher ask about a count that is marked, or will be. */
void native_watch(native_queue *self, uint64_t count);

/* The marker that follows the work up to a marked count, shared; NULL if that work is complete or was never marked. */
marker *native_share_marker(native_queue *self, uint64_t count);

bool native_in_flight(timeline *line);
sighting native_look(watched *item);

/* The submitter has placed a marker, or none, that covers the counts up to `count`. True if it should then poll. */
bool native_note_marker(native_queue *self, marker *placed, uint64_t count);
void native_poll_unless_busy(native_queue *self, uint64_t count);

/* ---- block.c: waiting in the driver ---- */

bool native_block(timeline *line, uint64_t count, uint64_t deadline, point *out_more);

/* ---- For any stream ---- */

void native_unlock(native_queue *self);

/* Drops the stream's lock, and places any marker that was asked for under it. */
HOT_INLINE void stream_unlock_and_mark(stream *self) {
  if (LIKELY(!self->native)) {
    lock_drop(&self->slot.lock);
  } else {
    native_unlock(self->native);
  }
}

/* With the lock: the point after all queued work, to be waited for. stream_unlock_and_mark must follow. */
HOT_INLINE point stream_capture_locked(stream *self) {
  if (UNLIKELY(self->native)) native_count_foreign_work(self->native);
  if (UNLIKELY(self->native)) native_want_marker(self->native);
  return stream_end(self);
}

/* The same with no lock, for a wait with that timeout. */
point stream_capture(stream *self, uint64_t timeout);

/* Brings the timeline as far as it can without waiting for any lock. */
void stream_refresh(stream *self);

#endif
