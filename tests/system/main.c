#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "harness/files.h"
#include "harness/plugins.h"
#include "harness/test.h"

enum { DEADLINE_SECONDS = 60 };

static Suite *suite;

static void enter_test(void) {
  scratch_enter();
  make_folder(plugin_folder());
  setenv("WEIR_PLUGIN_PATH", plugin_folder(), 1);
}

void test_register(const TTest *test, int rows) {
  if (!suite) suite = suite_create("system");
  TCase *group = tcase_create(test->name);
  tcase_add_checked_fixture(group, enter_test, NULL);
  tcase_set_timeout(group, DEADLINE_SECONDS);
  tcase_add_loop_test(group, test, 0, rows);
  suite_add_tcase(suite, group);
}

void skip_test(const char *reason) {
  (void)fprintf(stderr, "%s: skipped: %s\n", tcase_name(), reason);
  _exit(EXIT_SUCCESS);
}

const char *text(const char *format, ...) {
  static char arena[4 * MIB];
  static size_t used;
  char *start = arena + used;
  va_list arguments;
  va_start(arguments, format);
  int length = vsnprintf(start, sizeof arena - used, format, arguments);
  va_end(arguments);
  EXPECT(length >= 0 && (size_t)length + 1 < sizeof arena - used, "no room for more text");
  used += (size_t)length + 1;
  return start;
}

static void forget_weir_variables(void) {
  for (size_t i = 0; environ[i];) {
    const char *variable = environ[i];
    if (strncmp(variable, "WEIR_", 5) == 0) unsetenv(text("%.*s", (int)strcspn(variable, "="), variable));
    if (environ[i] == variable) i++;
  }
}

int main(void) {
  forget_weir_variables();
  if (!scratch_create()) {
    perror("cannot make a temporary folder");
    return EXIT_FAILURE;
  }
  SRunner *runner = srunner_create(suite);
  srunner_set_fork_status(runner, CK_FORK);
  srunner_run_all(runner, CK_ENV);
  bool passed = srunner_ntests_run(runner) > 0 && srunner_ntests_failed(runner) == 0;
  srunner_free(runner);
  scratch_remove();
  return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
