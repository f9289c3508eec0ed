// The allocators of device and pinned memory, and finding the buffer behind a tensor.
#include "memory.h"

#include <ATen/core/CachingHostAllocator.h>
#include <c10/core/CachingDeviceAllocator.h>
#include <c10/core/DeviceGuard.h>
#include <c10/core/impl/COW.h>

namespace weir_torch {
namespace {

std::array<std::atomic<int64_t>, MOST_DEVICES> refused_allocations;

// The context of a DataPtr is the id of its buffer.
void release_buffer(void *context) { (void)weir_buffer_release({reinterpret_cast<uintptr_t>(context)}); }

c10::DataPtr owner_of(weir_buffer buffer, void *pointer, c10::Device on) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): PyTorch only passes it back.
  return {pointer, reinterpret_cast<void *>(buffer.id), release_buffer, on};
}

void *pointer_to_new(weir_buffer made) {
  void *pointer = nullptr;
  weir_status status = weir_buffer_pointer(lifelong(made), &pointer);
  if (status != WEIR_OK) (void)weir_buffer_release(made);
  check(status);
  return pointer;
}

c10::DataPtr allocate_data(const device &on, size_t size) {
  void *pointer = nullptr;
  weir_buffer made = size ? allocate_buffer(on, size, &pointer) : weir_buffer{};
  return owner_of(made, pointer, {WEIR, on.index});
}

void copy_bytes(const device &on, void *to, const void *from, size_t size) {
  if (!size) return;
  place dst = place_of(to);
  place src = place_of(from);
  weir_stream stream = current_stream(on);
  queue_reading(stream, src.buffer,
                [&] { check(weir_copy(stream, dst.buffer, dst.offset, src.buffer, src.offset, size)); });
}

weir_memory_stats stats_of(c10::DeviceIndex index, weir_memory memory) {
  weir_memory_stats stats = {};
  stats.size = sizeof stats;
  check(weir_device_get_memory_stats(device_at(index).handle, memory, &stats));
  return stats;
}

void reset_stats(c10::DeviceIndex index, weir_memory memory, uint64_t flags) {
  check(weir_device_reset_memory_stats(device_at(index).handle, memory, flags));
}

c10::CachingAllocator::Stat stat_of(uint64_t current, uint64_t peak, uint64_t added, uint64_t taken) {
  return {static_cast<int64_t>(current), static_cast<int64_t>(peak), static_cast<int64_t>(added),
          static_cast<int64_t>(taken)};
}

c10::CachingAllocator::Stat in_use_of(const weir_memory_stats &all) {
  return stat_of(all.in_use, all.peak_in_use, all.total_allocated, all.total_released);
}

c10::CachingAllocator::Stat reserved_of(const weir_memory_stats &all) {
  return stat_of(all.in_use + all.pending + all.cached, all.peak_reserved, all.total_reserved, all.total_returned);
}

// Memory that queued work still uses cannot go back, so that is waited for, as CUDA's free does. A failure is left for
// the next sync to raise.
void trim_devices() {
  while_waiting waiting;
  for (c10::DeviceIndex index = 0; index < device_count(); index++) {
    if (!is_open(index)) continue;
    weir_device handle = device_at(index).handle;
    bool is_pending = stats_of(index, WEIR_MEMORY_DEVICE).pending || stats_of(index, WEIR_MEMORY_PINNED).pending;
    if (is_pending && weir_device_sync(handle, WEIR_FOREVER) == WEIR_INTERRUPTED) check(WEIR_INTERRUPTED);
    check(weir_device_trim(handle));
  }
}

struct pool_allocator final : c10::DeviceAllocator {
  c10::DataPtr allocate(size_t size) override { return allocate_data(device_at(-1), size); }
  void copy_data(void *to, const void *from, size_t size) const override { copy_bytes(device_at(-1), to, from, size); }
  bool is_simple_data_ptr(const c10::DataPtr &data) const override { return !c10::impl::cow::is_cow_data_ptr(data); }
  bool initialized() override { return true; }
  void emptyCache(c10::MempoolId_t /*unused*/) override { trim_devices(); }
  void recordStream(const c10::DataPtr &data, c10::Stream stream) override { use_until_freed(data.get(), stream); }
  void resetPeakStats(c10::DeviceIndex index) override { reset_stats(index, WEIR_MEMORY_DEVICE, WEIR_RESET_PEAKS); }

  void resetAccumulatedStats(c10::DeviceIndex index) override {
    reset_stats(index, WEIR_MEMORY_DEVICE, WEIR_RESET_TOTALS);
    refused_allocations[device_at(index).index] = 0;
  }

  c10::CachingDeviceAllocator::DeviceStats getDeviceStats(c10::DeviceIndex index) override {
    constexpr auto ALL = static_cast<size_t>(c10::CachingAllocator::StatType::AGGREGATE);
    weir_memory_stats pool = stats_of(index, WEIR_MEMORY_DEVICE);
    c10::CachingDeviceAllocator::DeviceStats stats;
    stats.allocated_bytes[ALL] = stats.requested_bytes[ALL] = stats.active_bytes[ALL] = in_use_of(pool);
    stats.reserved_bytes[ALL] = reserved_of(pool);
    stats.num_ooms = refused_allocations[device_at(index).index];
    stats.num_device_alloc = static_cast<int64_t>(pool.driver_allocs);
    stats.num_device_free = static_cast<int64_t>(pool.driver_frees);
    return stats;
  }

  std::pair<size_t, size_t> getMemoryInfo(c10::DeviceIndex index) override {
    weir_device_info info = {};
    info.size = sizeof info;
    check(weir_device_get_info(device_at(index).handle, &info));
    auto reserved = static_cast<uint64_t>(reserved_of(stats_of(index, WEIR_MEMORY_DEVICE)).current);
    // Not every plugin knows what is free.
    return {info.memory_free ? info.memory_free : info.memory_total - std::min(info.memory_total, reserved),
            info.memory_total};
  }
};

// Weir sees each copy of this memory as a use of its buffer, so no events need be kept for it.
struct host_allocator final : at::HostAllocator {
  c10::DataPtr allocate(size_t size) override {
    weir_buffer made = {};
    if (size) check(weir_buffer_alloc(device_at(-1).handle, WEIR_MEMORY_PINNED, size, &made));
    return owner_of(made, size ? pointer_to_new(made) : nullptr, c10::kCPU);
  }

  bool record_event(void *pointer, void * /*unused*/, c10::Stream stream) override {
    if (!is_pinned(pointer)) return false;
    check(weir_buffer_use(place_of(pointer).buffer, handle_of(stream), WEIR_READ_WRITE));
    return true;
  }

  at::HostStats get_stats() override {
    weir_memory_stats pool = stats_of(-1, WEIR_MEMORY_PINNED);
    at::HostStats stats;
    stats.active_bytes = in_use_of(pool);
    stats.allocated_bytes = reserved_of(pool);
    return stats;
  }

  void copy_data(void *to, const void *from, size_t size) const override { default_copy_data(to, from, size); }
  void empty_cache() override { trim_devices(); }
  void reset_accumulated_stats() override { reset_stats(-1, WEIR_MEMORY_PINNED, WEIR_RESET_TOTALS); }
  void reset_peak_stats() override { reset_stats(-1, WEIR_MEMORY_PINNED, WEIR_RESET_PEAKS); }
};

}  // namespace

c10::Allocator *device_allocator() {
  static auto *only = new pool_allocator;
  return only;
}

c10::Allocator *pinned_allocator() {
  static auto *only = new host_allocator;
  return only;
}

weir_buffer allocate_buffer(const device &on, size_t size, void **out_pointer) {
  weir_buffer made = {};
  weir_status status = weir_buffer_alloc_on(current_stream(on), WEIR_MEMORY_DEVICE, size, &made);
  if (status == WEIR_OUT_OF_MEMORY) refused_allocations[on.index]++;
  check(status);
  *out_pointer = pointer_to_new(made);
  return made;
}

c10::Storage allocate_storage(const device &on, size_t size) {
  return {c10::Storage::use_byte_size_t(), size, allocate_data(on, size), device_allocator(), true};
}

void resize_storage(const c10::Storage &resized, size_t size) {
  TORCH_CHECK(resized.resizable(), "Trying to resize storage that is not resizable");
  const device &on = device_at(resized.device().index());
  c10::DataPtr fresh = allocate_data(on, size);
  if (resized.data()) copy_bytes(on, fresh.get(), resized.data(), std::min(size, resized.nbytes()));
  resized.set_data_ptr_noswap(std::move(fresh));
  resized.set_nbytes(size);
}

void *writable_data(const c10::Storage &written) {
  if (!c10::impl::cow::is_cow_data_ptr(written.data_ptr())) return written.mutable_data();
  c10::DeviceGuard its_own(written.device());
  return written.mutable_data();
}

bool is_pinned(const void *pointer) {
  weir_buffer found = {};
  weir_buffer_info info = {};
  info.size = sizeof info;
  return weir_buffer_find(pointer, &found, nullptr) == WEIR_OK && weir_buffer_get_info(found, &info) == WEIR_OK &&
         info.memory == WEIR_MEMORY_PINNED && !info.wrapped;
}

void use_until_freed(const void *pointer, const c10::Stream &stream) {
  if (pointer) check(weir_buffer_use_until_release(place_of(pointer).buffer, handle_of(stream)));
}

place place_of(const void *pointer) {
  place found = {};
  TORCH_CHECK(weir_buffer_find(pointer, &found.buffer, &found.offset) == WEIR_OK,
              "weir: a tensor has no memory on the device; its storage may have been freed or resized");
  return found;
}

place place_to_write(const at::Tensor &tensor) {
  writable_data(tensor.storage());
  return place_of(tensor.const_data_ptr());
}

// Another thread may make the process's first recovery while the work is being queued.
void queue_reading(weir_stream stream, c10::ArrayRef<weir_buffer> read, c10::function_ref<void()> work) {
  auto await_writes = [&] {
    if (!has_lost_work()) return false;
    for (weir_buffer each : is_capturing(stream) ? c10::ArrayRef<weir_buffer>() : read)
      check(weir_stream_wait_buffer(stream, each, WEIR_READ));
    return true;
  };
  bool has_waited = await_writes();
  work();
  if (!has_waited) await_writes();
}

void register_allocators() {
  c10::SetAllocator(WEIR, device_allocator());
  at::setHostAllocator(WEIR, static_cast<at::HostAllocator *>(pinned_allocator()));
}

}  // namespace weir_torch
