#include "core/stamp.h"

#include <stdlib.h>

#include "base/clock.h"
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

static const command_type stamp_type = {.name = "timing record",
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

void stamp_commit(stream *on) { enqueue_commit(on, &on->work, &stamp_type, sizeof(stamp_command)); }

void stamp_abandon(stamp *reserved) { free(reserved); }

void stamp_release(stamp *self) {
  if (ref_drop(&self->refs)) free(self);
}

weir_status stamp_elapsed(const stamp *start, const stamp *end, int64_t *out_ns) {
  *out_ns = (int64_t)(end->time - start->time);
  return WEIR_OK;
}
