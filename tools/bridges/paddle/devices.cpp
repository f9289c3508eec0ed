// Paddle's device 0 is the one that WEIR_DEVICE selects. The others of its backend follow in turn.
#include <algorithm>
#include <atomic>
#include <numeric>

#include "bridge.h"
#include "handles.h"

namespace {

// Paddle keeps a device's number in a signed byte.
constexpr size_t MOST_DEVICES = 127;

// None of these has a destructor, since Paddle still calls in while the process exits.
weir_device_info selected;
weir_device first;
size_t device_count;
uint32_t backend_count;
std::atomic<uint64_t> device_ids[MOST_DEVICES], own_stream_ids[MOST_DEVICES];
thread_local int current_device;

weir_status select(size_t number, weir_device *out_device) {
  return weir_device_select_sibling(first, (selected.index + number) % backend_count, out_device);
}

weir_status find_devices() {
  selected.size = sizeof selected;
  TRY(weir_device_select(nullptr, &first));
  TRY(weir_device_get_info(first, &selected));
  TRY(weir_backend_count_devices(selected.backend, &backend_count));
  device_count = std::min<size_t>(backend_count, MOST_DEVICES);
  return WEIR_OK;
}

C_Status memory_stats(C_Device device, size_t *out_total, size_t *out_free) {
  weir_device_info info = {};
  weir_memory_stats used = {};
  info.size = sizeof info;
  used.size = sizeof used;
  weir_status status = weir_device_get_info(device_of(device), &info);
  if (status == WEIR_OK) status = weir_device_get_memory_stats(device_of(device), WEIR_MEMORY_DEVICE, &used);
  *out_total = info.memory_total;
  // Not every plugin knows what is free.
  *out_free = info.memory_free ? info.memory_free : info.memory_total - std::min(info.memory_total, used.in_use);
  return outcome(status);
}

}  // namespace

const char *open_devices() {
  outcome(find_devices());
  return selected.backend;
}

// Each is opened at its first use, since a context costs memory on a device that another process may need.
weir_device device_of(C_Device device) {
  auto number = static_cast<size_t>(device->id);
  weir_device handle = {number < device_count ? device_ids[number].load() : 0};
  if (handle.id || number >= device_count || outcome(select(number, &handle)) != C_SUCCESS) return handle;
  // Paddle has a cache of its own, and what it frees should reach the driver.
  outcome(weir_device_set_memory_cap(handle, WEIR_MEMORY_DEVICE, 0));
  device_ids[number] = handle.id;
  return handle;
}

weir_status own_stream_of(C_Device device, weir_stream *out_stream) {
  weir_device owner = device_of(device);
  if (!owner.id) return weir_fail(WEIR_UNAVAILABLE, "Paddle asked for a device that cannot be opened");
  std::atomic<uint64_t> &kept = own_stream_ids[device->id];
  weir_stream made = {};
  if ((out_stream->id = kept)) return WEIR_OK;
  weir_stream_desc desc = {sizeof desc, "Paddle's blocking copies", WEIR_PRIORITY_NORMAL, WEIR_ROLE_TRANSFER, 0, 0};
  TRY(weir_stream_create(owner, &desc, &made));
  note(made);
  if (!kept.compare_exchange_strong(out_stream->id, made.id)) return drop(made);
  *out_stream = made;
  return WEIR_OK;
}

void add_devices(C_DeviceInterface *table) {
  table->get_device_count = [](size_t *out_count) { return *out_count = device_count, C_SUCCESS; };
  table->get_device_list = [](size_t *out_ids) { return std::iota(out_ids, out_ids + device_count, 0), C_SUCCESS; };
  table->set_device = [](C_Device device) { return current_device = device->id, C_SUCCESS; };
  table->get_device = [](C_Device out_device) { return out_device->id = current_device, C_SUCCESS; };
  table->synchronize_device = [](C_Device device) { return outcome(sync_device(device_of(device))); };
  table->device_memory_stats = memory_stats;
  table->device_min_chunk_size = [](C_Device, size_t *out_alignment) {
    return *out_alignment = DEVICE_ALIGNMENT, C_SUCCESS;
  };
}
