/* Putting the core's objects in the terms of observe/instrument.h. Call these only while observing(). */
#ifndef SUBMIT_OBSERVATION_H
#define SUBMIT_OBSERVATION_H

#include <weir/launch.h>

#include "resource/buffer.h"
#include "stream/stream.h"

/* A range of a buffer, or with none, of the host's memory at `offset`. */
observed_access access_of(const buffer *used, uint64_t id, size_t offset, size_t size, bool writes);

/* With the stream's lock, for the command being written. */
void note_operation(stream *on, observed_operation queued);
void note_arguments(stream *on, observed_operation queued, const weir_arg *args, size_t count, use *const *uses);

/* With the stream's lock, for weir_buffer_use. */
void note_declared_use(stream *on, const use *held, weir_access access);

/* The host function that this thread is running, if any. */
observed_point note_origin(void);

void note_memory(device *owner, weir_memory memory);
void note_exit(void);

/* For chaos: memory that is idle gets bytes that are wrong as an integer, a pointer or a float. */
void poison(const buffer *idle, unsigned char with);
enum { FRESH_POISON = 0xff, RELEASED_POISON = 0xdd };

#endif
