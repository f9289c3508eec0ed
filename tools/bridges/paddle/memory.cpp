// Paddle names memory by pointers, and does arithmetic on them. So opaque memory gets a range of addresses that is
// reserved for it, and that faults if the host touches it.
#include <sys/mman.h>

#include <map>
#include <mutex>
#include <utility>

#include "bridge.h"
#include "paddle.h"

namespace {

struct allocation {
  weir_buffer buffer;
  size_t size;
  bool opaque;
};

struct books {
  std::mutex lock;
  std::map<uintptr_t, allocation> by_start;
};

// Never destroyed, since Paddle frees memory while the process exits.
books &allocations() {
  static auto *all = new books;
  return *all;
}

weir_status release(void *start, allocation made) {
  if (made.opaque && start) munmap(start, made.size);
  return weir_buffer_release(made.buffer);
}

bool enter(void *start, allocation made) try {
  std::lock_guard<std::mutex> hold(allocations().lock);
  allocations().by_start[reinterpret_cast<uintptr_t>(start)] = made;
  return true;
} catch (const std::bad_alloc &) {
  return false;
}

weir_status allocate(weir_device device, weir_memory memory, size_t size, void **out_start) {
  allocation made = {{}, size, false};
  *out_start = nullptr;
  if (!size) return WEIR_OK;
  TRY(weir_buffer_alloc(device, memory, size, &made.buffer));
  made.opaque = weir_buffer_address(made.buffer, out_start) != WEIR_OK;
  if (made.opaque) *out_start = mmap(nullptr, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (*out_start == MAP_FAILED) *out_start = nullptr;
  if (*out_start && enter(*out_start, made)) return WEIR_OK;
  release(*out_start, made);
  *out_start = nullptr;
  return weir_fail(WEIR_OUT_OF_MEMORY, "no host memory or addresses to name a buffer by");
}

template <weir_memory memory>
C_Status allocate(C_Device device, void **out_start, size_t size) {
  return outcome(allocate(device_of(device), memory, size, out_start));
}

C_Status deallocate(C_Device /*unused*/, void *start, size_t /*unused*/) {
  std::unique_lock<std::mutex> hold(allocations().lock);
  auto found = allocations().by_start.extract(reinterpret_cast<uintptr_t>(start));
  hold.unlock();
  if (found) return outcome(release(start, found.mapped()));
  return start ? outcome(weir_fail(WEIR_INVALID_ARGUMENT, "Paddle freed memory that the bridge did not allocate"))
               : C_SUCCESS;
}

}  // namespace

weir_status weir_paddle_buffer(const void *data, weir_buffer *out_buffer, size_t *out_offset) {
  if (!out_buffer || !out_offset) return weir_fail(WEIR_INVALID_ARGUMENT, "weir_paddle_buffer: an output is NULL");
  *out_buffer = {};
  *out_offset = 0;
  auto address = reinterpret_cast<uintptr_t>(data);
  std::lock_guard<std::mutex> hold(allocations().lock);
  auto found = allocations().by_start.upper_bound(address);
  if (found == allocations().by_start.begin() || (--found, address - found->first >= found->second.size)) {
    return weir_fail(WEIR_NOT_FOUND, "weir_paddle_buffer: the pointer is not into memory of the Paddle device weir");
  }
  *out_buffer = found->second.buffer;
  *out_offset = address - found->first;
  return WEIR_OK;
}

void release_memory() {
  std::lock_guard<std::mutex> hold(allocations().lock);
  // The names of opaque memory stay reserved, so that a stale one still faults.
  for (const auto &each : std::exchange(allocations().by_start, {})) outcome(weir_buffer_release(each.second.buffer));
}

void add_memory(C_DeviceInterface *table) {
  table->device_memory_allocate = allocate<WEIR_MEMORY_DEVICE>;
  table->host_memory_allocate = allocate<WEIR_MEMORY_PINNED>;
  table->unified_memory_allocate = allocate<WEIR_MEMORY_UNIFIED>;
  table->device_memory_deallocate = table->host_memory_deallocate = table->unified_memory_deallocate = deallocate;
}
