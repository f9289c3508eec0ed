/* Callbacks (C3). */
#ifndef CORE_CALLBACK_H
#define CORE_CALLBACK_H

#include "core/stream.h"

/* With the stream's lock: writes a callback that follows the work up to `count`. Returns the queue to commit it to,
 * as `callback_type`; or NULL without memory. */
queue *callback_write(stream *self, uint64_t count, weir_callback callback, void *arg);

extern const command_type callback_type;

#endif
