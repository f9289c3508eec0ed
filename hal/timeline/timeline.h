/* The one mechanism behind streams, events, holds and releases. A timeline is a counter that only goes up, with the
 * first count that failed. A point is a count on a timeline, and a waiter fires when its point is reached. */
#ifndef TIMELINE_TIMELINE_H
#define TIMELINE_TIMELINE_H

#include "base/lock.h"
#include "base/text.h"
#include "base/tree.h"
#include "observe/instrument.h"
#include "timeline/failure.h"

/* The count of a timeline that will never move again. */
#define TIMELINE_END (UINT64_MAX - 1)

typedef struct timeline timeline;
typedef struct waiter waiter;
struct point;
struct worker;

typedef struct timeline_type {
  void (*recycle)(timeline *line); /* after the last reference */
  void (*describe)(timeline *line, text *out);
  void (*describe_work)(timeline *line, text *out);      /* optional: what is pending on it */
  void (*closed)(timeline *line, struct worker *runner); /* where a queue advances it: after the last command */
  void (*cancelled)(timeline *line); /* optional: with that queue's lock, ends a wait that is not for a point */

  /* All four or none, for a timeline that moves only when someone asks a driver. */
  void (*poll)(timeline *line, uint64_t count);  /* asks now, up to that count */
  void (*await)(timeline *line, uint64_t count); /* makes sure that someone polls; the caller holds no lock */
  bool (*in_flight)(timeline *line);             /* the driver has work that will advance it regardless */

  /* Waits in the driver for the work up to `count` that it has so far, where that beats polling. If more is to come,
   * `*out_more` is the point at which the driver gets it. True if there was work to wait for. */
  bool (*block)(timeline *line, uint64_t count, uint64_t deadline, struct point *out_more);
} timeline_type;

/* Counts that failed before their timeline was recovered (F7). Points may name them for as long as it lives. */
typedef struct past_failure {
  uint64_t number; /* counts from 1 */
  uint64_t first, last;
  failure *cause;
  failure *cancellation; /* of the queue, kept for threads that read it without a lock; or NULL */
  struct past_failure *earlier;
} past_failure;

/* A timeline that a stream can wait for lives in a slot, so a stale pointer to one is safe to lock or try to retain. */
struct timeline {
  /* Written by whoever advances it. */
  _Alignas(CACHE_LINE) _Atomic uint64_t reached;
  _Atomic uint64_t wake_at, failed_at;
  _Atomic(failure *) failure; /* counts only while `failed_at` is set */
  _Atomic(past_failure *) past;
  spinlock lock;
  bool polled;
  tree waiters;

  /* Written by whoever refers to it. */
  _Alignas(CACHE_LINE) refcount refs;
  const timeline_type *type;
  waiter *stall; /* where its owner waits for other timelines, or NULL */
  observed_line *observer;
};

/* With no timeline, a point that has passed. */
typedef struct point {
  timeline *timeline;
  uint64_t count;
} point;

/* The last counts at which a stream may wait for something other than a device (M6). */
typedef struct dependencies {
  uint64_t host;          /* a hold or host code */
  uint64_t communication; /* another process */
} dependencies;

struct waiter {
  tree_node node;
  _Atomic(timeline *) on;
  bool linked; /* in the tree of `on`, under its lock */
  atomic_bool interrupted;
  atomic_bool cancels_holds; /* for its owner: to cancel a hold instead of waiting for it (R2) */
  /* Runs on the thread that advanced the timeline, which is `runner` if not NULL. It must not block. */
  void (*fire)(waiter *self, struct worker *runner);
};

/* Starts at count 0, with one reference. */
void timeline_init(timeline *line, const timeline_type *type, waiter *stall);

static inline timeline *timeline_retain(timeline *line) {
  if (line) ref_take(&line->refs);
  return line;
}

void timeline_recycle(timeline *line);

static inline void timeline_release(timeline *line) {
  if (line && ref_drop(&line->refs)) timeline_recycle(line);
}

void timeline_wake(timeline *line, struct worker *runner);

/* One thread at a time advances a timeline. The store and load here pair with those in timeline_watch. */
static inline void timeline_advance(timeline *line, uint64_t count, struct worker *runner) {
  assert(count >= load_relaxed(&line->reached));
  atomic_exchange(&line->reached, count);
  if (atomic_load(&line->lock.taken) || count >= load_relaxed(&line->wake_at)) timeline_wake(line, runner);
}

static inline bool timeline_has_failed(timeline *line) { return load_acquire(&line->failed_at) != UINT64_MAX; }

/* Fails `count`, which is not reached yet, and all after it. Called by the thread that advances; the first one wins. */
void timeline_fail(timeline *line, uint64_t count, failure *cause);

static inline bool point_passed(point at) { return !at.timeline || load_acquire(&at.timeline->reached) >= at.count; }

/* How many counts the timeline is short of `*tail`, which only grows. It is read last, so a race errs upwards. */
static inline uint64_t timeline_lag(timeline *line, _Atomic uint64_t *tail) {
  uint64_t reached = load_acquire(&line->reached);
  uint64_t end = load_acquire(tail);
  return end > reached ? end - reached : 0;
}

/* point_passed, after asking the driver where there is one to ask. */
static inline bool point_poll(point at) {
  if (point_passed(at)) return true;
  if (LIKELY(!at.timeline->polled)) return false;
  at.timeline->type->poll(at.timeline, at.count);
  return point_passed(at);
}

static inline observed_point point_observed(point at) {
  return (observed_point){at.timeline ? at.timeline->observer : NULL, at.count};
}

/* The program is being told that the point has passed. */
static inline void point_seen(point at) {
  if (observing()) observe_seen(point_observed(at));
}

COLD failure *point_find_failure(point at);

/* The failure of a point that has passed, or NULL. It lasts as long as the timeline. */
static inline failure *point_failure(point at) {
  if (!at.timeline) return NULL;
  bool may_have_failed = load_acquire(&at.timeline->failed_at) <= at.count || load_relaxed(&at.timeline->past);
  return UNLIKELY(may_have_failed) ? point_find_failure(at) : NULL;
}

/* The failure that the timeline has reached, or NULL. */
static inline failure *timeline_failure(timeline *line) {
  return timeline_has_failed(line) ? load_acquire(&line->failure) : NULL;
}

/* Ends the failure, if there is one, after the count `last`. Nothing may be advancing the timeline. It takes over
 * `record`, which is zero but for its `cancellation`. */
void timeline_recover(timeline *line, uint64_t last, past_failure *record);

/* For a timeline that is not recycled by its references. */
void timeline_drop_failures(timeline *line);

/* Makes the waiter fire once when the point is reached, possibly before this returns. False, and no firing, if the
 * point has passed or the waiter is interrupted. The caller keeps the timeline alive until then. */
bool timeline_watch(point at, waiter *watcher);

/* Takes the waiter off its timeline unfired, and returns true if it was on one. Until its owner clears `interrupted`,
 * it cannot be put on another. */
bool waiter_interrupt(waiter *watcher);

/* Whether the waiter is on a timeline, at a point that has not passed. */
bool waiter_is_waiting(waiter *watcher);

/* What `line` is waiting for at this instant, retained. NULL if nothing, or if a driver has work that will advance it.
 */
timeline *timeline_sole_blocker(timeline *line);

/* Follows the chain of waits from `line` to the timeline that waits for no other, and retains that; or NULL. */
timeline *timeline_root_blocker(timeline *line);

/* What messages call the timeline. */
phrase timeline_name(timeline *line);

/* Adds what the timeline is, its pending work, and what it is waiting for. */
void timeline_describe_state(timeline *line, text *out);

#endif
