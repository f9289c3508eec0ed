/* Telling the results: to a person, in TAP, and as JUnit XML. */
#ifndef RUNNER_REPORT_H
#define RUNNER_REPORT_H

#include <stdio.h>

#include "conformance/runner/verdict.h"

/* What became of one candidate. */
typedef struct results {
  const options *given;
  const candidate *on;
  verdict *verdicts;
  size_t count, planned;
  size_t totals[OUTCOMES];
  double seconds;
} results;

/* Whether this candidate makes the whole run fail. */
static inline bool results_are_bad(const results *self) {
  if (self->on->problem[0]) return !(self->given->all && self->on->absent);
  return self->totals[FAILED] || (!self->totals[PASSED] && !self->given->all);
}

typedef struct reporter {
  void (*begin)(const results *run);
  void (*starting)(const results *run, const conformance_case *next);
  void (*reached)(const results *run, const verdict *latest);
  void (*end)(const results *run);
  void (*end_all)(const results *runs, size_t count, const options *given);
} reporter;

extern const reporter text_reporter, tap_reporter;

void report_junit(FILE *out, const results *runs, size_t count);

#endif
