/* Creates, queries and releases Weir's objects, and fails the case if a call fails. */
#include "conformance/kit/objects.h"

#include <stdio.h>
#include <time.h>

#include "conformance/kit/opening.h"

void drop_stream(const weir_stream *stream) { OK(weir_stream_destroy(*stream)); }
void drop_event(const weir_event *event) { OK(weir_event_destroy(*event)); }
void drop_buffer(const weir_buffer *buffer) { OK(weir_buffer_release(*buffer)); }
void drop_module(const weir_module *module) { OK(weir_module_release(*module)); }

bool device_has(uint64_t capability) { return (target.info.capabilities & capability) == capability; }

void reselect_device(void) { OK(weir_device_select(target.selector, &target.device)); }

void need_any_thread(void) {
  if (target.plugin.flags & WEIR_PLUGIN_ONE_THREAD) case_skip("a plugin without WEIR_PLUGIN_ONE_THREAD");
}

weir_device other_backend(void) {
  weir_device device;
  if (strcmp(target.info.backend, "cpu") == 0) case_skip("a backend other than cpu");
  OK(weir_device_select("cpu", &device));
  return device;
}

uint32_t peer_index(void) { return target.info.index == 0; }

weir_device optional_peer(void) {
  weir_device peer;
  weir_status status = select_sibling(peer_index(), &peer);
  if (status != WEIR_NOT_FOUND) OK(status);
  return peer;
}

weir_device_info device_info(weir_device device) {
  weir_device_info info = {.size = sizeof info};
  OK(weir_device_get_info(device, &info));
  return info;
}

size_t memory_kinds(weir_memory out_kinds[3]) {
  out_kinds[0] = WEIR_MEMORY_DEVICE;
  out_kinds[1] = WEIR_MEMORY_PINNED;
  out_kinds[2] = WEIR_MEMORY_UNIFIED;
  return device_has(WEIR_CAP_UNIFIED_MEMORY) ? 3 : 2;
}

weir_memory memory_or_plain(weir_device device, weir_memory memory) {
  bool lacking = memory == WEIR_MEMORY_UNIFIED && !(device_info(device).capabilities & WEIR_CAP_UNIFIED_MEMORY);
  return lacking ? WEIR_MEMORY_DEVICE : memory;
}

const char *memory_name(weir_memory memory) {
  static const char *const names[] = {"device", "pinned", "unified"};
  return names[memory];
}

weir_stream new_stream(void) { return stream_on(target.device); }

weir_stream stream_on(weir_device device) {
  weir_stream stream;
  OK(weir_stream_create(device, NULL, &stream));
  return stream;
}

weir_stream named_stream(const char *name) { return described_stream((weir_stream_desc){.name = name}); }

weir_stream described_stream(weir_stream_desc desc) {
  weir_stream stream;
  desc.size = sizeof desc;
  OK(weir_stream_create(target.device, &desc, &stream));
  return stream;
}

static weir_event event_with(uint64_t flags) {
  weir_event event;
  OK(weir_event_create(flags, &event));
  return event;
}

weir_event new_event(void) { return event_with(0); }

weir_event timing_event(void) { return event_with(WEIR_EVENT_TIMING); }

weir_event held_event(void) {
  weir_event event = new_event();
  OK(weir_event_hold(event));
  return event;
}

weir_event recorded_event(weir_stream stream) {
  weir_event event = new_event();
  OK(weir_event_record(event, stream));
  return event;
}

weir_event hold_stream(weir_stream stream) {
  weir_event hold = held_event();
  OK(weir_stream_wait_event(stream, hold));
  return hold;
}

void await_standstill(weir_stream stream) {
  do EXPECT_PENDING(stream);
  while (!strstr(weir_last_error(), ", waiting for "));
}

weir_buffer new_buffer(size_t size) { return buffer_of(target.device, WEIR_MEMORY_DEVICE, size); }

weir_buffer buffer_of(weir_device device, weir_memory memory, size_t size) {
  weir_buffer buffer;
  OK(weir_buffer_alloc(device, memory, size, &buffer));
  return buffer;
}

weir_buffer buffer_on(weir_stream stream, size_t size) {
  weir_buffer buffer;
  OK(weir_buffer_alloc_on(stream, WEIR_MEMORY_DEVICE, size, &buffer));
  return buffer;
}

void *address_of(weir_buffer buffer) {
  void *address;
  OK(weir_buffer_address(buffer, &address));
  EXPECT(address, "expected a buffer to have an address, saw NULL");
  return address;
}

weir_stream_info stream_info(weir_stream stream) {
  weir_stream_info info = {.size = sizeof info};
  OK(weir_stream_get_info(stream, &info));
  return info;
}

weir_buffer_info buffer_info(weir_buffer buffer) {
  weir_buffer_info info = {.size = sizeof info};
  OK(weir_buffer_get_info(buffer, &info));
  return info;
}

weir_registry_counts object_counts(void) {
  weir_registry_counts counts = {.size = sizeof counts};
  OK(weir_registry_get_counts(&counts));
  return counts;
}

weir_memory_stats memory_stats(weir_memory memory) {
  weir_memory_stats stats = {.size = sizeof stats};
  OK(weir_device_get_memory_stats(target.device, memory, &stats));
  return stats;
}

uint64_t now_ns(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}
