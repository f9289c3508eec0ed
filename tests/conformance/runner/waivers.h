/* The cases that --expect-fail waives. */
#ifndef RUNNER_WAIVERS_H
#define RUNNER_WAIVERS_H

#include "conformance/runner/results.h"

typedef struct waiver {
  const conformance_case *of;
  const char *reason, *path;
  size_t line;
  struct waiver *next;
} waiver;

/* Adds those of a file. Exits on a mistake in it. */
void waivers_read(const char *path);

/* In the order of reading. */
const waiver *waivers_first(void);

/* NULL if the case has none. */
const waiver *waiver_of(const conformance_case *of);

/* Whether its case passed, and did so with each seed and on each candidate that it was to run with. */
bool waiver_is_stale(const waiver *self, const results *runs, size_t count);

#endif
