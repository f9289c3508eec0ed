/* The sizes and counts of busy work's copies at each step, and when to move to the next. */
#include "conformance/kit/busy_work.h"

#include "conformance/kit/objects.h"
#include "conformance/kit/room.h"
#include "conformance/kit/scale.h"

enum { CONFIRMATIONS = 3, LAST_STEP = 6, MOST_MISSES = 8, FAST_ATTEMPT_NS = 100000000 };
enum { MOST_COPIES = 256, LEAST_COPY = 16 * 1024, USUAL_MEBIBYTE_NS = 500000 };

/* Copies grow in size as well as number: a fast device finishes small ones as quickly as they are queued. */
static const struct {
  unsigned mebibytes, count;
} steps[LAST_STEP + 1] = {{2, 6}, {2, 16}, {8, 12}, {8, 48}, {32, 48}, {128, 48}, {128, 192}};

/* Both ends of a copy lie in one allocation, which leaves as much again for the case. */
static size_t size_that_fits(unsigned step) { return fitting_bytes(steps[step].mebibytes * MIB * 2, 2) / 2; }

size_t busy_work_copy_size(const busy_work_level *self) {
  size_t size = size_that_fits(self->step), wanted = steps[self->step].mebibytes * MIB;
  /* A device of low bandwidth is as busy with less. The quicker of two sets the size. */
  uint64_t ns = rooms[0].inner_mebibyte_ns, peer_ns = rooms[1].inner_mebibyte_ns;
  if (rooms[1].command_ns && peer_ns < ns) ns = peer_ns;
  /* A device with quick calls comes to the last step only if it is faster than it was measured to be. */
  if (ns < SLOW_MEBIBYTE_NS || (self->step == LAST_STEP && rooms[0].call_ns < SLOW_CALL_NS)) return size;
  for (; ns > USUAL_MEBIBYTE_NS && wanted > LEAST_COPY; ns /= 2) wanted /= 2;
  return wanted < size ? wanted : size;
}

unsigned busy_work_copy_count(const busy_work_level *self) {
  /* A small device makes up in number, but stays below the depth at which a driver's queue blocks. */
  size_t size = size_that_fits(self->step), count = steps[self->step].count;
  if (busy_work_copy_size(self) == size) count *= steps[self->step].mebibytes * MIB / size;
  return count < MOST_COPIES ? (unsigned)count : MOST_COPIES;
}

static bool is_longest(const busy_work_level *self) {
  return self->step == LAST_STEP || busy_work_copy_count(self) == MOST_COPIES;
}

/* Work that a small memory cuts short is more easily missed. */
static unsigned most_misses(void) {
  return size_that_fits(LAST_STEP) < LONGEST_BUSY_COPY ? 8 * MOST_MISSES : MOST_MISSES;
}

void busy_work_enough(busy_work_level *self) { self->confirmed = CONFIRMATIONS; }

bool busy_work_next(busy_work_level *self) {
  /* Where no backlog need build up, the longest work is the best that can be tried, and its results still count. */
  if (self->attempts && is_longest(self) && (rooms[0].outruns_host || rooms[1].outruns_host)) self->was_busy = true;
  self->confirmed += self->was_busy;
  if (self->confirmed >= CONFIRMATIONS) return false;
  EXPECT(self->attempts - self->confirmed < most_misses(),
         "expected %s; saw otherwise even with %u copies of %zu bytes",
         self->expected ? self->expected
                        : "work to be pending just after it was queued, unless an entry waits for it or its "
                          "completion is reported early",
         busy_work_copy_count(self), busy_work_copy_size(self));
  /* The last step is for devices that are fast beside their calls. On others it would only put off a clear failure. */
  bool slow_calls = rooms[0].call_ns >= SLOW_CALL_NS || rooms[0].outruns_host || rooms[1].outruns_host;
  unsigned last = now_ns() - self->began < FAST_ATTEMPT_NS || slow_calls ? LAST_STEP : LAST_STEP - 1;
  if (self->attempts && !self->was_busy && self->step < last) self->step++;
  self->began = now_ns();
  self->attempts++;
  self->was_busy = false;
  return true;
}
