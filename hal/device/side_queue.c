#include "device/side_queue.h"

#include <stdlib.h>

#include "device/driver.h"
#include "native/marker.h"
#include "sched/spin.h"

struct side_queue {
  void *handle, *marker;
  side_queue *next;
};

static weir_status borrow(device *owner, side_queue **out_queue) {
  lock_take(&owner->slot.lock);
  *out_queue = owner->side_queues;
  if (*out_queue) owner->side_queues = (*out_queue)->next;
  lock_drop(&owner->slot.lock);
  if (*out_queue) return WEIR_OK;
  *out_queue = calloc(1, sizeof **out_queue);
  if (!*out_queue) return error_no_memory("a queue");
  weir_status status = DRIVER(owner, queue_create, WEIR_PRIORITY_NORMAL, &(*out_queue)->handle);
  if (status != WEIR_OK) free(*out_queue);
  return status;
}

/* Past the exit no driver is called, and the memory of the work must stay. */
static void stop_if_exiting(void) {
  if (life_is_exiting()) park_for(NEVER);
}

static weir_status await_marker(device *owner, void *handle) {
  weir_status status = WEIR_NOT_READY;
  for (uint64_t start = clock_now();;) {
    stop_if_exiting();
    if ((status = marker_query(owner, handle)) != WEIR_NOT_READY) return status;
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
  weir_status status =
      marker_record(owner, self->handle, 0, &self->marker, &refusal) ? await_marker(owner, self->marker) : WEIR_OK;
  if (status == WEIR_OK && refusal == WEIR_OK) return WEIR_OK;
  if (self->marker) DRIVER_RELEASE(owner, marker_destroy, self->marker);
  self->marker = NULL;
  return status != WEIR_OK ? status : refusal;
}

/* Waits for the work, of which even an entry that failed may have added a part, and gives the queue back. */
static weir_status finish(device *owner, side_queue *self, weir_status status) {
  if (status == WEIR_OK) {
    status = drain(owner, self);
  } else {
    thread_error first;
    error_copy(&first, error_of_thread());
    (void)drain(owner, self);
    error_copy(error_of_thread(), &first);
  }
  lock_take(&owner->slot.lock);
  self->next = owner->side_queues;
  owner->side_queues = self;
  lock_drop(&owner->slot.lock);
  return status;
}

weir_status side_queue_copy(device *owner, const weir_place *dst, const weir_place *src, size_t size) {
  side_queue *self = NULL;
  TRY(borrow(owner, &self));
  return finish(owner, self, DRIVER(owner, copy, self->handle, dst, src, size));
}

weir_status side_queue_fill(device *owner, const weir_place *dst, size_t size, const void *pattern,
                            size_t pattern_size) {
  side_queue *self = NULL;
  TRY(borrow(owner, &self));
  return finish(owner, self, DRIVER(owner, fill, self->handle, dst, size, pattern, pattern_size));
}

weir_status side_queue_launch(device *owner, const weir_plugin_launch *launch) {
  side_queue *self = NULL;
  TRY(borrow(owner, &self));
  return finish(owner, self, DRIVER(owner, launch, self->handle, launch));
}

void side_queues_destroy(device *owner) {
  for (side_queue *each = NULL; (each = owner->side_queues);) {
    owner->side_queues = each->next;
    (void)owner->driver->queue_destroy(&owner->port.plugin, each->handle);
    if (each->marker) (void)owner->driver->marker_destroy(&owner->port.plugin, each->marker);
    free(each);
  }
}
