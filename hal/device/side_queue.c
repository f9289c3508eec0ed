/* Lending side queues, and waiting for the work on one. */
#include "device/side_queue.h"

#include <stdlib.h>

#include "sched/spin.h"

weir_status side_queue_borrow(device *owner, side_queue **out_queue) {
  lock_take(&owner->slot.lock);
  *out_queue = owner->side_queues;
  if (*out_queue) owner->side_queues = (*out_queue)->next;
  lock_drop(&owner->slot.lock);
  if (*out_queue) return WEIR_OK;
  *out_queue = calloc(1, sizeof **out_queue);
  if (!*out_queue) return error_no_memory("a queue");
  weir_status status = DRIVER(owner, queue_create, WEIR_PRIORITY_NORMAL, &(*out_queue)->handle);
  if (status != WEIR_OK) free(*out_queue);
  if (status != WEIR_OK) *out_queue = NULL;
  return status;
}

/* Once the process exits no driver is called, and returning would free memory that the work may still use. */
static void stop_if_exiting(void) {
  if (life_is_exiting()) park_for(NEVER);
}

static weir_status await_marker(device *owner, void *handle) {
  weir_status status = WEIR_NOT_READY;
  for (uint64_t start = clock_now();;) {
    stop_if_exiting();
    if ((status = driver_query_marker(owner, handle)) != WEIR_NOT_READY) return status;
    uint64_t waited = clock_now() - start;
    if (waited < SPIN_TIME && spin_has_spare_core()) {
      cpu_relax();
    } else {
      park_for(spin_poll_interval(waited));
    }
  }
}

static weir_status drain(device *owner, side_queue *self) {
  weir_status refusal = WEIR_OK;
  stop_if_exiting();
  weir_status status = driver_record_marker(owner, self->handle, 0, &self->marker, &refusal)
                           ? await_marker(owner, self->marker)
                           : WEIR_OK;
  if (status == WEIR_OK && refusal == WEIR_OK) return WEIR_OK;
  if (self->marker) DRIVER_RELEASE(owner, marker_destroy, self->marker);
  self->marker = NULL;
  return status != WEIR_OK ? status : refusal;
}

static weir_status drain_after(device *owner, side_queue *self, weir_status status) {
  if (status == WEIR_OK) return drain(owner, self);
  KEEP_ERROR();
  (void)drain(owner, self);
  return status;
}

weir_status driver_drain_queue(device *owner, void *handle, weir_status status) {
  side_queue lent = {.handle = handle};
  status = drain_after(owner, &lent, status);
  if (lent.marker) DRIVER_RELEASE(owner, marker_destroy, lent.marker);
  return status;
}

weir_status side_queue_finish(device *owner, side_queue *self, weir_status status) {
  status = drain_after(owner, self, status);
  lock_take(&owner->slot.lock);
  self->next = owner->side_queues;
  owner->side_queues = self;
  lock_drop(&owner->slot.lock);
  return status;
}

void side_queues_destroy(device *owner) {
  for (side_queue *each = NULL; (each = owner->side_queues);) {
    owner->side_queues = each->next;
    (void)owner->driver->queue_destroy(&owner->port.plugin, each->handle);
    if (each->marker) (void)owner->driver->marker_destroy(&owner->port.plugin, each->marker);
    free(each);
  }
}
