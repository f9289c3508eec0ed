/* Memory that a driver or the host allocated, or that the program owns. It outlasts every command that points at it. */
#ifndef DEVICE_ALLOCATION_H
#define DEVICE_ALLOCATION_H

#include "device/device.h"

/* Under the checker, the room on each side of a buffer: see submit/guard.h. */
enum { GUARD_BYTES = 4 * HEAP_ALIGNMENT };

typedef struct allocation {
  segment segment;
  device *device;
  weir_place place;               /* of its first byte; without a device if the plugin does not know this memory */
  const device *device_memory_of; /* its device if it is device memory, or else NULL */
  bool host_access;
  bool is_wrapped; /* and so a part of its buffer's record, and of no heap */
  deferred_work freeing;
  tree_node addresses;   /* if the host can reach it, and it is not wrapped */
  _Atomic(char *) names; /* of opaque memory: addresses that are reserved for its bytes (M13), or NULL */
} allocation;

static inline allocation *allocation_of(const chunk *part) { return CONTAINER_OF(part->segment, allocation, segment); }

HOT_INLINE weir_place place_plus(weir_place place, size_t offset) {
  if (place.device) place.offset += offset;
  if (place.address) place.address = (char *)place.address + offset;
  return place;
}

/* INVALID_ARGUMENT for a number that is no kind of memory. */
static inline weir_status check_memory_kind(weir_memory memory) {
  if (LIKELY(memory >= 0 && memory < MEMORY_KINDS)) return WEIR_OK;
  return error_set(WEIR_INVALID_ARGUMENT, "%d is not a kind of memory", (int)memory);
}

static inline const char *memory_name(weir_memory memory) {
  return memory == WEIR_MEMORY_DEVICE ? "device" : memory == WEIR_MEMORY_PINNED ? "pinned" : "unified";
}

/* An allocation of nothing. UNSUPPORTED if the device lacks that kind of memory. */
weir_status allocation_init(allocation *self, device *owner, weir_memory memory);

/* Where the driver has no pinned memory, ordinary host memory stands in. */
static inline bool is_plugin_memory(const device *owner, weir_memory memory) {
  return memory != WEIR_MEMORY_PINNED || device_can(owner, WEIR_CAP_PINNED_MEMORY);
}

/* How many more the device has declared that it gives; UINT32_MAX if it has declared no limit. */
static inline uint32_t allocations_left(const device *owner) {
  return owner->info.max_allocations ? owner->info.max_allocations - load_relaxed(&owner->allocations) : UINT32_MAX;
}

/* LIMIT_EXCEEDED, with no call of the plugin, if none is left. */
weir_status allocation_create(device *owner, weir_memory memory, segment planned, allocation **out_allocation);
void allocation_destroy(allocation *self);

/* Destroys it on a worker, unless the free is sure to be quick. */
void allocation_discard(allocation *self);

/* Reserves `size` addresses that fault; NULL if there are none. */
char *names_reserve(size_t size);
void names_give_back(char *names, size_t size);

/* Whether any of those addresses of the host lies in memory that allocation_create gave. */
bool allocations_contain(const void *address, size_t size);
void allocations_after_fork(void);

weir_status allocation_wrap(allocation *self, void *address, size_t size);
void allocation_unwrap(allocation *self);

/* Sets up the heaps of a device that is described, and empties those of one that nothing uses. */
weir_status heaps_open(device *owner);
void heaps_close(device *owner);

#endif
