/* Keeps the list of registered tests, and runs them with Check. */
#include "support/test.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/leak_checks.h"

enum { DEADLINE_SECONDS = 60, MESSAGE_SIZE = 4000 /* Check refuses more than 4 KiB */ };

/* How a share of the tests went, as the exit code of the process that ran it. */
enum { SHARE_PASSED, SHARE_FAILED, SHARE_EMPTY };

static struct registered {
  const TTest *test;
  int rows;
  bool alone;
} * tests;
static size_t test_count;
static bool any_is_alone;

void test_register(const TTest *test, int rows, bool alone) {
  struct registered *more = realloc(tests, (test_count + 1) * sizeof *tests);
  if (!more) abort();
  tests = more;
  tests[test_count++] = (struct registered){test, rows, alone};
  any_is_alone |= alone;
}

void test_fail(const char *file, int line, const char *format, ...) {
  char message[MESSAGE_SIZE];
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);
  _ck_assert_failed(file, line, "Failed", "%s", message);
}

/* The rows of all tests are dealt out in turn, so that slow neighbours go to different shares. Where there are
 * several shares, the tests that must be alone make one more. */
static int run_share(long share, long shares) {
  Suite *suite = suite_create(program_invocation_short_name);
  long dealt = 0;
  for (const struct registered *each = tests; each < tests + test_count; each++) {
    TCase *group = tcase_create(each->test->name);
    tcase_add_checked_fixture(group, test_enter, NULL);
    tcase_set_timeout(group, DEADLINE_SECONDS);
    for (int row = 0; row < each->rows; row++) {
      long its_share = each->alone && shares > 1 ? shares : dealt++ % shares;
      if (its_share == share) tcase_add_loop_test(group, each->test, row, row + 1);
    }
    suite_add_tcase(suite, group);
  }
  SRunner *runner = srunner_create(suite);
  srunner_set_fork_status(runner, CK_FORK);
  srunner_run_all(runner, CK_ENV);
  int result = srunner_ntests_failed(runner) ? SHARE_FAILED : srunner_ntests_run(runner) ? SHARE_PASSED : SHARE_EMPTY;
  srunner_free(runner);
  return result;
}

static bool shares_pass(long shares) {
  bool any_ran = false, all_well = true;
  for (long share = 0; share < shares; share++) {
    pid_t process = fork();
    if (process == 0) exit(run_share(share, shares));
    if (process < 0) perror("cannot start a share of the tests");
  }
  long ended = 0;
  for (int status = 0; wait(&status) > 0; ended++) {
    if (WIFSIGNALED(status)) (void)fprintf(stderr, "a share of the tests died of signal %d\n", WTERMSIG(status));
    int result = WIFEXITED(status) ? WEXITSTATUS(status) : SHARE_FAILED;
    any_ran |= result == SHARE_PASSED;
    all_well &= result == SHARE_PASSED || result == SHARE_EMPTY;
  }
  int of_the_rest = any_is_alone ? run_share(shares, shares) : SHARE_EMPTY;
  return (any_ran || of_the_rest == SHARE_PASSED) && all_well && of_the_rest != SHARE_FAILED && ended == shares;
}

int tests_run(void) {
  prepare_for_leak_checks();
  const char *at_once = getenv("TESTS_AT_ONCE");
  long shares = at_once ? strtol(at_once, NULL, 10) : 1;
  bool passed = shares > 1 ? shares_pass(shares) : run_share(0, 1) == SHARE_PASSED;
  return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
