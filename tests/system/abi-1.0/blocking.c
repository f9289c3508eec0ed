/* A Weir plugin of the blocking tier. Each entry does its work before it returns; the core adds streams, events, timing
 * and fills, checks every argument, and calls one entry at a time.
 *
 * The device here is simulated with host memory. Replace the lines marked DRIVER with calls to yours, and run
 * `make conform` after each step. weir/plugin.h describes every entry. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <weir/plugin.h>

static const weir_host *host;

static uint64_t memory_size(void) { return (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE); }

/* Start the driver here. If it is not installed, return host->fail(WEIR_UNAVAILABLE, "what to install"). */
static weir_status device_count(uint32_t *out_count) {
  *out_count = 1; /* DRIVER */
  return WEIR_OK;
}

static weir_status device_describe(weir_plugin_device *device, weir_device_info *info) {
  (void)snprintf(info->name, sizeof info->name, "Simulated device %u", device->index); /* DRIVER */
  info->kind = WEIR_DEVICE_OTHER; /* `auto` takes a GPU or ACCELERATOR before the cpu */
  info->memory_total = memory_size();
  return WEIR_OK;
}

/* The handle is yours to choose. With no address the memory is opaque, and is reached by copies only. */
static weir_status memory_alloc(weir_plugin_device *device, weir_memory memory, size_t size, void **out_handle,
                                void **out_address) {
  (void)device, (void)memory, (void)out_address;
  *out_handle = size <= memory_size() ? malloc(size) : NULL; /* DRIVER */
  if (!*out_handle) return host->fail(WEIR_OUT_OF_MEMORY, "the device has no room for %zu bytes", size);
  return WEIR_OK;
}

static weir_status memory_free(weir_plugin_device *device, weir_memory memory, void *handle, size_t size) {
  (void)device, (void)memory, (void)size;
  free(handle); /* DRIVER */
  return WEIR_OK;
}

/* A place with a device is one of your handles and an offset. One without is an address on the host. */
static weir_status copy(weir_plugin_device *device, void *queue, const weir_place *dst, const weir_place *src,
                        size_t size) {
  (void)device, (void)queue;
  if (!src->device) {
    memcpy((char *)dst->handle + dst->offset, src->address, size); /* DRIVER: host to device */
  } else if (!dst->device) {
    memcpy(dst->address, (char *)src->handle + src->offset, size); /* DRIVER: device to host */
  } else {
    memcpy((char *)dst->handle + dst->offset, (char *)src->handle + src->offset, size); /* DRIVER: on the device */
  }
  return WEIR_OK;
}

static const weir_plugin table = {
    WEIR_PLUGIN_HEADER("example"), .device_count = device_count, .device_describe = device_describe,
    .alloc = memory_alloc,         .free = memory_free,          .copy = copy,
};

const weir_plugin *weir_plugin_entry(const weir_host *services) {
  host = services;
  return &table;
}
