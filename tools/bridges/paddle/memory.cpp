// Paddle names memory by pointers, which Weir gives opaque memory too.
#include "bridge.h"
#include "paddle.h"

namespace {

weir_status allocate(weir_device device, weir_memory memory, size_t size, void **out_start) {
  weir_buffer made = {};
  *out_start = nullptr;
  if (!size) return WEIR_OK;
  TRY(weir_buffer_alloc(device, memory, size, &made));
  // Paddle never frees its cache.
  weir_status status = weir_registry_mark_lifelong(made.id);
  if (status == WEIR_OK) status = weir_buffer_pointer(made, out_start);
  if (status != WEIR_OK) weir_buffer_release(made);
  return status;
}

template <weir_memory memory>
C_Status allocate(C_Device device, void **out_start, size_t size) {
  return outcome(allocate(device_of(device), memory, size, out_start));
}

C_Status deallocate(C_Device /*unused*/, void *start, size_t /*unused*/) {
  weir_buffer found = {};
  size_t offset = 0;
  if (!start) return C_SUCCESS;
  if (weir_buffer_find(start, &found, &offset) == WEIR_OK && !offset) return outcome(weir_buffer_release(found));
  return outcome(weir_fail(WEIR_INVALID_ARGUMENT, "Paddle freed memory that the bridge did not allocate"));
}

}  // namespace

weir_status weir_paddle_buffer(const void *data, weir_buffer *out_buffer, size_t *out_offset) {
  weir_status status = weir_buffer_find(data, out_buffer, out_offset);
  if (status != WEIR_NOT_FOUND) return status;
  return weir_fail(status, "weir_paddle_buffer: the pointer is not into memory of the Paddle device weir");
}

void add_memory(C_DeviceInterface *table) {
  table->device_memory_allocate = allocate<WEIR_MEMORY_DEVICE>;
  table->host_memory_allocate = allocate<WEIR_MEMORY_PINNED>;
  table->unified_memory_allocate = allocate<WEIR_MEMORY_UNIFIED>;
  table->device_memory_deallocate = table->host_memory_deallocate = table->unified_memory_deallocate = deallocate;
}
