/* How much real work keeps a queue busy. It grows until several attempts were confirmed as still busy. */
#ifndef CONFORMANCE_KIT_BUSY_WORK_H
#define CONFORMANCE_KIT_BUSY_WORK_H

#include "conformance/case.h"

typedef struct busy_work_level {
  const char *expected; /* what an attempt confirms, if not that the busy work was pending */
  uint64_t began;       /* the latest attempt */
  unsigned step, attempts, confirmed;
  bool was_busy; /* the case's to set in each attempt */
} busy_work_level;

/* Starts an attempt, or returns false after enough. Fails the case if the longest work cannot be confirmed, unless the
 * device is too quick for any that fits in its memory. */
bool busy_work_next(busy_work_level *self);

/* Makes this attempt the last. */
void busy_work_enough(busy_work_level *self);

size_t busy_work_copy_size(const busy_work_level *self);
unsigned busy_work_copy_count(const busy_work_level *self);

#endif
