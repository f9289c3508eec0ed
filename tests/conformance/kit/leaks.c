#include "conformance/kit/leaks.h"

#include "conformance/kit/process.h"

enum { HEAP, SPACE, THREADS, FILES, MEASURES };
enum { WINDOWS = 8, LARGE = 64 * 1024, FORGIVEN_PART = 16 };

static const struct {
  const char *unit;
  double least; /* growth in each cycle that counts */
} measures[MEASURES] = {[HEAP] = {"bytes of heap", 4},
                        [SPACE] = {"bytes of address space", 1024},
                        [THREADS] = {"threads", 0.05},
                        [FILES] = {"open files", 0.05}};

typedef struct usage {
  double of[MEASURES];
} usage;

static usage measure(void) {
  /* A sanitizer keeps freed memory mapped, and counts the heap exactly. */
  return (usage){{[HEAP] = (double)heap_in_use(),
                  [SPACE] = UNDER_SANITIZER ? 0 : (double)address_space_in_use(),
                  [THREADS] = (double)thread_count(),
                  [FILES] = (double)open_file_count()}};
}

static void repeat(const cycle *repeated, size_t count) {
  for (size_t i = 0; i < count; i++) {
    repeated->take(repeated->arg);
    if (repeated->give_back) repeated->give_back(repeated->arg);
  }
}

/* A driver's context or compiler takes megabytes and loses crumbs, which no plugin can help. */
static usage allowance(const cycle *repeated) {
  usage before = measure();
  repeated->take(repeated->arg);
  usage during = measure(), allowed;
  if (repeated->give_back) repeated->give_back(repeated->arg);
  for (size_t m = 0; m < MEASURES; m++) {
    double held = during.of[m] - before.of[m];
    allowed.of[m] = held >= LARGE ? held / FORGIVEN_PART : measures[m].least;
  }
  return allowed;
}

void expect_no_leak(cycle repeated) {
  repeat(&repeated, 1);
  usage allowed = allowance(&repeated), first = measure(), last = first;
  unsigned growing = (1U << MEASURES) - 1;
  for (int window = 0; window < WINDOWS && growing; window++) {
    repeat(&repeated, repeated.repeats);
    usage now = measure();
    for (size_t m = 0; m < MEASURES; m++) {
      if (now.of[m] - last.of[m] < allowed.of[m] * (double)repeated.repeats) growing &= ~(1U << m);
    }
    last = now;
  }
  for (size_t m = 0; m < MEASURES; m++) {
    size_t cycles = WINDOWS * repeated.repeats;
    EXPECT(!(growing >> m & 1), "expected %s to be given back, saw the process grow steadily by %.0f %s in %zu cycles",
           repeated.what, last.of[m] - first.of[m], measures[m].unit, cycles);
  }
}
