/* What a plugin declares and a run did not test. */
#ifndef RUNNER_UNTESTED_H
#define RUNNER_UNTESTED_H

#include "conformance/runner/results.h"

/* All that one piece of advice would test. */
typedef struct gap {
  char *what, *how;
  struct gap *next;
} gap;

typedef struct gaps {
  gap *first;
  size_t things; /* in all of them together */
} gaps;

gaps untested_find(const results *run);
void untested_free(gaps found);

#endif
