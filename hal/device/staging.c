/* Lending a device's staging rings to its streams. */
#include "device/staging.h"

#include <stdlib.h>

enum { MOST_RINGS = 256 };

staging_ring *staging_ring_borrow(device *owner) {
  lock_take(&owner->slot.lock);
  staging_ring *self = owner->staging_rings;
  bool may_make = !self && owner->staging_ring_count < MOST_RINGS;
  if (self) owner->staging_rings = self->next;
  owner->staging_ring_count += may_make; /* a failure counts too, so that a driver with no room is not asked for ever */
  lock_drop(&owner->slot.lock);
  if (!may_make || !(self = calloc(1, sizeof *self))) return self;
  KEEP_ERROR();
  if (allocation_create(owner, WEIR_MEMORY_PINNED, (segment){.size = 2 * STAGING_HALF}, &self->memory) == WEIR_OK)
    return self;
  free(self);
  return NULL;
}

void staging_ring_give_back(device *owner, staging_ring *used) {
  if (!used) return;
  lock_take(&owner->slot.lock);
  *used = (staging_ring){.memory = used->memory, .next = owner->staging_rings};
  owner->staging_rings = used;
  lock_drop(&owner->slot.lock);
}

void staging_rings_destroy(device *owner) {
  for (staging_ring *each = NULL; (each = owner->staging_rings); free(each)) {
    owner->staging_rings = each->next;
    allocation_destroy(each->memory);
  }
  owner->staging_ring_count = 0;
}
