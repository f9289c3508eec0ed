/* Monotonic time, in nanoseconds. */
#ifndef BASE_CLOCK_H
#define BASE_CLOCK_H

#include <stdint.h>
#include <time.h>

#define MICROSECOND UINT64_C(1000)
#define MILLISECOND UINT64_C(1000000)
#define SECOND UINT64_C(1000000000)
#define NEVER UINT64_MAX

/* 0 if there is no such clock, as for a thread that has ended. */
static inline uint64_t clock_read(clockid_t clock) {
  struct timespec now = {0};
  clock_gettime(clock, &now);
  return (uint64_t)now.tv_sec * SECOND + (uint64_t)now.tv_nsec;
}

static inline uint64_t clock_now(void) { return clock_read(CLOCK_MONOTONIC); }

static inline uint64_t clock_after(uint64_t duration) {
  if (duration == NEVER) return NEVER;
  uint64_t now = clock_now();
  return duration > NEVER - now ? NEVER : now + duration;
}

static inline uint64_t time_left(uint64_t deadline) {
  if (deadline == NEVER) return NEVER;
  uint64_t now = clock_now();
  return deadline > now ? deadline - now : 0;
}

#endif
