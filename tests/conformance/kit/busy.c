/* Runs a trial's attempts: fresh data, busy work on the stream, and the check that it was still pending. */
#include "conformance/kit/busy.h"

#include "conformance/kit/objects.h"

enum { PAYLOAD = 4099 };

static void drop_payload(trial *self) {
  drop_mirror(&self->source);
  drop_mirror(&self->middle);
  drop_mirror(&self->result);
  drop_mirror(&self->pinned);
}

trial trial_begin(void) { return (trial){.busy_work_done = new_event()}; }

bool trial_next(trial *self) {
  OK(weir_device_sync(target.device, WEIR_FOREVER));
  drop_payload(self);
  /* A free may wait for the device, and must not do so during the next attempt. */
  OK(weir_device_trim(target.device));
  if (!busy_work_next(&self->level)) {
    drop_buffer(&self->busy_work);
    drop_event(&self->busy_work_done);
    return false;
  }
  size_t size = 2 * busy_work_copy_size(&self->level);
  if (!self->busy_work.id || buffer_info(self->busy_work).length != size) {
    drop_buffer(&self->busy_work);
    self->busy_work = new_buffer(size);
  }
  self->source = new_mirror(PAYLOAD);
  self->middle = new_mirror(PAYLOAD);
  self->result = new_mirror(PAYLOAD);
  self->pinned = mirror_in(target.device, WEIR_MEMORY_PINNED, PAYLOAD);
  return true;
}

void trial_occupy(trial *self, weir_stream stream) {
  size_t size = busy_work_copy_size(&self->level);
  for (unsigned i = 0; i < busy_work_copy_count(&self->level); i++) {
    OK(weir_copy(stream, self->busy_work, i % 2 ? 0 : size, self->busy_work, i % 2 ? size : 0, size));
  }
  OK(weir_event_record(self->busy_work_done, stream));
}

bool trial_confirm(trial *self) {
  weir_status status = weir_event_query(self->busy_work_done);
  if (status != WEIR_NOT_READY) OK(status);
  return self->level.was_busy = status == WEIR_NOT_READY;
}
