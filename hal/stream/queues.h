/* A stream has a queue of work and a queue of callbacks, and ends when both have. */
#ifndef STREAM_QUEUES_H
#define STREAM_QUEUES_H

#include "stream/stream.h"

/* With the lock. The queue is made on first use. */
queue *stream_callback_queue(stream *self);

/* The last work of the stream that has this timeline is complete. */
void stream_work_ended(timeline *line, worker *runner);

#endif
