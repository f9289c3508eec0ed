/* Making a stream wait. */
#ifndef CORE_ORDER_H
#define CORE_ORDER_H

#include "core/stream.h"

/* For points that are sure to pass, whose failures the stream does not inherit (M6). Takes over their references. */
weir_status order_after_reuse(weir_stream handle, const point *points, size_t count);

#endif
