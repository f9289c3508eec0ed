/* Running one case on one candidate. */
#ifndef RUNNER_VERDICT_H
#define RUNNER_VERDICT_H

#include "conformance/runner/candidate.h"

typedef enum outcome { PASSED, FAILED, SKIPPED, OUTCOMES } outcome;

typedef struct verdict {
  const candidate *on;
  const conformance_case *of;
  outcome outcome;
  uint64_t seed;
  double seconds;
  char *message; /* of a failure, in lines, or of a skip; the caller frees it */
} verdict;

verdict verdict_reach(const options *given, const candidate *on, const conformance_case *of, uint64_t seed);

#endif
