#include "core/memory.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/sized.h"
#include "core/driver.h"
#include "sched/wait.h"

enum { ALIGNMENT = 256 };

static const char *const kind_names[MEMORY_KINDS] = {"device", "pinned", "unified"};

weir_status check_memory_kind(weir_memory memory) {
  if (memory >= 0 && memory < MEMORY_KINDS) return WEIR_OK;
  return error_set(WEIR_INVALID_ARGUMENT, "%" PRId32 " is not a kind of memory", memory);
}

static weir_memory_stats *lock_stats(const buffer *self) {
  lock_take(&self->resource.device->stats_lock);
  return &self->resource.device->stats[self->place.memory];
}

static void unlock_stats(const buffer *self) { lock_drop(&self->resource.device->stats_lock); }

static weir_status check_supported(buffer *self) {
  device *owner = self->resource.device;
  self->host_access = self->place.memory != WEIR_MEMORY_DEVICE || device_can(owner, WEIR_CAP_HOST_ACCESS);
  return self->place.memory == WEIR_MEMORY_UNIFIED ? device_require(owner, WEIR_CAP_UNIFIED_MEMORY, "unified memory")
                                                   : WEIR_OK;
}

/* Where the driver has no pinned memory, ordinary host memory stands in. */
static bool is_plugin_memory(const buffer *self) {
  return self->place.memory != WEIR_MEMORY_PINNED || device_can(self->resource.device, WEIR_CAP_PINNED_MEMORY);
}

static weir_status allocate_once(buffer *self) {
  device *owner = self->resource.device;
  weir_place *place = &self->place;
  if (self->size > PTRDIFF_MAX) return error_set(WEIR_OUT_OF_MEMORY, "that is more than any address space holds");
  if (!is_plugin_memory(self)) {
    return posix_memalign(&place->address, ALIGNMENT, self->size) == 0 ? WEIR_OK : error_no_memory("it");
  }
  place->handle = place->address = NULL;
  TRY(DRIVER(owner, alloc, place->memory, self->size, &place->handle, &place->address));
  if (self->host_access && !place->address) {
    DRIVER_RELEASE(owner, free, place->memory, place->handle, self->size);
    return driver_failed(owner, "alloc",
                         error_set(WEIR_FAILED, "it gave no address for memory that the host must reach"));
  }
  place->device = &owner->port.plugin;
  return WEIR_OK;
}

static bool has_pending_memory(device *owner) {
  uint64_t pending = 0;
  lock_take(&owner->stats_lock);
  for (size_t kind = 0; kind < MEMORY_KINDS; kind++) pending += owner->stats[kind].pending;
  lock_drop(&owner->stats_lock);
  return pending > 0;
}

weir_status memory_allocate(buffer *self) {
  TRY(check_supported(self));
  if (!self->size) return WEIR_OK;
  bool frees_pending = has_pending_memory(self->resource.device);
  weir_status status = allocate_once(self);
  /* Memory that is on its way back to the driver is worth waiting for. */
  if (status == WEIR_OUT_OF_MEMORY && frees_pending && !wait_would_deadlock()) {
    status = wait_once(resources_due(), WEIR_FOREVER);
    if (status == WEIR_OK) status = allocate_once(self);
  }
  if (status != WEIR_OK)
    return error_prefix(status, "%zu bytes of %s memory", self->size, kind_names[self->place.memory]);

  weir_memory_stats *stats = lock_stats(self);
  stats->in_use += self->size;
  stats->driver_allocs++;
  stats->peak_in_use = MAX(stats->peak_in_use, stats->in_use);
  stats->peak_reserved = MAX(stats->peak_reserved, stats->in_use + stats->pending + stats->cached);
  unlock_stats(self);
  return WEIR_OK;
}

weir_status memory_wrap(buffer *self, void *address) {
  device *owner = self->resource.device;
  weir_place *place = &self->place;
  TRY(check_supported(self));
  if (place->memory != WEIR_MEMORY_PINNED) TRY(device_require(owner, WEIR_CAP_WRAP_MEMORY, "way to wrap that memory"));
  if (!self->size) return WEIR_OK;
  place->address = address;
  if (!is_plugin_memory(self) || !device_can(owner, WEIR_CAP_WRAP_MEMORY)) return WEIR_OK;
  weir_status status = DRIVER(owner, wrap, place->memory, address, self->size, &place->handle);
  if (status == WEIR_OK) place->device = &owner->port.plugin;
  if (status != WEIR_OK) place->handle = NULL;
  return status == WEIR_UNSUPPORTED && place->memory == WEIR_MEMORY_PINNED ? WEIR_OK : status;
}

void memory_retire(buffer *self) {
  if (self->wrapped) return;
  weir_memory_stats *stats = lock_stats(self);
  stats->in_use -= self->size;
  stats->pending += self->size;
  unlock_stats(self);
}

void memory_free(buffer *self) {
  device *owner = self->resource.device;
  const weir_place *place = &self->place;
  if (self->wrapped && place->device && owner->driver->unwrap)
    DRIVER_RELEASE(owner, unwrap, place->memory, place->handle);
  if (self->wrapped || !self->size) return;
  if (place->device) {
    DRIVER_RELEASE(owner, free, place->memory, place->handle, self->size);
  } else {
    free(place->address);
  }
  weir_memory_stats *stats = lock_stats(self);
  stats->pending -= self->size;
  stats->driver_frees++;
  unlock_stats(self);
}

static weir_status get_stats(weir_device handle, weir_memory memory, weir_memory_stats *out_stats) {
  device *owner = NULL;
  TRY(sized_clear("out_stats", out_stats));
  TRY(check_memory_kind(memory));
  TRY(device_borrow(handle, &owner));
  lock_take(&owner->stats_lock);
  sized_write(out_stats, &owner->stats[memory], sizeof *out_stats);
  lock_drop(&owner->stats_lock);
  device_release(owner);
  return WEIR_OK;
}

weir_status weir_device_get_memory_stats(weir_device device, weir_memory memory, weir_memory_stats *out_stats) {
  return API(get_stats(device, memory, out_stats));
}

static weir_status trim(weir_device handle) {
  if (!slot_peek(&device_table, handle.id)) return slot_error(&device_table, handle.id);
  return wait_once(resources_due(), WEIR_FOREVER);
}

weir_status weir_device_trim(weir_device device) { return API(trim(device)); }
