/* What became of one candidate. */
#ifndef RUNNER_RESULTS_H
#define RUNNER_RESULTS_H

#include "conformance/runner/verdict.h"

typedef struct results {
  const options *given;
  const candidate *on;
  verdict *verdicts;
  size_t count, planned;
  size_t totals[OUTCOMES];
  double seconds;
} results;

static inline bool results_tested_any(const results *self) { return self->totals[PASSED] || self->totals[FAILED]; }

/* Whether this candidate makes the whole run fail. */
static inline bool results_are_bad(const results *self) {
  if (self->on->problem[0]) return !(self->given->all && self->on->absent);
  return self->totals[FAILED] || (!results_tested_any(self) && !self->given->all);
}

#endif
