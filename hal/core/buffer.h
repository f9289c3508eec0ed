/* A buffer. Its slot is reused only after its memory is free, so a command can simply point at it. */
#ifndef CORE_BUFFER_H
#define CORE_BUFFER_H

#include "core/use.h"

typedef struct buffer {
  resource resource;
  size_t size;
  weir_place place; /* of its first byte; without a device if the plugin does not know this memory */
  bool host_access;
  bool wrapped;
  weir_callback on_release;
  void *release_arg;
  tree_node addresses;
} buffer;

extern slot_table buffer_table;

static inline buffer *buffer_of_use(const use *held) { return (buffer *)(void *)held->resource; }

static inline weir_status buffer_lock(weir_buffer handle, buffer **out_buffer) {
  *out_buffer = (buffer *)(void *)slot_lock(&buffer_table, handle.id);
  return *out_buffer ? WEIR_OK : slot_error(&buffer_table, handle.id);
}

COLD weir_status buffer_range_error(weir_buffer handle, size_t buffer_size, size_t offset, size_t size);

/* use_get for a buffer, which also checks a range of it (M1). */
HOT_INLINE weir_status buffer_use_range(user stream, weir_buffer handle, size_t offset, size_t size, use **out_use) {
  TRY(use_get(stream, &buffer_table, handle.id, out_use));
  size_t whole = buffer_of_use(*out_use)->size;
  return LIKELY(offset <= whole && size <= whole - offset) ? WEIR_OK : buffer_range_error(handle, whole, offset, size);
}

HOT_INLINE weir_place place_plus(weir_place place, size_t offset) {
  if (place.device) place.offset += offset;
  if (place.address) place.address = (char *)place.address + offset;
  return place;
}

weir_status check_access(weir_access access);

void buffers_release_orphans(void);
void buffers_after_fork(void);

#endif
