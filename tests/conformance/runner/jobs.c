/* Check waits for the one process that it has started. So each case that runs beside others has a process in between,
 * a job, which does that waiting and leaves the verdict in shared memory. */
#include "conformance/runner/jobs.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "conformance/runner/catalog.h"
#include "conformance/runner/isolate.h"
#include "conformance/runner/waivers.h"
#include "weir/cli.h"

typedef struct job {
  pid_t process; /* zero if the job is free */
  verdict reached;
  size_t position; /* among the run's verdicts */
  char message[2 * REPORT_SIZE];
} job;

typedef struct schedule {
  results *run;
  const reporter *report;
  job *jobs;
  size_t running;
  bool *finished; /* for each position */
  bool stopping;  /* a case has failed under --fail-fast */
} schedule;

static void note(schedule *self, size_t position, verdict reached) {
  results *run = self->run;
  if (reached.outcome == FAILED && waiver_of(reached.of)) reached.outcome = WAIVED;
  run->verdicts[position] = reached;
  self->finished[position] = true;
  self->stopping |= run->given->fail_fast && reached.outcome == FAILED;
  while (self->finished[run->count]) {
    const verdict *next = &run->verdicts[run->count++];
    run->totals[next->outcome]++;
    self->report->reached(run, next);
  }
  (void)fflush(stdout);
}

static void finish_one(schedule *self) {
  int status = 0;
  pid_t ended = wait(&status);
  if (ended < 0 && errno != EINTR) exit(cli_error(EXIT_FAILED, "cannot wait for a case: %s", strerror(errno)));
  for (job *each = self->jobs; each < self->jobs + self->run->given->jobs; each++) {
    if (each->process != ended) continue;
    if (status) exit(cli_error(EXIT_FAILED, "lost the process that watched %s", each->reached.of->name));
    each->process = 0;
    self->running--;
    each->reached.message = each->reached.outcome == PASSED ? NULL : cli_allocated(strdup(each->message));
    note(self, each->position, each->reached);
  }
}

static void start(schedule *self, size_t position, const conformance_case *of, uint64_t seed) {
  job *free_job = self->jobs;
  while (free_job->process) free_job++;
  free_job->position = position;
  free_job->reached.of = of;
  (void)fflush(NULL);
  pid_t process = fork();
  if (process < 0) exit(cli_error(EXIT_FAILED, "cannot start a case: %s; try fewer --jobs", strerror(errno)));
  if (!process) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    free_job->reached = verdict_reach(self->run->given, self->run->on, of, seed);
    const char *message = free_job->reached.message;
    (void)snprintf(free_job->message, sizeof free_job->message, "%s", message ? message : "");
    _exit(EXIT_OK);
  }
  free_job->process = process;
  self->running++;
}

static void run_case(schedule *self, size_t position, const conformance_case *of, uint64_t seed) {
  const options *given = self->run->given;
  size_t at_once = of->alone ? 1 : given->jobs;
  while (self->running >= at_once) finish_one(self);
  if (self->stopping) return;
  self->report->starting(self->run, of);
  if (at_once > 1) {
    start(self, position, of, seed);
  } else {
    note(self, position, verdict_reach(given, self->run->on, of, seed));
  }
}

void jobs_run(results *run, const reporter *report) {
  const options *given = run->given;
  for (const conformance_case *each = catalog_first(); each; each = each->next) run->planned += given->repeat;
  run->verdicts = cli_allocated(calloc(run->planned + 1, sizeof *run->verdicts));
  schedule self = {.run = run,
                   .report = report,
                   .jobs = cli_shared_memory(given->jobs * sizeof(job)),
                   .finished = cli_allocated(calloc(run->planned + 1, sizeof(bool)))};
  double began = cli_seconds();
  size_t position = 0;
  for (uint64_t round = 0; round < given->repeat; round++) {
    for (const conformance_case *each = catalog_first(); each && !self.stopping; each = each->next) {
      run_case(&self, position++, each, given->seed + round);
    }
  }
  while (self.running) finish_one(&self);
  run->seconds = cli_seconds() - began;
  munmap(self.jobs, given->jobs * sizeof(job));
  free(self.finished);
}
