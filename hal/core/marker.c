#include "core/marker.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/life.h"
#include "core/driver.h"

enum { MOST_SPARES = 256, RECORD_ATTEMPTS = 3 };

marker *marker_take(marker_store *store) {
  lock_take(store->lock);
  marker *taken = store->first;
  if (taken) {
    store->first = taken->next_spare;
    store->count--;
  }
  lock_drop(store->lock);
  if (!taken) taken = calloc(1, sizeof *taken);
  if (!taken) return NULL;
  store_relaxed(&taken->refs, 1);
  taken->timed = taken->recorded = taken->complete = false;
  taken->wait_count = taken->waits_settled = 0;
  taken->store = store;
  return taken;
}

static void destroy(marker *self) {
  for (size_t i = 0; i < COUNT_OF(self->handles); i++) {
    if (self->handles[i] && !life_is_exiting()) DRIVER_RELEASE(self->store->device, marker_destroy, self->handles[i]);
  }
  failure_release(self->failure);
  free(self->waits);
  free(self);
}

void marker_release(marker *self) {
  if (!ref_drop(&self->refs)) return;
  marker_store *store = self->store;
  lock_take(store->lock);
  bool kept = !self->failure && !store->closed && store->count < MOST_SPARES;
  if (kept) {
    self->next_spare = store->first;
    store->first = self;
    store->count++;
  }
  lock_drop(store->lock);
  if (!kept) destroy(self);
}

marker *marker_share(marker *self) {
  ref_take(&self->refs);
  timeline_retain(self->store->timeline);
  device_retain(self->store->device);
  return self;
}

void marker_unshare(marker *self) {
  marker_store *store = self->store;
  marker_release(self);
  device_release(store->device);
  timeline_release(store->timeline);
}

void marker_store_close(marker_store *store) {
  lock_take(store->lock);
  marker *spare = store->first;
  store->first = NULL;
  store->closed = true;
  lock_drop(store->lock);
  while (spare) {
    marker *next = spare->next_spare;
    destroy(spare);
    spare = next;
  }
}

void marker_fail(marker *self, weir_status status) {
  if (self->failure) return;
  char buffer[MESSAGE_SIZE];
  text where = text_in(buffer, sizeof buffer);
  text_add(&where, "operation %" PRIu64 " (%s)", self->counts.start, self->first_operation);
  if (self->last_count > self->counts.start) text_add(&where, ", or one up to %" PRIu64 ",", self->last_count);
  text_add(&where, " of ");
  self->store->timeline->type->describe(self->store->timeline, &where);
  self->failure = failure_format(status, false, "%s: %s", buffer, weir_last_error());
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

static bool is_busy(device *owner, void *queue) {
  return owner->driver->queue_query && !life_is_exiting() && !load_relaxed(&owner->lost) &&
         owner->driver->queue_query(&owner->port.plugin, queue) == WEIR_NOT_READY;
}

/* Little but a marker can tell when the work before it has stopped, so a refusal is not taken for an answer at once. */
bool marker_record(device *owner, void *queue, uint64_t flags, void **handle, weir_status *out_status) {
  *out_status = DRIVER_EVEN_IF_LOST(owner, marker_record, queue, flags, handle);
  if (LIKELY(*out_status == WEIR_OK)) return true;
  thread_error refusal;
  error_copy(&refusal, error_of_thread());
  bool recorded = false;
  for (int attempt = 1; attempt < RECORD_ATTEMPTS && !recorded; attempt++) {
    recorded = DRIVER_EVEN_IF_LOST(owner, marker_record, queue, flags, handle) == WEIR_OK;
  }
  while (!recorded && *out_status != WEIR_DEVICE_LOST && is_busy(owner, queue)) park_for(MILLISECOND);
  error_copy(error_of_thread(), &refusal);
  if (!recorded) *out_status = driver_lose(owner);
  return recorded;
}

weir_status marker_query(device *owner, void *handle) {
  weir_status status = owner->driver->marker_query(&owner->port.plugin, handle);
  return status == WEIR_NOT_READY ? status : driver_check(owner, "marker_query", status);
}
