/* Repeats a cycle, measures what the process holds, and fails if that keeps growing. */
#include "conformance/kit/leaks.h"

#include "conformance/kit/objects.h"
#include "conformance/kit/process.h"

enum { HEAP, SPACE, THREADS, FILES, MEASURES };
enum { LEAST_WINDOWS = 4, LARGE = 64 * 1024, FORGIVEN_PART = 16 };

/* Steady growth that lasts this long is a leak, however slight. */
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

/* Returns the time of the quickest cycle. */
static uint64_t repeat(const cycle *repeated, size_t count) {
  uint64_t quickest = UINT64_MAX;
  for (size_t i = 0; i < count; i++) {
    uint64_t start = now_ns();
    repeated->take(repeated->arg);
    if (repeated->give_back) repeated->give_back(repeated->arg);
    uint64_t taken = now_ns() - start;
    if (taken < quickest) quickest = taken;
  }
  return quickest;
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

/* What a driver frees on its own threads goes to libc's cache for each of them, and still counts as in use. Those
 * caches take a thousand cycles or so to fill, however long that lasts. So time is counted as if each cycle were as
 * quick as the quickest, which gives a busy machine as many cycles as an idle one. And since each window is twice as
 * long as the last, a leak doubles its growth, while a cache that is nearly full does not. */
void expect_no_leak(cycle repeated) {
  repeat(&repeated, 1);
  usage allowed = allowance(&repeated), first = measure(), last = first, last_step = {0};
  uint64_t quickest = UINT64_MAX;
  unsigned growing = (1U << MEASURES) - 1;
  for (size_t window = 1, count = repeated.repeats; growing; window++, count *= 2) {
    uint64_t taken = repeat(&repeated, count);
    if (taken < quickest) quickest = taken;
    size_t cycles = 2 * count - repeated.repeats;
    usage now = measure();
    for (size_t m = 0; m < MEASURES; m++) {
      double step = now.of[m] - last.of[m], growth = now.of[m] - first.of[m];
      bool lasting = cycles * quickest >= LONGEST_NS && step >= 1.5 * last_step.of[m];
      last_step.of[m] = step;
      if (step < allowed.of[m] * (double)count) growing &= ~(1U << m);
      if (!(growing >> m & 1) || window < (m == FILES ? LEAST_WINDOWS / 2 : LEAST_WINDOWS)) continue;
      EXPECT(growth <= measures[m].per_thread * first.of[THREADS] && !lasting,
             "expected %s to be given back, saw the process grow steadily by %.0f %s in %zu cycles", repeated.what,
             growth, measures[m].unit, cycles);
    }
    last = now;
  }
}

bool modules_stay_loaded(void) {
#ifdef __GLIBC__
  return false;
#else
  return strcmp(target.info.module_format, "so") == 0;
#endif
}
