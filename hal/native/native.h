/* A stream on a queue of the driver.
 *
 * A command is handed to the driver by the `submit` of its type: on the caller's thread if nothing is held back, and
 * otherwise from the backlog, by a worker. Without a `runner` the stream's lock is held, and NOT_READY sends the
 * command to the backlog. With one, NOT_READY means that the queue is parked. A type with no `submit` is run on the
 * host.
 *
 * The submitter is the worker while the backlog has a command, and otherwise whoever holds the stream's lock.
 *
 * A count is submitted, then marked, and then complete, which is what the stream's own timeline says. */
#ifndef NATIVE_NATIVE_H
#define NATIVE_NATIVE_H

#include "native/marker.h"
#include "stream/stream.h"

typedef struct native_queue {
  slot slot; /* its lock guards the markers, and comes after every lock but the watcher's */
  stream *stream;
  device *device;
  void *handle;        /* the plugin's */
  void *exported;      /* the driver's */
  atomic_bool exposed; /* the program may submit to it too */
  bool wrapped;

  /* Under the stream's lock. */
  bool marker_owed; /* after the last command of the backlog */
  bool let_go;      /* nothing more is submitted */
  _Atomic uint64_t marker_promised;

  /* The submitter's: the marker that will follow the work since the last one, or NULL if there has been none. */
  marker *open;

  /* Under this lock. */
  uint64_t covered, wanted;
  uint32_t placed_weight, crowded_at; /* the weight counts the placed markers and their waits */
  bool enlisted;
  marker_store markers;

  /* Its holder advances the stream's timeline, perhaps for a stream that waits for `asked_count`. */
  spinlock polling;
  struct native_queue *polled_for;
  uint64_t asked_count, polled_up_to, vouched_up_to;

  watched watched;
  waiter last_wait;
  deferred_work ending;

  timeline submitted, marked;
} native_queue;

extern slot_table native_table;

static inline native_queue *native_of_queue(queue *owner) { return stream_of_queue(owner)->native; }
static inline native_queue *native_of_timeline(timeline *line) {
  return line->polled ? stream_of_timeline(line)->native : NULL;
}

/* ---- native.c: its life ---- */

/* Makes a queue, or with `wrapped` takes that one, and has the stream's work go through it. */
weir_status native_open(stream *owner, void *const *wrapped);

/* With the stream's lock and no backlog: places the last marker, and hands a wrapped queue back. */
void native_let_go(native_queue *self);

void native_recycle(native_queue *self);

/* From now on the program may submit to the queue too. */
void native_expose(native_queue *self);

/* Whether that is so of any queue that there has been. */
bool native_any_exposed(void);

/* ---- native_submit.c: commands ---- */

/* enqueue_commit for the stream's work. With `observed`, something waits for this very count. */
weir_status native_commit(native_queue *self, const command_type *type, size_t size, bool observed);

void native_run_backlog(job *scheduled, worker *runner);

/* For `submit`: runs the command on this worker once all before it is complete. */
weir_status native_run_on_host(queue *owner, const command_type *type, command *held, worker *runner);

/* For `submit`: makes later work wait for `at`, and with `inherit` fail with it. */
weir_status native_wait(queue *owner, point at, bool inherit, worker *runner);

/* With the stream's lock and no backlog. Nothing waits for this timeline, so plain stores will do. */
HOT_INLINE void native_count_submitted(native_queue *self, queue *work) {
  uint64_t count = load_relaxed(&work->tail) + 1;
  store_release(&self->submitted.reached, count);
  store_release(&work->tail, count);
}

/* ---- native_mark.c: placing markers ---- */

weir_status native_open_marker(native_queue *self, const char *operation);

/* The submitter calls this before the next count gives the driver any work. */
HOT_INLINE weir_status native_begin_work(native_queue *self, const char *operation) {
  return LIKELY(self->open) ? WEIR_OK : native_open_marker(self, operation);
}

/* The submitter marks all that is submitted. */
void native_mark(native_queue *self);

/* With the stream's lock: has the last count marked, now or when its turn comes. */
void native_promise_marker(native_queue *self);

/* With no lock: has `count` marked, if only by a later marker. */
void native_cover(native_queue *self, uint64_t count);

/* With the stream's lock: gives the program's own submissions a count. With `unless_idle`, asks the driver first. */
void native_count_foreign_work(native_queue *self, bool unless_idle);

point native_capture(native_queue *self, bool unless_idle);
point native_capture_locked(native_queue *self, bool unless_idle);

/* ---- native_poll.c: seeing completion ---- */

void native_poll(timeline *line, uint64_t count);
void native_await(timeline *line, uint64_t count);

/* The marker that follows the work up to a marked count, shared; NULL if that work is complete or was never marked. */
marker *native_share_marker(native_queue *self, uint64_t count);

/* With the stream's lock: for a trace, has the end of the last count noticed as soon as may be. */
void native_watch_each(native_queue *self);

bool native_in_flight(timeline *line);
sighting native_look(watched *item);

/* For a marker, or none, that covers the counts up to `count`. */
void native_note_marker(native_queue *self, marker *placed, uint64_t count);

/* Brings the timeline as far as it can without waiting for any lock. */
void native_refresh(native_queue *self);

/* ---- native_block.c: waiting in the driver ---- */

bool native_block(timeline *line, uint64_t count, uint64_t deadline, point *out_more);

/* ---- For any stream ---- */

/* The point after the work queued so far, to be waited for. */
HOT_INLINE point stream_capture(stream *self) {
  return LIKELY(!self->native) ? stream_end(self) : native_capture(self->native, false);
}

HOT_INLINE point stream_capture_locked(stream *self) {
  return LIKELY(!self->native) ? stream_end(self) : native_capture_locked(self->native, false);
}

/* The same for a wait with that timeout. */
point stream_capture_for_wait(stream *self, uint64_t timeout);

HOT_INLINE bool stream_is_exposed(const stream *self) { return self->native && load_relaxed(&self->native->exposed); }

/* Whether it may wait for other processes. Weir cannot see into what the program submits itself. */
HOT_INLINE bool stream_communicates(const stream *self) {
  return self->role == WEIR_ROLE_COMMUNICATION || stream_is_exposed(self);
}

static inline void stream_refresh(stream *self) {
  if (self->native) native_refresh(self->native);
}

#endif
