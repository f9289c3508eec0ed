/* Ordering a run's failures by how directly they point at the defect. */
#ifndef RUNNER_NARROWEST_H
#define RUNNER_NARROWEST_H

#include "conformance/runner/results.h"

/* The run's totals[FAILED] failures, narrowest first. The caller frees the array. */
const verdict **narrowest_first(const results *run);

#endif
