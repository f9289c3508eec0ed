/* Monotonic time, in nanoseconds. */
#ifndef BASE_CLOCK_H
#define BASE_CLOCK_H

#include <stdint.h>
#include <time.h>

#define MICROSECOND UINT64_C(1000)
#define MILLISECOND UINT64_C(1000000)
#define SECOND UINT64_C(1000000000)
#define NEVER UINT64_MAX

static inline uint64_t clock_now(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (uint64_t)now.tv_sec * SECOND + (uint64_t)now.tv_nsec;
}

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
