/* Making a stream wait. */
#ifndef OPS_WAIT_H
#define OPS_WAIT_H

#include "stream/stream.h"

/* For points that are sure to pass, whose failures the stream does not inherit (M6). Takes over their references. */
weir_status wait_for_reuse(weir_stream handle, const point *points, size_t count);

#endif
