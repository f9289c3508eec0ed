/* Check waits for the process meanwhile, so this looks at it from a timer's signal. */
#include "conformance/runner/deadline.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "conformance/runner/crash_report.h"
#include "conformance/runner/patience.h"
#include "conformance/runner/watch.h"
#include "weir/cli.h"

/* Time is counted in ticks, so a run that is suspended for a while has not hung. */
enum { TICKS_A_SECOND = 20 };

/* One that debuggers pass on without stopping, and that is not Check's SIGALRM. */
#define TICK_SIGNAL SIGVTALRM

/* The process has this long to say where it is stuck. */
enum { REPORT_TICKS = 3 * TICKS_A_SECOND };

static const _Atomic pid_t *watched;
static timer_t timer;
static patience left;
static bound passed;
static long ticks, passed_at;

static void on_tick(int number) {
  (void)number;
  pid_t process = watched ? *watched : 0;
  if (!process) return;
  int error = errno;
  ticks++;
  if (passed == WITHIN_BOUNDS) {
    passed = patience_check(&left, (double)ticks / TICKS_A_SECOND, watch_take_progress(), watch_seconds_queued());
    passed_at = ticks;
    if (passed != WITHIN_BOUNDS) kill(process, DEADLINE_SIGNAL);
  } else if (ticks >= passed_at + REPORT_TICKS) {
    kill(process, SIGKILL);
  }
  errno = error;
}

void deadline_start(const _Atomic pid_t *process, double timeout) {
  const struct timespec tick = {.tv_nsec = 1000000000 / TICKS_A_SECOND};
  sigset_t ours;
  watched = process;
  left = (patience){.timeout = timeout};
  passed = WITHIN_BOUNDS;
  ticks = 0;
  sigemptyset(&ours);
  sigaddset(&ours, TICK_SIGNAL);
  sigaddset(&ours, DEADLINE_SIGNAL); /* for the process to inherit */
  pthread_sigmask(SIG_UNBLOCK, &ours, NULL);
  /* No SA_RESTART: ThreadSanitizer runs a handler only once waitpid has returned, and Check calls that again. */
  sigaction(TICK_SIGNAL, &(struct sigaction){.sa_handler = on_tick}, NULL);
  struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = TICK_SIGNAL};
  if (timer_create(CLOCK_MONOTONIC, &event, &timer) != 0 ||
      timer_settime(timer, 0, &(struct itimerspec){tick, tick}, NULL) != 0) {
    exit(cli_error(EXIT_FAILED, "cannot keep the time of a case: %s", strerror(errno)));
  }
}

bool deadline_stop(char *out_cause, size_t size) {
  timer_delete(timer);
  watched = NULL;
  if (passed == NO_END) {
    (void)snprintf(
        out_cause, size,
        "it did not end: it was still going after %g s, the bound on a whole case, which grows with --timeout",
        patience_overall(left.timeout));
  } else if (passed == NO_PROGRESS && left.extension >= 0.1) {
    (void)snprintf(
        out_cause, size,
        "it hung: it made no progress in %g s (--timeout), nor in %.1f s more for the work that it had begun",
        left.timeout, left.extension);
  } else if (passed == NO_PROGRESS) {
    (void)snprintf(out_cause, size, "it hung: it made no progress in %g s (--timeout)", left.timeout);
  }
  return passed != WITHIN_BOUNDS;
}
