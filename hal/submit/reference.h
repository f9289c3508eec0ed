/* The memory that an operation names. submit checks each reference, finds its bytes and records the use, so that no
 * operation does that for itself. All of this needs the stream's lock, except arguments_read. */
#ifndef SUBMIT_REFERENCE_H
#define SUBMIT_REFERENCE_H

#include <weir/launch.h>

#include "device/route.h"
#include "stream/stream.h"

typedef enum reference_kind {
  REFERS_TO_NOTHING,
  REFERS_TO_BUFFER,
  REFERS_TO_ARGUMENT, /* a buffer that the program's code may write only part of; a length of 0 means all the rest */
  REFERS_TO_HOST,     /* and so to each of Weir's buffers that lies there (M2) */
} reference_kind;

typedef struct reference {
  reference_kind kind;
  weir_access access;
  uint64_t id;            /* of the buffer */
  size_t offset, length;  /* in the host's memory, the offset is the address */
  const row_layout *rows; /* if it touches only some of those bytes */

  /* Set by reference_resolve. In the host's memory, the uses are linked by `next_of_copy`. */
  use *use;
  endpoint at;
} reference;

HOT_INLINE reference buffer_reference(weir_buffer handle, size_t offset, size_t length, weir_access access) {
  return (reference){.kind = REFERS_TO_BUFFER, .access = access, .id = handle.id, .offset = offset, .length = length};
}

HOT_INLINE reference host_reference(const void *address, size_t length, weir_access access) {
  return (reference){.kind = REFERS_TO_HOST, .access = access, .offset = (uintptr_t)address, .length = length};
}

/* Checks all that needs no lock, gives a reference for each argument, and adds up the room that the values need. With
 * NULL for that, values and absent buffers are refused. */
weir_status arguments_read(const weir_arg *args, size_t count, reference *out_references, size_t *out_value_room);

static inline bool argument_is_absent(const weir_arg *arg) { return !arg->buffer.id && !arg->value; }

weir_status reference_resolve_host(stream *on, reference *self, const char *name);
void reference_mark_host(stream *on, reference self, write_kind kind);

/* `name` goes in front of a message, unless it is NULL. */
HOT_INLINE weir_status reference_resolve(stream *on, reference *self, const char *name) {
  if (self->kind == REFERS_TO_NOTHING) return WEIR_OK;
  if (self->kind == REFERS_TO_HOST) return reference_resolve_host(on, self, name);
  weir_status status =
      buffer_use_range(stream_as_user(on), (weir_buffer){self->id}, self->offset, self->length, &self->use);
  if (UNLIKELY(status != WEIR_OK)) return name ? error_prefix(status, "%s", name) : status;
  const buffer *used = buffer_of_use(self->use);
  if (self->kind == REFERS_TO_ARGUMENT && !self->length) self->length = used->size - self->offset;
  self->at = (endpoint){.memory = used->memory, .offset = used->offset + self->offset};
  return WEIR_OK;
}

/* The operation is sure to be queued. */
HOT_INLINE void reference_mark(stream *on, const reference *self) {
  write_kind kind = self->kind == REFERS_TO_ARGUMENT || self->rows ? WRITE_DECLARED : WRITE_EXACT;
  if (self->kind == REFERS_TO_HOST) {
    if (self->use) reference_mark_host(on, *self, kind);
  } else if (self->kind != REFERS_TO_NOTHING) {
    stream_mark_use(on, self->use, stream_next_count(on), self->access,
                    (span){self->offset, self->offset + self->length}, kind);
  }
}

#endif
