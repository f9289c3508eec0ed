/* Sets of bytes: a span, or rows at even distances. */
#ifndef BASE_SPAN_H
#define BASE_SPAN_H

#include <stdbool.h>
#include <stdint.h>

/* The bytes from `start` up to `end`. */
typedef struct span {
  uint64_t start, end;
} span;

/* Rows of `width` bytes, along two dimensions in either order. Rows may overlap, and no count is 0. */
typedef struct row_layout {
  uint64_t width, counts[2], pitches[2];
} row_layout;

static inline row_layout rows_of_span(uint64_t size) { return (row_layout){size, {1, 1}, {0, 0}}; }
static inline bool rows_are_span(const row_layout *self) { return self->counts[0] == 1 && self->counts[1] == 1; }

/* Whether the rows that begin at `a_start` share a byte with those that begin at `b_start`. */
bool rows_meet(uint64_t a_start, const row_layout *a, uint64_t b_start, const row_layout *b);

#endif
