/* Running a candidate's cases, several at once, and reporting them in order. */
#ifndef RUNNER_JOBS_H
#define RUNNER_JOBS_H

#include "conformance/runner/report.h"

/* Fills in `run`, whose verdicts and their messages the caller frees. */
void jobs_run(results *run, const reporter *report);

#endif
