/* The runner of `weir conform`, on the cases of fixtures/runner_cases.c. */
#include "conformance/runner/patience.h"
#include "harness/files.h"
#include "harness/process.h"

#define RUNNER(...) RUN(in_build("tests/runner"), in_build("tests/fixtures/sluggish.so"), __VA_ARGS__)

TEST(conform_lets_a_case_that_makes_progress_outlast_the_timeout) {
  outcome ran = RUNNER("--timeout", "1", "--jobs", "2", "--filter", "slow");
  EXPECT_EXIT_CODE(0, ran);
  EXPECT_CONTAINS(ran.out, "2 passed");
}

TEST(conform_ends_a_case_that_is_busy_without_progress) {
  outcome ran = RUNNER("--timeout", "1", "--jobs", "3", "--filter", "stuck", "--tap");
  EXPECT_EXIT_CODE(1, ran);
  const char *names[] = {"and_still_queueing", "in_a_sync", "with_signals_blocked"};
  for (size_t i = 0; i < COUNT_OF(names); i++) {
    EXPECT_CONTAINS(ran.out, text("%s\n# it hung: it made no progress in 1 s (--timeout)", names[i]));
  }
}

TEST(conform_allows_for_queued_work_once_and_ends_every_case) {
  patience left = {.timeout = 30};
  EXPECT_EQUAL(WITHIN_BOUNDS, patience_check(&left, 29, false, 0));
  EXPECT_EQUAL(WITHIN_BOUNDS, patience_check(&left, 30, false, 10));
  EXPECT_EQUAL(WITHIN_BOUNDS, patience_check(&left, 69, false, 1000));
  EXPECT_EQUAL(NO_PROGRESS, patience_check(&left, 70, false, 1000));
  EXPECT_EQUAL(WITHIN_BOUNDS, patience_check(&left, 500, true, 0));
  EXPECT_EQUAL(NO_PROGRESS, patience_check(&left, 530, false, 0));
  EXPECT_EQUAL(WITHIN_BOUNDS, patience_check(&left, 599, true, 0));
  EXPECT_EQUAL(NO_END, patience_check(&left, 600, true, 0));
}
