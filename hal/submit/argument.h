/* The arrays of weir_arg that launches and tasks take. */
#ifndef SUBMIT_ARGUMENT_H
#define SUBMIT_ARGUMENT_H

#include <weir/launch.h>

#include "resource/buffer.h"
#include "stream/stream.h"

/* Checks all that needs no lock, and adds up the room that the values need. With NULL, values are refused, and
 * so are absent buffers. */
weir_status arguments_check(const weir_arg *args, size_t count, size_t *out_value_room);

/* With the stream's lock: checks each buffer and its range, and gives its use; NULL for a value. */
weir_status arguments_use(stream *on, const weir_arg *args, size_t count, use **out_uses);

/* With the stream's lock, when the command is sure to be queued. */
void arguments_mark(stream *on, const weir_arg *args, size_t count, use *const *uses);

/* For one that has passed arguments_check. */
static inline bool argument_is_absent(const weir_arg *arg) { return !arg->buffer.id && !arg->value; }

static inline size_t argument_length(const weir_arg *arg, const buffer *of) {
  return arg->length ? arg->length : of->size - arg->offset;
}

#endif
