/* Declaring and running Check tests that register themselves. CK_RUN_CASE=NAME runs one. */
#ifndef SUPPORT_TEST_H
#define SUPPORT_TEST_H

#include <check.h>
#include <stdbool.h>

#include "support/expect.h"

void test_register(const TTest *test, int rows, bool alone);

#define DECLARE_TEST(name, rows, alone)                            \
  static void name(int row);                                       \
  __attribute__((constructor)) static void register_##name(void) { \
    static const TTest test = {#name, name, __FILE__, __LINE__};   \
    test_register(&test, (int)(rows), alone);                      \
  }                                                                \
  static void name(__attribute__((unused)) int row)

/* Runs once for each `row` below `rows`, in a process each. */
#define TEST_ROWS(name, rows) DECLARE_TEST(name, rows, false)

#define TEST(name) TEST_ROWS(name, 1)

/* For a test that measures what a busy machine would change. No other test of the program runs beside it. */
#define TEST_ALONE(name) DECLARE_TEST(name, 1, true)

/* Each test program defines this. It runs first in each test's process. */
void test_enter(void);

/* Returns the exit code. TESTS_AT_ONCE=N shares the tests among N processes, and each reports on its own. */
int tests_run(void);

#endif
