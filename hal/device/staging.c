/* Lending a device's staging rings to its streams. */
#include "device/staging.h"

#include <stdlib.h>

enum { MOST_RINGS = 256, MOST_REFUSALS = 256, RING_BYTES = 2 * STAGING_HALF };

/* Rings leave most of a device's allocations, and of its memory, to buffers. */
static uint64_t most_rings(const weir_device_info *limits) {
  uint64_t most = limits->max_allocations ? MIN(limits->max_allocations / 4, MOST_RINGS) : MOST_RINGS;
  return limits->memory_total ? MIN(most, limits->memory_total / 16 / RING_BYTES) : most;
}

staging_ring *staging_ring_borrow(device *owner) {
  lock_take(&owner->slot.lock);
  staging_ring *self = owner->staging_rings;
  bool may_make = !self && owner->staging_ring_count < most_rings(&owner->info) && allocations_left(owner) &&
                  owner->staging_refusals < MOST_REFUSALS; /* so that a driver with no room is not asked for ever */
  if (self) owner->staging_rings = self->next;
  owner->staging_ring_count += may_make;
  lock_drop(&owner->slot.lock);
  if (!may_make) return self;
  KEEP_ERROR();
  self = calloc(1, sizeof *self);
  if (self && allocation_create(owner, WEIR_MEMORY_PINNED, (segment){.size = RING_BYTES}, &self->memory) == WEIR_OK)
    return self;
  free(self);
  lock_take(&owner->slot.lock);
  owner->staging_ring_count--;
  owner->staging_refusals++;
  lock_drop(&owner->slot.lock);
  return NULL;
}

void staging_ring_give_back(device *owner, staging_ring *used) {
  if (!used) return;
  lock_take(&owner->slot.lock);
  *used = (staging_ring){.memory = used->memory, .next = owner->staging_rings};
  owner->staging_rings = used;
  lock_drop(&owner->slot.lock);
}

uint32_t staging_rings_count(device *owner) {
  lock_take(&owner->slot.lock);
  uint32_t count = owner->staging_ring_count;
  lock_drop(&owner->slot.lock);
  return count;
}

allocation *staging_ring_evict(device *owner) {
  lock_take(&owner->slot.lock);
  staging_ring *idle = owner->staging_rings;
  if (idle) {
    owner->staging_rings = idle->next;
    owner->staging_ring_count--;
  }
  lock_drop(&owner->slot.lock);
  allocation *memory = idle ? idle->memory : NULL;
  free(idle);
  return memory;
}

void staging_rings_destroy(device *owner) {
  for (allocation *each = NULL; (each = staging_ring_evict(owner));) allocation_destroy(each);
  owner->staging_ring_count = owner->staging_refusals = 0;
}
