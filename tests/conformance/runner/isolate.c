#include "conformance/runner/isolate.h"

#include <check.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "conformance/runner/autopsy.h"
#include "weir/cli.h"

/* After the deadline, the process has this long to say where it is stuck before Check kills it. */
enum { AUTOPSY_SECONDS = 3 };

static struct {
  bool returned;
  findings found;
} * shared;

static void (*running)(void);
static double deadline;

void *shared_memory(size_t size) {
  void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) exit(cli_error(EXIT_FAILED, "cannot map shared memory: %s", strerror(errno)));
  return memory;
}

/* Check's handlers pass these on to the whole process group, which may hold the script that started the run. */
static void take_back_signals(void) {
  (void)signal(SIGINT, SIG_DFL);
  (void)signal(SIGTERM, SIG_DFL);
}

static void run_test(int row) {
  (void)row;
  take_back_signals();
  if (deadline > 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(STDERR_FILENO, STDOUT_FILENO); /* whatever a driver prints must not pass for a result */
    autopsy_prepare(&shared->found, deadline);
  }
  running();
  shared->returned = true;
  autopsy_body_returned();
}

static void describe(ending *out, TestResult *result) {
  const findings *found = &shared->found;
  out->returned = shared->returned && result && tr_rtype(result) == CK_PASS;
  out->abnormal = !out->returned && (found->cause[0] || !result || tr_rtype(result) == CK_ERROR);
  const char *message = result ? tr_msg(result) : "Check gave no result";
  if (out->returned) {
    out->report[0] = '\0';
  } else if (out->abnormal) {
    (void)snprintf(out->report, sizeof out->report, "%s%s%s", found->cause[0] ? found->cause : message,
                   shared->returned ? ", after the case itself had passed" : "", found->details);
  } else if (tr_rtype(result) == CK_PASS) {
    out->abnormal = true;
    (void)snprintf(out->report, sizeof out->report, "the process exited in the middle of the case");
  } else {
    (void)snprintf(out->report, sizeof out->report, "%s\nat %s:%d", message, tr_lfile(result), tr_lno(result));
  }
}

/* These would change what runs, for how long, or where it is logged. */
static void ignore_checks_variables(void) {
  static const char *const names[] = {"CK_RUN_CASE",          "CK_RUN_SUITE",     "CK_INCLUDE_TAGS",
                                      "CK_EXCLUDE_TAGS",      "CK_LOG_FILE_NAME", "CK_XML_LOG_FILE_NAME",
                                      "CK_TAP_LOG_FILE_NAME", "CK_MAX_MSG_SIZE",  "CK_TIMEOUT_MULTIPLIER"};
  for (size_t i = 0; i < sizeof names / sizeof names[0]; i++) unsetenv(names[i]);
}

const ending *isolate(const char *name, void (*body)(void), double timeout) {
  static ending latest;
  if (!shared) {
    shared = shared_memory(sizeof *shared);
    ignore_checks_variables();
    pthread_atfork(NULL, take_back_signals, NULL);
    check_set_max_msg_size(REPORT_SIZE);
  }
  memset(shared, 0, sizeof *shared);
  running = body;
  deadline = timeout;
  const TTest test = {name, run_test, __FILE__, __LINE__};
  TCase *group = tcase_create(name);
  tcase_set_timeout(group, timeout + AUTOPSY_SECONDS);
  tcase_add_test(group, &test);
  Suite *suite = suite_create("conformance");
  suite_add_tcase(suite, group);
  SRunner *runner = srunner_create(suite);
  srunner_set_fork_status(runner, timeout > 0 ? CK_FORK : CK_NOFORK);
  (void)fflush(NULL);
  srunner_run_all(runner, CK_SILENT);
  autopsy_give_way_to_exit();
  TestResult **results = srunner_results(runner);
  describe(&latest, srunner_ntests_run(runner) ? results[0] : NULL);
  free(results);
  srunner_free(runner);
  return &latest;
}
