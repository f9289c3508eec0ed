/* Closing a stream whose handle is stale. */
#ifndef API_STREAM_LIFE_H
#define API_STREAM_LIFE_H

#include "stream/stream.h"

/* The one thread that made the handle stale calls this. The stream ends when its queues are done. */
void stream_close(stream *self);

#endif
