/* Telling the results: to a person, in TAP, and as JUnit XML. */
#ifndef RUNNER_REPORT_H
#define RUNNER_REPORT_H

#include <stdio.h>

#include "conformance/runner/results.h"

typedef struct reporter {
  void (*begin)(const results *run);
  void (*starting)(const results *run, const conformance_case *next);
  void (*reached)(const results *run, const verdict *latest);
  void (*end)(const results *run);
  void (*end_all)(const results *runs, size_t count, const options *given);
} reporter;

extern const reporter text_reporter, tap_reporter;

/* The lines that the text and TAP both have, each after `opening`. They return how many things they list. */
size_t report_untested(FILE *out, const char *opening, const results *run);
size_t report_stale_waivers(FILE *out, const char *opening, const results *runs, size_t count);

void report_junit(FILE *out, const results *runs, size_t count);

#endif
