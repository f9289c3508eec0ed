/* The sizes and counts of busy work's copies at each step, and when to move to the next. */
#include "conformance/kit/busy_work.h"

#include "conformance/kit/objects.h"

enum { CONFIRMATIONS = 3, LAST_STEP = 6, MOST_MISSES = 8, FAST_ATTEMPT_NS = 100000000 };

/* Copies grow in size as well as number: a fast device finishes small ones as quickly as they are queued. */
static const struct {
  unsigned mebibytes, count;
} steps[LAST_STEP + 1] = {{2, 6}, {2, 16}, {8, 12}, {8, 48}, {32, 48}, {128, 48}, {128, 192}};

size_t busy_work_copy_size(const busy_work_level *self) {
  size_t size = steps[self->step].mebibytes * MIB, most = self->memory_total / 8;
  return most && size > most ? most : size;
}

unsigned busy_work_copy_count(const busy_work_level *self) {
  /* A small device makes up in number, but stays below the depth at which a driver's queue blocks. */
  size_t count = steps[self->step].count * (steps[self->step].mebibytes * MIB / busy_work_copy_size(self));
  return count < 256 ? (unsigned)count : 256;
}

void busy_work_enough(busy_work_level *self) { self->confirmed = CONFIRMATIONS; }

bool busy_work_next(busy_work_level *self) {
  self->confirmed += self->was_busy;
  if (self->confirmed >= CONFIRMATIONS) return false;
  EXPECT(self->attempts - self->confirmed < MOST_MISSES, "expected %s; saw otherwise even with %u copies of %zu bytes",
         self->expected ? self->expected
                        : "work to be pending just after it was queued, unless an entry waits for it or its "
                          "completion is reported early",
         busy_work_copy_count(self), busy_work_copy_size(self));
  /* The last step is for fast devices. On a slow one it would only turn a clear failure into a timeout. */
  unsigned last = now_ns() - self->began < FAST_ATTEMPT_NS ? LAST_STEP : LAST_STEP - 1;
  if (self->attempts && !self->was_busy && self->step < last) self->step++;
  self->began = now_ns();
  self->attempts++;
  self->was_busy = false;
  return true;
}
