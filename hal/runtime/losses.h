/* The operations of an executor that failed, were skipped or were dropped, so that their values are never taken for
 * ready (X7). They come in runs, one for each reset. */
#ifndef RUNTIME_LOSSES_H
#define RUNTIME_LOSSES_H

#include <stdbool.h>
#include <stdint.h>

enum { MOST_RUNS = 64 };

/* All zero is none. Past MOST_RUNS two old runs become one, which errs towards calling a value lost. */
typedef struct losses {
  uint64_t additions;
  uint32_t count;
  struct {
    uint64_t first, last;
  } runs[MOST_RUNS + 1]; /* in order, and apart */
} losses;

void losses_add(losses *self, uint64_t first, uint64_t last);
bool losses_contain(const losses *self, uint64_t id);

#endif
