#include "conformance/kit/leaks.h"

#include "conformance/kit/objects.h"
#include "conformance/kit/process.h"

enum { HEAP, SPACE, THREADS, FILES, MEASURES };
enum { LEAST_WINDOWS = 4, LARGE = 64 * 1024, FORGIVEN_PART = 16 };

/* Growth that lasts this long is a leak, however slight. */
#define LONGEST_NS UINT64_C(3000000000)

static const struct {
  const char *unit;
  double least;      /* growth in each cycle that counts */
  double per_thread; /* what libc may come to keep for each of a driver's threads: a cache, and an arena */
} measures[MEASURES] = {[HEAP] = {"bytes of heap", 4, 256 * 1024},
                        [SPACE] = {"bytes of address space", 1024, 80 * 1024 * 1024},
                        [THREADS] = {"threads", 0.05, 0},
                        [FILES] = {"open files", 0.05, 0}};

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
  uint64_t start = now_ns();
  unsigned growing = (1U << MEASURES) - 1;
  for (size_t window = 1, count = repeated.repeats; growing; window++, count *= 2) {
    repeat(&repeated, count);
    usage now = measure();
    for (size_t m = 0; m < MEASURES; m++) {
      if (now.of[m] - last.of[m] < allowed.of[m] * (double)count) growing &= ~(1U << m);
      if (!(growing >> m & 1) || window < (m == FILES ? LEAST_WINDOWS / 2 : LEAST_WINDOWS)) continue;
      double growth = now.of[m] - first.of[m];
      EXPECT(growth <= measures[m].per_thread * first.of[THREADS] && now_ns() - start < LONGEST_NS,
             "expected %s to be given back, saw the process grow steadily by %.0f %s in %zu cycles", repeated.what,
             growth, measures[m].unit, 2 * count - repeated.repeats);
    }
    last = now;
  }
}
