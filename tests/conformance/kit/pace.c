/* Times the steps of a sweep, and gives the numbers that it visits. */
#include "conformance/kit/pace.h"

#include <time.h>

#include "conformance/kit/objects.h"
#include "conformance/kit/scale.h"

/* Steps that grow dearer, or a machine that hardly runs the case, end it after so many times what it was allowed. */
enum { MOST_PROCESSOR_OVERRUN = 3, MOST_OVERRUN = 10 };

uint64_t processor_ns(void) {
  struct timespec used = {0};
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
  return (uint64_t)used.tv_sec * 1000000000 + (uint64_t)used.tv_nsec;
}

pace pace_of(uint64_t allowed_ns) { return (pace){.allowed_ns = allowed_ns}; }

bool pace_allows(pace *self, uint64_t units) {
  uint64_t now = now_ns();
  bool is_first = !self->began;
  if (is_first) self->began = now;
  if (is_first) self->processor_began = processor_ns();
  if (self->step_units) {
    double each = (double)(now - self->step_began) / (double)self->step_units;
    if (self->quickest <= 0 || each < self->quickest) self->quickest = each;
  }
  uint64_t passed = now - self->began, used = processor_ns() - self->processor_began, allowed = self->allowed_ns;
  /* The first steps may all have been held up. */
  bool is_early = used < allowed / 2 && passed < MOST_OVERRUN / 2 * allowed;
  bool fits = is_early || ((double)(self->units + units) * self->quickest <= (double)allowed &&
                           passed <= MOST_OVERRUN * allowed && used <= MOST_PROCESSOR_OVERRUN * allowed);
  self->step_began = now;
  self->step_units = is_first || fits ? units : 0;
  self->units += self->step_units;
  return is_first || fits;
}

bool device_is_slow(void) { return fitting_repeats(SIZE_MAX, 1) < SIZE_MAX || fitting_traffic(SIZE_MAX, 1) < SIZE_MAX; }

static bool is_power(uint64_t number) { return (number & (number - 1)) == 0; }

uint64_t next_near_power(uint64_t after, uint64_t most) {
  if (after >= most) return 0;
  uint64_t next = is_power(after) || is_power(after + 1) ? after + 1 : UINT64_MAX >> __builtin_clzll(after);
  return next < most ? next : most;
}
