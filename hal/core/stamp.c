#include "core/stamp.h"

#include <stdlib.h>

#include "base/clock.h"
#include "core/driver.h"
#include "core/enqueue.h"

typedef struct stamp_command {
  command header;
  stamp *stamp;
} stamp_command;

static weir_status run_stamp(queue *owner, command *header, worker *runner) {
  (void)owner, (void)runner;
  stamp *self = ((stamp_command *)header)->stamp;
  self->time = clock_now();
  stamp_release(self);
  return WEIR_OK;
}

static const command_type stamp_type;

static weir_status submit_stamp(queue *owner, command *header, worker *runner) {
  native_queue *native = native_of_queue(owner);
  if (!native->device->driver->marker_elapsed) return native_run_on_host(owner, &stamp_type, header, runner);
  stamp *self = ((stamp_command *)header)->stamp;
  weir_status status = native_begin_work(native, stamp_type.name);
  if (status == WEIR_OK) {
    native->open->timed = true;
    self->marker = marker_retain(native->open);
  }
  stamp_release(self);
  return status;
}

static const command_type stamp_type = {.name = "timing record",
                                        .submit = submit_stamp,
                                        .run = run_stamp,
                                        .size = sizeof(stamp_command),
                                        .runs_always = true,
                                        .returns_soon = true};

bool stamp_reserve(stream *on, stamp **out_stamp) {
  stamp_command *queued = queue_reserve(&on->work, sizeof *queued);
  stamp *made = queued ? malloc(sizeof *made) : NULL;
  if (!made) return false;
  *made = (stamp){.refs = 2, .device_id = on->device_id};
  *out_stamp = queued->stamp = made;
  return true;
}

weir_status stamp_commit(stream *on) { return enqueue_commit_work(on, &stamp_type, sizeof(stamp_command), true); }

void stamp_abandon(stamp *reserved) { free(reserved); }

void stamp_release(stamp *self) {
  if (!ref_drop(&self->refs)) return;
  if (self->marker) marker_release(self->marker);
  free(self);
}

weir_status stamp_elapsed(const stamp *start, const stamp *end, int64_t *out_ns) {
  if (!start->marker) {
    *out_ns = (int64_t)(end->time - start->time);
    return WEIR_OK;
  }
  TRY(life_check());
  int64_t elapsed = 0;
  TRY(DRIVER(start->marker->store->device, marker_elapsed, marker_handle(start->marker), marker_handle(end->marker),
             &elapsed));
  *out_ns = elapsed;
  return WEIR_OK;
}
