/* Which uses of a buffer may be unfinished, and which bytes each has written: what a wait for the buffer needs (M8).
 *
 * A use that may have a write to wait for, or a failed one to pass on, is writing. One that may only have a read to
 * wait for is reading. Where a stream has waited for very many and then written, they are covered by that write, and a
 * wait needs only that. The rest are idle. Covered and idle uses cost a wait nothing.
 *
 * A wait for very many uses is long. It seals the writing ones, which stay at the front of their list until they write
 * again, so that the same stream's next wait can begin after them.
 *
 * A use answers for one span, from the first byte that it wrote to the last. A later write by another stream takes its
 * bytes off either end of that span, and a failure is passed on for as long as any of the span is left. */
#ifndef RESOURCE_HISTORY_H
#define RESOURCE_HISTORY_H

#include "resource/resource.h"

/* A copy or fill writes every byte of its range. What a program declares may leave some as they were. */
typedef enum write_kind { WRITE_EXACT, WRITE_DECLARED } write_kind;

/* A point for a stream to wait for. */
typedef struct prerequisite {
  point at; /* retained */
  bool passes_on_failure;
} prerequisite;

typedef struct prerequisites {
  size_t count;
  prerequisite items[];
} prerequisites;

void prerequisites_free(prerequisites *self);

HOT_INLINE void history_init(history *self) {
  self->active[USE_WRITING] = self->active[USE_READING] = self->active[USE_COVERED] = (list){0};
  self->written = (tree){0};
  self->failed_write.timeline = self->cover.timeline = NULL;
  self->fence = NULL;
  self->long_waits = 0;
}

/* With the lock of the resource. */
HOT_INLINE void history_join(use *added) {
  added->standing = USE_IDLE;
  added->instance = NULL;
  added->awaited_in = added->sealed_in = added->latest_wait = 0;
  added->written.start = added->written.end = added->noted_end = 0;
  store_relaxed(&added->noted_start, NOTHING_NOTED);
}

/* ---- With the lock of the use's stream ---- */

void history_note_read(use *reader);
void history_note_write(use *writer, uint64_t count, span bytes, write_kind kind);

/* The command that has `count` is sure to be queued. */
HOT_INLINE void history_read(use *reader, uint64_t count) {
  store_relaxed(&reader->last_use, count);
  if (UNLIKELY(reader->standing >= USE_COVERED)) history_note_read(reader);
}

HOT_INLINE void history_write(use *writer, uint64_t count, span bytes, write_kind kind) {
  store_relaxed(&writer->last_use, count);
  if (LIKELY(bytes.start >= load_relaxed(&writer->noted_start) && bytes.end <= writer->noted_end)) {
    store_relaxed(&writer->last_write, count);
  } else {
    history_note_write(writer, count, bytes, kind);
  }
}

/* For the only use of a buffer that has no handle yet: its stream has written all `size` bytes. */
HOT_INLINE void history_restart(use *only, uint64_t count, uint64_t size) {
  store_relaxed(&only->last_use, count);
  store_relaxed(&only->last_write, count);
  if (load_relaxed(&only->noted_start) == 0 && only->noted_end == size) return;
  history *self = &only->resource->history;
  history_init(self);
  history_join(only);
  only->standing = USE_WRITING;
  list_append(&self->active[USE_WRITING], &only->standing_link);
  store_relaxed(&only->noted_start, only->written.start = 0);
  only->noted_end = only->written.end = size;
  if (size) tree_insert(&self->written, &only->written);
}

/* The stream has queued that wait, by `count`. */
void history_note_long_wait(use *waiting, uint64_t count, uint64_t serial);

/* ---- With the lock of the resource ---- */

/* Whether it has kept nothing but its uses. */
static inline bool history_is_plain(const history *self) { return !self->failed_write.timeline && !self->long_waits; }

/* Its stream has run its last command. */
void history_leave(use *ended);

/* Its stream is being recovered. The waits that it has made were dropped, or their failures are now forgotten. */
static inline void history_start_afresh(use *idle) {
  history_leave(idle);
  idle->latest_wait = 0;
}

typedef struct buffer_wait {
  const timeline *waiting;
  weir_access access;
  uint64_t size;        /* of the buffer */
  uint64_t latest_wait; /* from the waiting stream's use, if it has one */
  uint64_t serial;      /* set if the wait is long, and history_note_long_wait would spare later ones */
} buffer_wait;

/* What the stream must wait for; NULL without memory. */
prerequisites *history_collect(history *self, buffer_wait *wait);

#endif
