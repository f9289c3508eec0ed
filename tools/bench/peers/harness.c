/* Repeats a workload, times it, and prints its median and best. */
#include "harness.h"

#include <stdio.h>
#include <sys/mman.h>

enum { MOST_REPEATS = 31, DEFAULT_MS = 80, PAGE = 4096, HUGE_PAGE = 2 << 20 };

const char *workload, *contender;

void harness_start(int argc, char **argv, const char *name) {
  if (argc != 2) {
    (void)fprintf(stderr, "Usage: %s WORKLOAD\n", argv[0]);
    exit(2);
  }
  const char *given = getenv("BENCH_NAME");
  workload = argv[1];
  contender = given ? given : name;
}

void check_failed(const char *file, int line, const char *condition) {
  (void)fprintf(stderr, "%s:%d: %s\n", file, line, condition);
  exit(1);
}

void report(const char *who, double median, double best) {
  printf("%s %s %.2f %.2f\n", workload, who, median, best);
  (void)fflush(stdout);
}

static int compare(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* A time that is asked for is spent in full, for a profiler's sake; the figures are then of the last repeats. */
bool measure_as(const char *who, double (*run)(int), int warm, int n) {
  double times[MOST_REPEATS];
  size_t count = 0;
  const char *asked = getenv("BENCH_MS");
  if (warm) run(warm);
  double end = now() + (asked ? strtod(asked, NULL) : DEFAULT_MS) * 1e6;
  do {
    times[count++ % MOST_REPEATS] = run(n);
  } while ((asked || count < MOST_REPEATS) && now() < end);
  if (count > MOST_REPEATS) count = MOST_REPEATS;
  qsort(times, count, sizeof *times, compare);
  report(who, (times[(count - 1) / 2] + times[count / 2]) / 2, times[0]);
  return true;
}

bool measure(double (*run)(int), int warm, int n) { return measure_as(contender, run, warm, n); }

/* With huge pages where it is large, so that Weir cannot win by the size of its pages. */
void *touched(size_t size) {
  size_t unit = size < HUGE_PAGE ? PAGE : HUGE_PAGE;
  size_t rounded = (size + unit - 1) / unit * unit;
  void *memory = aligned_alloc(unit, rounded);
  CHECK(memory);
  if (unit == HUGE_PAGE) (void)madvise(memory, rounded, MADV_HUGEPAGE);
  return memset(memory, 1, size);
}

void nop(void *unused) { (void)unused; }
void touch(void *byte) { *(volatile char *)byte = 1; }
