// Python has no calls for a device's raw memory either, so these go through Paddle's own class.
#include <paddle/phi/backends/device_manager.h>

namespace {

phi::CustomPlace place(int number) { return {"weir", static_cast<int8_t>(number)}; }
phi::Device *device(int number) { return phi::DeviceManager::GetDeviceWithPlace(place(number)); }

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

void *allocate(int number, size_t size) { return device(number)->MemoryAllocate(size); }
void *allocate_pinned(size_t size) { return device(0)->MemoryAllocateHost(size); }
void deallocate(int number, void *start, size_t size) { device(number)->MemoryDeallocate(start, size); }
void deallocate_pinned(void *start, size_t size) { device(0)->MemoryDeallocateHost(start, size); }
void set_bytes(void *start, uint8_t byte, size_t size) { device(0)->MemorySet(start, byte, size); }
void memory_stats(size_t *out_total, size_t *out_free) {
  phi::DeviceManager::MemoryStats(place(0), out_total, out_free);
}

void queue_upload(void *raw_stream, void *dst, const void *src, size_t size) {
  phi::stream::Stream stream(place(0), raw_stream);
  device(0)->MemoryCopyH2D(dst, src, size, &stream);
}

void queue_download(void *raw_stream, void *dst, const void *src, size_t size) {
  phi::stream::Stream stream(place(0), raw_stream);
  device(0)->MemoryCopyD2H(dst, src, size, &stream);
}

void queue_copy(void *raw_stream, int from, int to, void *dst, const void *src, size_t size) {
  phi::stream::Stream stream(place(0), raw_stream);
  if (from == to) return device(from)->MemoryCopyD2D(dst, src, size, &stream);
  device(from)->MemoryCopyP2P(place(to), dst, src, size, &stream);
}
}
#pragma GCC visibility pop
