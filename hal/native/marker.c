/* Keeping, reusing and destroying the markers of a stream. */
#include "native/marker.h"

#include <inttypes.h>
#include <stdlib.h>

#include "device/driver.h"

enum { MOST_SPARES = 256 };

/* ---- With the store's lock ---- */

static marker *pop_spare(marker_store *store) {
  marker *spare = store->first_spare;
  if (!spare) return NULL;
  store->first_spare = spare->next_spare;
  store->spare_count--;
  return spare;
}

static bool keep_as_spare(marker *self) {
  marker_store *store = self->store;
  if (self->failure || store->closed || store->spare_count >= MOST_SPARES) return false;
  self->next_spare = store->first_spare;
  store->first_spare = self;
  store->spare_count++;
  return true;
}

static bool reserve_place(marker_store *store) {
  if (store->placed_count < store->capacity) return true;
  uint32_t capacity = MAX(2 * store->capacity, 4);
  marker **grown = malloc(capacity * sizeof(marker *));
  if (!grown) return false;
  for (uint32_t i = 0; i < store->placed_count; i++) grown[i] = marker_placed_at(store, i);
  free(store->placed);
  store->placed = grown;
  store->oldest = 0;
  store->capacity = capacity;
  return true;
}

void marker_place(marker *self) {
  marker_store *store = self->store;
  store->placed[(store->oldest + store->placed_count++) & (store->capacity - 1)] = self;
}

marker *marker_covering(const marker_store *store, uint64_t count) {
  uint32_t low = 0;
  uint32_t high = store->placed_count;
  /* The first look is at the newest, which is what most waits are for. */
  for (uint32_t at = high - 1; low < high; at = low + (high - low) / 2) {
    if (marker_placed_at(store, at)->first_count <= count) {
      low = at + 1;
    } else {
      high = at;
    }
  }
  return low ? marker_placed_at(store, low - 1) : NULL;
}

static void discard(marker *self);

void marker_retire_oldest(marker_store *store) {
  marker *oldest = marker_oldest(store);
  store->oldest++;
  store->placed_count--;
  bool last = load_acquire(&oldest->refs) == 1 || ref_drop(&oldest->refs);
  if (!last || keep_as_spare(oldest)) return;
  lock_drop(store->lock);
  discard(oldest);
  lock_take(store->lock);
}

/* ---- Without it ---- */

static marker *obtain(marker_store *store) {
  lock_take(store->lock);
  bool has_place = reserve_place(store);
  marker *taken = has_place ? pop_spare(store) : NULL;
  lock_drop(store->lock);
  if (taken || !has_place || !(taken = calloc(1, sizeof *taken))) return taken;
  taken->store = store;
  timeline_retain(store->timeline);
  device_retain(store->device);
  return taken;
}

marker *marker_take(marker_store *store) {
  marker *taken = obtain(store);
  if (!taken) return NULL;
  store_relaxed(&taken->refs, 1);
  taken->timed = taken->recorded = taken->complete = false;
  taken->wait_count = taken->waits_settled = 0;
  return taken;
}

static void destroy(marker *self) {
  marker_store *store = self->store;
  for (size_t i = 0; i < COUNT_OF(self->handles); i++) {
    if (self->handles[i] && !life_is_exiting()) DRIVER_RELEASE(store->device, marker_destroy, self->handles[i]);
  }
  failure_release(self->failure);
  free(self->waits);
  free(self);
  device_release(store->device);
  timeline_release(store->timeline);
}

static void destroy_deferred(deferred_work *ending) { destroy(CONTAINER_OF(ending, marker, ending)); }

/* A release or a query may be what ends a marker, and neither waits for a plugin that is busy. */
static void discard(marker *self) {
  turn *plugin = device_turn(self->store->device);
  if (turn_take(plugin, 0)) {
    destroy(self);
    turn_drop(plugin);
  } else {
    self->ending = (deferred_work){.kind = DEFERRED_FREE, .done = destroy_deferred};
    deferred_start(&self->ending, NULL);
  }
}

void marker_release(marker *self) {
  if (!ref_drop(&self->refs)) return;
  spinlock *lock = self->store->lock;
  lock_take(lock);
  bool kept = keep_as_spare(self);
  lock_drop(lock);
  if (!kept) discard(self);
}

void marker_store_close(marker_store *store) {
  lock_take(store->lock);
  marker *spare = store->first_spare;
  store->first_spare = NULL;
  store->closed = true;
  free(store->placed);
  lock_drop(store->lock);
  while (spare) {
    marker *next = spare->next_spare;
    destroy(spare);
    spare = next;
  }
}

void marker_fail(marker *self, weir_status status) {
  if (self->failure) return;
  LOCAL_TEXT(where, MESSAGE_SIZE);
  text_add(&where, "operation %" PRIu64 " (%s)", self->first_count, self->first_operation);
  if (self->last_count > self->first_count) text_add(&where, ", or one up to %" PRIu64 ",", self->last_count);
  text_add(&where, " of %s", timeline_name(self->store->timeline).data);
  self->failure = failure_format(status, false, "%s: %s", where.data, weir_last_error());
}

bool marker_reserve_wait(marker *self) {
  if (self->wait_count < self->wait_capacity) return true;
  uint32_t capacity = MAX(2 * self->wait_capacity, 2);
  marker_wait *grown = realloc(self->waits, capacity * sizeof *grown);
  if (!grown) return false;
  self->waits = grown;
  self->wait_capacity = capacity;
  return true;
}
