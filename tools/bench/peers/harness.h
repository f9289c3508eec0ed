/* Timing and reporting. Every program is run as PROGRAM WORKLOAD, and prints "workload contender median best".
 * $BENCH_MS is the time to spend on repeats, and $BENCH_NAME replaces the contender's name. */
#ifndef BENCH_HARNESS_H
#define BENCH_HARNESS_H

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#ifdef __cplusplus
extern "C" {
#endif

#define MIB ((size_t)1 << 20)
#define BIG (256 * MIB)
#define CHECK(condition) ((condition) ? (void)0 : check_failed(__FILE__, __LINE__, #condition))

/* The exit status of a contender that has no such workload. */
enum { EXIT_LACKING = 3 };

extern const char *workload, *contender;

void harness_start(int argc, char **argv, const char *name);
__attribute__((noreturn)) void check_failed(const char *file, int line, const char *condition);

static inline bool workload_is(const char *name) { return !strcmp(workload, name); }

/* The strided workloads pack this many rows, which have gaps as wide as they are. The width is 0 for any other. */
enum { ROW_COUNT = 20000 };
static inline size_t row_width(void) { return workload_is("rows64") ? 64 : workload_is("rows1k") ? 1024 : 0; }

/* `run(n)` returns ns for each unit of work. One warm-up of size `warm`, unless that is 0, then repeats of size `n`.
 * Returns true, so that a function that chooses a workload can return it. */
bool measure(double (*run)(int), int warm, int n);
bool measure_as(const char *who, double (*run)(int), int warm, int n);
void report(const char *who, double median, double best);

/* Memory that has its pages, and holds ones. */
void *touched(size_t size);

/* In a file of their own, so that no contender can inline them away. */
typedef void (*op_fn)(void *);
void nop(void *unused);
void touch(void *byte);

static inline void *as_arg(intptr_t number) { return (void *)number; }  // NOLINT(performance-no-int-to-ptr)

static inline double clock_ns(clockid_t id) {
  struct timespec t;
  clock_gettime(id, &t);
  return (double)t.tv_sec * 1e9 + (double)t.tv_nsec;
}

static inline double now(void) { return clock_ns(CLOCK_MONOTONIC); }

#ifdef __cplusplus
}
#endif

#endif
