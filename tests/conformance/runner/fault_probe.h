/* Finds out once which faults can be provoked on a candidate, and what a faulting kernel does there. */
#ifndef RUNNER_FAULT_PROBE_H
#define RUNNER_FAULT_PROBE_H

#include "conformance/runner/candidate.h"

/* Sets the `fault_effects` of a candidate that is in shared memory. It does nothing unless a case that cites P16 is to
 * run, since a fault leaves a line in the system's log. */
void fault_probe(candidate *self, double timeout);

#endif
