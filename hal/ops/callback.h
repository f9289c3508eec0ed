/* Callbacks (C3). */
#ifndef OPS_CALLBACK_H
#define OPS_CALLBACK_H

#include "stream/stream.h"

/* Both need the stream's lock. After the first has succeeded, the second queues a callback that follows `count`. */
weir_status callback_reserve(stream *on);
void callback_add(stream *on, uint64_t count, weir_callback callback, void *arg);

/* weir_event_notify for the library's own use: the callback gets OK, and a failure stays unseen (F5). */
weir_status event_notify_quietly(weir_event handle, weir_callback callback, void *arg);

#endif
