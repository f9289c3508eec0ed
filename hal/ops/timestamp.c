#include "ops/timestamp.h"

#include <stdlib.h>

#include "base/clock.h"
#include "device/driver.h"
#include "submit/submit.h"

typedef struct timestamp_command {
  command header;
  timestamp *timestamp;
} timestamp_command;

static weir_status run_timestamp(queue *owner, command *header, worker *runner) {
  (void)owner, (void)runner;
  timestamp *self = ((timestamp_command *)header)->timestamp;
  self->time = clock_now();
  timestamp_release(self);
  return WEIR_OK;
}

static const command_type timestamp_type;

static weir_status submit_timestamp(queue *owner, command *header, worker *runner) {
  native_queue *native = native_of_queue(owner);
  if (!native->device->driver->marker_elapsed) return native_run_on_host(owner, &timestamp_type, header, runner);
  timestamp *self = ((timestamp_command *)header)->timestamp;
  weir_status status = native_begin_work(native, timestamp_type.name);
  if (status == WEIR_OK) {
    native->open->timed = true;
    self->marker = marker_retain(native->open);
  }
  timestamp_release(self);
  return status;
}

static const command_type timestamp_type = {.name = "timing record",
                                            .submit = submit_timestamp,
                                            .run = run_timestamp,
                                            .size = sizeof(timestamp_command),
                                            .runs_always = true,
                                            .returns_soon = true};

bool timestamp_reserve(stream *on, timestamp **out_serial) {
  timestamp_command *queued = queue_reserve(&on->work, sizeof *queued);
  timestamp *made = queued ? malloc(sizeof *made) : NULL;
  if (!made) return false;
  *made = (timestamp){.refs = 2, .device_id = on->device_id};
  *out_serial = queued->timestamp = made;
  return true;
}

weir_status timestamp_commit(stream *on) {
  return enqueue_commit_work(on, &timestamp_type, sizeof(timestamp_command), true);
}

void timestamp_abandon(timestamp *reserved) { free(reserved); }

void timestamp_release(timestamp *self) {
  if (!ref_drop(&self->refs)) return;
  if (self->marker) marker_release(self->marker);
  free(self);
}

weir_status timestamp_elapsed(const timestamp *start, const timestamp *end, int64_t *out_ns) {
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
