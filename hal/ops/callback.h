/* Callbacks (C3). */
#ifndef OPS_CALLBACK_H
#define OPS_CALLBACK_H

#include "stream/stream.h"

/* With the stream's lock: writes a callback that follows the work up to `count`. Returns the queue to commit it to,
 * as `callback_type`; or NULL without memory. */
queue *callback_write(stream *self, uint64_t count, weir_callback callback, void *arg);

/* weir_event_notify for the library's own use: the callback gets OK, and a failure stays unseen (F5). */
weir_status event_notify_quietly(weir_event handle, weir_callback callback, void *arg);

extern const command_type callback_type;

#endif
