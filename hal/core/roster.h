/* The list of every stream that is live or still has work. Its lock comes before that of a stream. */
#ifndef CORE_ROSTER_H
#define CORE_ROSTER_H

#include "core/stream.h"

/* Gives the stream its number, calls `numbered` if not NULL, and then gives it its handle, unless its device is lost.
 */
weir_status roster_add(stream *added, void (*numbered)(stream *added), weir_stream *out_handle);
void roster_remove(stream *ended);

/* The stream that has or had that handle, retained; NULL once it has ended. Takes time in proportion to the list. */
stream *roster_find(weir_stream handle);

typedef struct roster_entry {
  stream *stream; /* retained */
  uint64_t id;    /* its handle, or 0 if it had been destroyed */
  uint64_t tail;  /* for the caller to use */
} roster_entry;

typedef struct roster_view {
  roster_entry *entries;
  size_t count;
} roster_view;

/* The streams of `only`, or with NULL of all devices, oldest first. With `claim`, their handles become stale before
 * any other stream can be created, and the caller must close those whose `id` is set. */
weir_status roster_view_take(const device *only, bool claim, roster_view *out_view);
void roster_view_free(roster_view *view);

/* For a loop that is at `index`, and writes to most of each stream: many do not fit in the caches. */
static inline void roster_view_prefetch(const roster_view *view, size_t index) {
  stream_prefetch(view->entries[MIN(index + 8, view->count - 1)].stream);
}

void roster_cancel_streams_of(const device *owner, failure *cause);
void roster_after_fork(void);

#endif
