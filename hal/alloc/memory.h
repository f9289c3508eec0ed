/* What a heap cannot do alone: ask the driver, wait for releases, and keep under its cap (M5 to M7). */
#ifndef ALLOC_MEMORY_H
#define ALLOC_MEMORY_H

#include "device/allocation.h"
#include "stream/stream.h"

/* For when heap_take has found nothing. With `on`, which `handle` names, the chunk is good for what that stream queues
 * from now on; otherwise for anything. */
weir_status memory_obtain(device *owner, weir_memory memory, size_t size, stream *on, weir_stream handle,
                          chunk **out_chunk);

/* Gives free segments to the driver while the heap is over its cap. */
void memory_shed(heap *of);

#endif
