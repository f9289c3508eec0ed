/* The list of every stream that is live or still has work. Its lock comes before that of a stream. */
#ifndef STREAM_STREAM_LIST_H
#define STREAM_STREAM_LIST_H

#include "stream/stream.h"

/* Numbers the stream, calls `numbered` if not NULL, and then gives it a handle, unless its device is lost. */
weir_status stream_list_add(stream *added, void (*numbered)(stream *added), weir_stream *out_handle);
void stream_list_remove(stream *ended);

/* The stream that has or had that handle, retained; NULL once it has ended. Takes time in proportion to the list. */
stream *stream_list_find(weir_stream handle);

typedef struct listed_stream {
  stream *stream; /* retained */
  uint64_t id;    /* its handle, or 0 if it had been destroyed */
  uint64_t tail;  /* for the caller to use */
} listed_stream;

typedef struct stream_view {
  listed_stream *entries;
  size_t count;
} stream_view;

/* The streams of `only`, or with NULL of all devices, oldest first. With `make_stale`, their handles become stale
 * before any other stream can be created, and the caller must close those whose `id` is set. */
weir_status stream_view_take(const device *only, bool make_stale, stream_view *out_view);
void stream_view_free(stream_view *view);

bool stream_list_is_empty(void);
void stream_list_cancel_all_of(const device *owner, failure *cause);
void stream_list_after_fork(void);

#endif
