/* The host's end of an upload or download, which is a use of each of Weir's buffers that it lies in (M2). */
#ifndef SUBMIT_HOST_RANGE_H
#define SUBMIT_HOST_RANGE_H

#include "stream/stream.h"

/* With the stream's lock: gives its uses of those buffers, linked by `next_of_copy`. A range that crosses the
 * edge of a buffer that Weir allocated is refused (M1). */
weir_status host_range_use(stream *on, span addresses, use **out_first);

/* With the stream's lock, when the command is sure to be queued. */
void host_range_mark(stream *on, span addresses, use *first, weir_access access);

#endif
