/* Allocating, wrapping and freeing memory through a plugin. */
#include "device/allocation.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "base/setting.h"
#include "device/driver.h"

/* The default cap on cached memory that the host needs too. A GPU's own memory has no cap. */
#define HOST_CAP ((uint64_t)1 << 30)

static spinlock on_host_lock;
static tree on_host;

bool allocations_contain(const void *address, size_t size) {
  lock_take(&on_host_lock);
  bool found = tree_next_overlap(&on_host, (uintptr_t)address, (uintptr_t)address + size, (tree_place){0});
  lock_drop(&on_host_lock);
  return found;
}

void allocations_after_fork(void) {
  on_host = (tree){0};
  lock_reset(&on_host_lock);
}

static void list_addresses(allocation *self, void (*change)(tree *set, tree_node *node)) {
  if (!self->host_access) return;
  lock_take(&on_host_lock);
  self->addresses.start = (uintptr_t)self->place.address;
  self->addresses.end = self->addresses.start + self->segment.size;
  change(&on_host, &self->addresses);
  lock_drop(&on_host_lock);
}

weir_status allocation_init(allocation *self, device *owner, weir_memory memory) {
  self->segment.size = 0;
  self->is_wrapped = false;
  self->device = owner;
  self->device_memory_of = NULL;
  self->place = (weir_place){.memory = memory};
  self->host_access = memory != WEIR_MEMORY_DEVICE || device_can(owner, WEIR_CAP_HOST_ACCESS);
  return memory == WEIR_MEMORY_UNIFIED ? device_require(owner, WEIR_CAP_UNIFIED_MEMORY, "unified memory") : WEIR_OK;
}

static weir_status count_allocation(device *owner) {
  uint32_t most = owner->info.max_allocations;
  for (uint32_t alive = load_relaxed(&owner->allocations); !most || alive < most;) {
    if (atomic_compare_exchange_weak(&owner->allocations, &alive, alive + 1)) return WEIR_OK;
  }
  return device_error(owner, error_set(WEIR_LIMIT_EXCEEDED, "all of its %" PRIu32 " allocations are in use", most));
}

static void give_to_plugin(allocation *self) {
  DRIVER_RELEASE(self->device, free, self->place.memory, self->place.handle, self->segment.size);
  atomic_fetch_sub(&self->device->allocations, 1);
}

static weir_status take_from_plugin(allocation *self) {
  device *owner = self->device;
  weir_place *place = &self->place;
  TRY(count_allocation(owner));
  weir_status status = DRIVER(owner, alloc, place->memory, self->segment.size, &place->handle, &place->address);
  if (status != WEIR_OK) atomic_fetch_sub(&owner->allocations, 1);
  /* A limit that the device has not declared is one more way to have no room. */
  return status == WEIR_LIMIT_EXCEEDED ? (error_of_thread()->status = WEIR_OUT_OF_MEMORY) : status;
}

static weir_status allocate(allocation *self) {
  device *owner = self->device;
  weir_place *place = &self->place;
  size_t size = self->segment.size;
  if (!is_plugin_memory(owner, place->memory)) {
    return posix_memalign(&place->address, HEAP_ALIGNMENT, size) == 0 ? WEIR_OK : error_no_memory("it");
  }
  TRY(take_from_plugin(self));
  if (self->host_access && !place->address) {
    give_to_plugin(self);
    return driver_failed(owner, "alloc",
                         error_from_plugin(WEIR_FAILED, "it gave no address for memory that the host must reach"));
  }
  place->device = &owner->port.plugin;
  if (place->memory == WEIR_MEMORY_DEVICE) self->device_memory_of = owner;
  return WEIR_OK;
}

weir_status allocation_create(device *owner, weir_memory memory, segment planned, allocation **out_allocation) {
  allocation *self = malloc(sizeof *self);
  if (!self) return error_no_memory("the record of an allocation");
  weir_status status = allocation_init(self, owner, memory);
  self->segment = planned;
  store_relaxed(&self->names, NULL);
  if (status == WEIR_OK) status = allocate(self);
  if (status == WEIR_OK) list_addresses(self, tree_insert);
  if (status != WEIR_OK) free(self);
  *out_allocation = status == WEIR_OK ? self : NULL;
  return status;
}

char *names_reserve(size_t size) {
  void *names = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return names == MAP_FAILED ? NULL : names;
}

void names_give_back(char *names, size_t size) {
  if (names) munmap(names, size);
}

static void free_memory(allocation *self) {
  names_give_back(load_relaxed(&self->names), self->segment.size);
  list_addresses(self, tree_remove);
  if (self->place.device) {
    give_to_plugin(self);
  } else {
    free(self->place.address);
  }
}

void allocation_destroy(allocation *self) {
  free_memory(self);
  free(self);
}

static void run_freeing(deferred_work *freeing, worker *runner) {
  (void)runner;
  free_memory(CONTAINER_OF(freeing, allocation, freeing));
}

/* Not reached once the process exits, so memory that the driver never got back stays on record for leak checkers. */
static void end_freeing(deferred_work *freeing) {
  allocation *self = CONTAINER_OF(freeing, allocation, freeing);
  device_release(self->device);
  free(self);
}

void allocation_discard(allocation *self) {
  if (device_frees_at_once(self->device)) {
    allocation_destroy(self);
    return;
  }
  device_retain(self->device);
  self->freeing = (deferred_work){.kind = DEFERRED_FREE, .run = run_freeing, .done = end_freeing};
  deferred_start(&self->freeing, NULL);
}

weir_status allocation_wrap(allocation *self, void *address, size_t size) {
  device *owner = self->device;
  weir_place *place = &self->place;
  if (place->memory != WEIR_MEMORY_PINNED) TRY(device_require(owner, WEIR_CAP_WRAP_MEMORY, "way to wrap that memory"));
  if (!size) return WEIR_OK;
  place->address = address;
  self->is_wrapped = true;
  self->segment.size = size;
  if (!is_plugin_memory(owner, place->memory) || !device_can(owner, WEIR_CAP_WRAP_MEMORY)) return WEIR_OK;
  weir_status status = DRIVER(owner, wrap, place->memory, address, size, &place->handle);
  if (status == WEIR_OK) place->device = &owner->port.plugin;
  if (status != WEIR_OK) place->handle = NULL;
  return status == WEIR_UNSUPPORTED && place->memory == WEIR_MEMORY_PINNED ? WEIR_OK : status;
}

void allocation_unwrap(allocation *self) {
  if (self->place.device && self->device->driver->unwrap) {
    DRIVER_RELEASE(self->device, unwrap, self->place.memory, self->place.handle);
  }
}

/* A program may assume that an opaque buffer with an allocation of its own starts at offset 0, so it gets no zone
 * before it. */
static void leave_guard_zones(heap *self, const device *owner, weir_memory memory) {
  if (!observing() || !observers.check) return;
  bool may_move = memory != WEIR_MEMORY_DEVICE || device_can(owner, WEIR_CAP_ADDRESSES) ||
                  device_can(owner, WEIR_CAP_SUBALLOCATION);
  self->lead = may_move ? MAX(GUARD_BYTES, owner->info.range_alignment) : 0;
  self->padding = self->lead + round_up(GUARD_BYTES, self->alignment);
}

static void keep_to_limits(heap *self, const weir_device_info *limits, weir_memory memory) {
  enum { SMALLEST_GRANULE = 16 << 10, FEWEST_GRANULES = 64 };
  if (self->splits) self->alignment = MAX(self->alignment, limits->range_alignment);
  if (limits->max_allocation_bytes && memory != WEIR_MEMORY_PINNED) self->largest = limits->max_allocation_bytes;
  /* Rounding up must not take much of a small device. */
  while (limits->memory_total && self->granule > MAX(limits->memory_total / FEWEST_GRANULES, SMALLEST_GRANULE))
    self->granule /= 2;
}

weir_status heaps_open(device *owner) {
  bool caches = true;
  TRY(setting_flag("WEIR_POOL", &caches));
  bool apart = owner->info.kind == WEIR_DEVICE_GPU || owner->info.kind == WEIR_DEVICE_ACCELERATOR;
  /* A CPU's total is the host's, which a cgroup may have made small. */
  bool knows_host = owner->info.kind == WEIR_DEVICE_CPU && owner->info.memory_total;
  uint64_t host_cap = knows_host ? MIN(HOST_CAP, owner->info.memory_total / 4) : HOST_CAP;
  pthread_mutex_init(&owner->growing, NULL);
  store_relaxed(&owner->allocations, 0);
  for (weir_memory memory = 0; memory < MEMORY_KINDS; memory++) {
    heap_init(&owner->heaps[memory], caches,
              device_can(owner, WEIR_CAP_SUBALLOCATION) || !is_plugin_memory(owner, memory),
              apart && memory == WEIR_MEMORY_DEVICE ? UINT64_MAX : host_cap);
    keep_to_limits(&owner->heaps[memory], &owner->info, memory);
    leave_guard_zones(&owner->heaps[memory], owner, memory);
  }
  return WEIR_OK;
}

void heaps_close(device *owner) {
  for (heap *each = owner->heaps; each < owner->heaps + MEMORY_KINDS; each++) {
    for (segment *idle = NULL; (idle = heap_evict(each));) allocation_destroy(CONTAINER_OF(idle, allocation, segment));
    assert(!each->in_use && !each->pending && !load_relaxed(&each->unused) && !each->arena_count);
  }
}
