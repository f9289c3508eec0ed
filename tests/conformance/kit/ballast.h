/* How much real work keeps a queue busy. It grows until several attempts were confirmed as still busy. */
#ifndef CONFORMANCE_KIT_BALLAST_H
#define CONFORMANCE_KIT_BALLAST_H

#include "conformance/case.h"

typedef struct ballast_level {
  uint64_t memory_total; /* of the device, or zero */
  const char *expected;  /* what an attempt confirms, if not that the ballast was pending */
  uint64_t began;        /* the latest attempt */
  unsigned step, attempts, confirmed;
  bool was_busy; /* the case's to set in each attempt */
} ballast_level;

/* Starts an attempt, or returns false after enough. Fails the case if the longest work cannot be confirmed. */
bool ballast_next(ballast_level *self);

/* Makes this attempt the last. */
void ballast_enough(ballast_level *self);

size_t ballast_copy_size(const ballast_level *self);
unsigned ballast_copy_count(const ballast_level *self);

#endif
