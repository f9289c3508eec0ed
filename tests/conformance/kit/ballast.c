/* Measures how long the device takes over a copy, and adds as many as a time calls for. */
#include "conformance/kit/ballast.h"

#include "conformance/kit/pace.h"

enum { LONG_COPY_NS = 300000, MOST_COPIES = 256, MOST_ATTEMPTS = 3, SMALLEST_COPY = 4096 };

static void add_copies(const ballast *self, lane queue, size_t count, size_t size) {
  size_t half = self->memory.size / 2;
  for (size_t i = 0; i < count; i++) {
    OK(lane_copy(queue, place_in(self->memory, i % 2 ? 0 : half), place_in(self->memory, i % 2 ? half : 0), size));
  }
}

/* On a busy machine the clock says too much, and the ballast would be too light. The processor's time is nearer the
 * truth where the host does the work or spins meanwhile, and elsewhere only makes it heavier. */
static uint64_t time_a_copy(const ballast *self) {
  enum { COPIES = 6, MOST_DOUBT = 8 };
  uint64_t quickest = UINT64_MAX;
  for (int round = 0; round < 3; round++) {
    uint64_t start = now_ns(), processor_start = processor_ns();
    add_copies(self, self->on->side, COPIES, self->memory.size / 2);
    OK(lane_finish(self->on->side));
    uint64_t taken = now_ns() - start, used = processor_ns() - processor_start;
    if (used < taken && !device_is_slow()) taken = used > taken / MOST_DOUBT ? used : taken / MOST_DOUBT;
    if (taken < quickest) quickest = taken;
  }
  return quickest / COPIES + 1;
}

ballast new_ballast(rig *on) {
  ballast self = {.on = on};
  if (!target.plugin.queue_create) return self;
  size_t most = fitting_traffic(fitting_bytes(512 * MIB, 8), 64);
  for (size_t size = most < 2 * MIB ? most : 2 * MIB;; size *= 4) {
    OK(block_alloc(on, WEIR_MEMORY_DEVICE, size, &self.memory));
    self.copy_ns = time_a_copy(&self);
    if (self.copy_ns >= LONG_COPY_NS || size > most / 4) return self;
    OK(block_free(self.memory));
  }
}

void drop_ballast(const ballast *self) {
  if (self->memory.size) OK(block_free(self->memory));
}

bool ballast_attempt(ballast *self, uint64_t ns) {
  if (self->marker) drop_marker(self->on, self->marker);
  self->marker = NULL;
  if (self->attempts && (self->held || !self->ns || self->attempts == MOST_ATTEMPTS)) {
    self->attempts = 0;
    return false;
  }
  self->ns = self->memory.size ? ns << 2 * self->attempts : 0;
  self->attempts++;
  self->held = false;
  return true;
}

void ballast_load(const ballast *self, lane queue, uint64_t ns) {
  if (!self->memory.size || !ns) return;
  size_t count = ns / self->copy_ns + 1, half = self->memory.size / 2;
  if (count > MOST_COPIES) count = MOST_COPIES;
  size_t size = (size_t)((double)half * (double)ns / (double)(count * self->copy_ns)) + SMALLEST_COPY;
  add_copies(self, queue, count, size < half ? size / SMALLEST_COPY * SMALLEST_COPY : half);
}

void ballast_mark(ballast *self, lane queue) {
  if (self->ns) self->marker = new_marker(queue, 0);
}

void ballast_occupy(ballast *self, lane queue) {
  ballast_load(self, queue, self->ns);
  ballast_mark(self, queue);
}

bool ballast_confirm(ballast *self) { return self->held = self->marker && !is_complete(self->on, self->marker); }
