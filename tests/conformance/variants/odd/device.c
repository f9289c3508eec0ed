/* Describes the odd device, and keeps the accounts of its memory. */
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "odd.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct { uint64_t bytes, pinned, allocations; } taken[MOST_DEVICES];

void pause_for(uint64_t ns) {
  struct timespec left = {(time_t)(ns / 1000000000), (long)(ns % 1000000000)};
  while (ns && nanosleep(&left, &left) != 0 && errno == EINTR) continue;
}

const traits *enter(const weir_plugin_device *device) {
  pause_for(traits_of[device->index].call_us * 1000);
  return &traits_of[device->index];
}

static void describe_kernels(const traits *is, weir_device_info *info) {
  for (int axis = 0; axis < 3; axis++) {
    if (is->groups) info->max_groups[axis] = (uint32_t)is->groups;
    if (is->group_items) info->max_group_size[axis] = (uint32_t)is->group_items;
    if (is->flat && axis) info->max_groups[axis] = info->max_group_size[axis] = 1;
  }
  if (is->group_items) info->max_group_items = is->group_items;
  if (is->group_items) info->subgroup_size = 1;
  if (is->no_scratch) info->max_shared_bytes = 0;
  if (is->no_kernels) info->module_format[0] = '\0';
  if (is->value_bytes) info->max_value_bytes = (uint32_t)is->value_bytes;
  if (is->range_alignment) info->range_alignment = (uint32_t)is->range_alignment;
}

static void describe_peers(uint32_t index, weir_device_info *info) {
  memset(info->peers, 0, sizeof info->peers);
  for (uint32_t other = 0; other < traits_of->devices; other++) {
    if (other != index && traits_of[other].island == traits_of[index].island) info->peers[0] |= 1U << other;
  }
  if (!info->peers[0]) info->capabilities &= ~WEIR_CAP_PEER_COPY;
}

static void describe_room(uint32_t index, weir_device_info *info) {
  const traits *is = &traits_of[index];
  info->max_allocation_bytes = is->largest;
  info->max_allocations = (uint32_t)is->allocations;
  info->max_queues = (uint32_t)is->queues;
  if (!is->memory) return;
  info->memory_total = is->memory;
  pthread_mutex_lock(&lock);
  info->memory_free = is->memory - taken[index].bytes;
  pthread_mutex_unlock(&lock);
}

weir_status odd_describe(weir_plugin_device *device, weir_device_info *info) {
  const traits *is = &traits_of[device->index];
  weir_status status = cpu->device_describe(device, info);
  (void)snprintf(info->name, sizeof info->name, "Odd device %u", device->index);
  info->kind = WEIR_DEVICE_OTHER;
  if (is->no_suballocation) info->capabilities &= ~WEIR_CAP_SUBALLOCATION;
  if (is->no_unified) info->capabilities &= ~WEIR_CAP_UNIFIED_MEMORY;
  if (is->no_pinned) info->capabilities &= ~WEIR_CAP_PINNED_MEMORY;
  if (is->opaque) info->capabilities &= ~(WEIR_CAP_ADDRESSES | WEIR_CAP_HOST_ACCESS);
  describe_kernels(is, info);
  describe_peers(device->index, info);
  if (traits_of->undeclared) info->memory_total = info->memory_free = 0;
  if (!traits_of->undeclared) describe_room(device->index, info);
  return status;
}

static uint64_t in_pages(const traits *is, uint64_t size) {
  return is->page ? (size + is->page - 1) / is->page * is->page : size;
}

/* Returns what the device is short of, or NULL. */
static const char *take_room(uint32_t index, weir_memory memory, size_t size) {
  const traits *is = &traits_of[index];
  uint64_t bytes = in_pages(is, size), pinned = memory == WEIR_MEMORY_PINNED ? bytes : 0;
  if (is->largest && memory != WEIR_MEMORY_PINNED && size > is->largest) return "room in one allocation";
  if (is->memory && bytes > is->memory - taken[index].bytes) return "memory";
  if (is->pinned && pinned > is->pinned - taken[index].pinned) return "pinned memory";
  if (is->allocations && taken[index].allocations == is->allocations) return "allocations";
  taken[index].bytes += bytes;
  taken[index].pinned += pinned;
  taken[index].allocations++;
  return NULL;
}

static void give_room_back(uint32_t index, weir_memory memory, size_t size) {
  uint64_t bytes = in_pages(&traits_of[index], size);
  pthread_mutex_lock(&lock);
  taken[index].bytes -= bytes;
  taken[index].pinned -= memory == WEIR_MEMORY_PINNED ? bytes : 0;
  taken[index].allocations--;
  pthread_mutex_unlock(&lock);
}

weir_status odd_alloc(weir_plugin_device *device, weir_memory memory, size_t size, void **out_handle,
                      void **out_address) {
  const traits *is = enter(device);
  if ((is->no_unified && memory == WEIR_MEMORY_UNIFIED) || (is->no_pinned && memory == WEIR_MEMORY_PINNED))
    return services->fail(WEIR_UNSUPPORTED, "device %u does not have that kind of memory", device->index);
  pthread_mutex_lock(&lock);
  const char *lacking = take_room(device->index, memory, size);
  pthread_mutex_unlock(&lock);
  if (lacking) return services->fail(WEIR_OUT_OF_MEMORY, "the device has no more %s for %zu bytes", lacking, size);
  weir_status status = cpu->alloc(device, memory, size, out_handle, out_address);
  if (status != WEIR_OK) give_room_back(device->index, memory, size);
  if (is->opaque && memory == WEIR_MEMORY_DEVICE) *out_address = NULL;
  return status;
}

weir_status odd_free(weir_plugin_device *device, weir_memory memory, void *handle, size_t size) {
  enter(device);
  give_room_back(device->index, memory, size);
  return cpu->free(device, memory, handle, size);
}
