#include "conformance/kit/busy.h"

#include "conformance/kit/objects.h"

enum { CONFIRMATIONS = 3, MAX_MISSES = 8, MAX_LEVEL = 3, PAYLOAD = 4099 };

/* Copies grow in size as well as number: a fast device finishes small ones as quickly as they are queued. */
static size_t copy_size(unsigned level) {
  size_t size = (2 * MIB) << (2 * level), most = target.info.memory_total / 8;
  return most && size > most ? most : size;
}

static unsigned copy_count(unsigned level) { return 6U << level; }

static void drop_payload(trial *self) {
  drop_mirror(&self->source);
  drop_mirror(&self->middle);
  drop_mirror(&self->result);
  drop_mirror(&self->pinned);
}

trial trial_begin(void) { return (trial){.ballast = new_buffer(2 * copy_size(0)), .ballast_done = new_event()}; }

bool trial_next(trial *self) {
  OK(weir_device_sync(target.device, WEIR_FOREVER));
  drop_payload(self);
  if (self->confirmed == CONFIRMATIONS) {
    drop_buffer(&self->ballast);
    drop_event(&self->ballast_done);
    return false;
  }
  EXPECT(self->attempts - self->confirmed < MAX_MISSES,
         "expected %u copies of %zu bytes to be pending just after they were queued, saw them reported done: "
         "queueing waits for the work, or completion is reported early",
         copy_count(self->level), copy_size(self->level));
  if (self->attempts && !self->was_busy && self->level < MAX_LEVEL) {
    drop_buffer(&self->ballast);
    self->ballast = new_buffer(2 * copy_size(++self->level));
  }
  self->attempts++;
  self->was_busy = false;
  self->source = new_mirror(PAYLOAD);
  self->middle = new_mirror(PAYLOAD);
  self->result = new_mirror(PAYLOAD);
  self->pinned = mirror_in(target.device, WEIR_MEMORY_PINNED, PAYLOAD);
  return true;
}

void trial_occupy(trial *self, weir_stream stream) {
  size_t size = copy_size(self->level);
  for (unsigned i = 0; i < copy_count(self->level); i++) {
    OK(weir_copy(stream, self->ballast, i % 2 ? 0 : size, self->ballast, i % 2 ? size : 0, size));
  }
  OK(weir_event_record(self->ballast_done, stream));
}

void trial_confirm(trial *self) {
  weir_status status = weir_event_query(self->ballast_done);
  if (status != WEIR_NOT_READY) OK(status);
  self->was_busy = status == WEIR_NOT_READY;
  self->confirmed += self->was_busy;
}
