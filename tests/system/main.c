/* The entry point of the system tests, and the clean environment that each test starts in. */
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "harness/files.h"
#include "harness/plugins.h"
#include "harness/test.h"

void test_enter(void) {
  scratch_enter();
  make_folder(plugin_folder());
  setenv("WEIR_PLUGIN_PATH", plugin_folder(), 1);
  setenv("WEIR_SYSTEM_PLUGIN_PATH", "", 1);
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
  int exit_code = tests_run();
  scratch_remove();
  return exit_code;
}
