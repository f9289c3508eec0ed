/* The host's end of an upload or download, which is a use of each of Weir's buffers that it lies in (M2). */
#ifndef CORE_HOST_RANGE_H
#define CORE_HOST_RANGE_H

#include "core/stream.h"

/* With the stream's lock: gives its uses of those buffers, linked by `next_of_copy`. */
weir_status host_range_use(stream *on, span addresses, use **out_first);

/* With the stream's lock, when the command is sure to be queued. */
void host_range_mark(stream *on, span addresses, use *first, weir_access access);

#endif
