/* Keeps the list of registered tests, and runs them with Check. */
#include "support/test.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum { DEADLINE_SECONDS = 60, MESSAGE_SIZE = 4000 /* Check refuses more than 4 KiB */ };

static Suite *suite;

void test_register(const TTest *test, int rows) {
  if (!suite) suite = suite_create(program_invocation_short_name);
  TCase *group = tcase_create(test->name);
  tcase_add_checked_fixture(group, test_enter, NULL);
  tcase_set_timeout(group, DEADLINE_SECONDS);
  tcase_add_loop_test(group, test, 0, rows);
  suite_add_tcase(suite, group);
}

void test_fail(const char *file, int line, const char *format, ...) {
  char message[MESSAGE_SIZE];
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);
  _ck_assert_failed(file, line, "Failed", "%s", message);
}

int tests_run(void) {
  SRunner *runner = srunner_create(suite);
  srunner_set_fork_status(runner, CK_FORK);
  srunner_run_all(runner, CK_ENV);
  int passed = srunner_ntests_run(runner) > 0 && srunner_ntests_failed(runner) == 0;
  srunner_free(runner);
  return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
