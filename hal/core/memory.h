/* Getting a buffer's memory from its plugin or the host, giving it back, and counting it. */
#ifndef CORE_MEMORY_H
#define CORE_MEMORY_H

#include "core/buffer.h"

weir_status check_memory_kind(weir_memory memory);

/* These fill in `place` and `host_access` of a buffer whose device, size and kind of memory are set. */
weir_status memory_allocate(buffer *self);
weir_status memory_wrap(buffer *self, void *address);

/* The handle was released, and then the last use passed. */
void memory_retire(buffer *self);
void memory_free(buffer *self);

#endif
