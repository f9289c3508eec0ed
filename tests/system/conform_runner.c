/* The runner of `weir conform`, on the cases of fixtures/cases_that_*.c. */
#include "conformance/runner/patience.h"
#include "harness/files.h"
#include "harness/plugins.h"
#include "harness/process.h"

#define RUNNER(...) RUN(in_build("tests/cases_that_fail"), in_build("tests/fixtures/sluggish.so"), __VA_ARGS__)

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

static const char *last_line(const char *out) { return (const char *)memrchr(out, '\n', strlen(out) - 1) + 1; }

#define EXPECT_ABSENT(whole, part) EXPECT(!strstr(whole, part), "expected no \"%s\" in \"%.2000s\"", part, whole)

/* The advice under the line of what is untested that has `what`. */
static const char *advice_for(const char *out, const char *what) {
  for (const char *line = out; (line = strstr(line, "Untested: ")); line++) {
    const char *next = strchr(line, '\n') + 1;
    if (memmem(line, (size_t)(next - line), what, strlen(what))) return text("%.*s", (int)strcspn(next, "\n"), next);
  }
  return "";
}

TEST_ROWS(conform_says_what_is_declared_and_untested, 2) {
  setenv("SLUGGISH_BOASTS", "1", 1);
  outcome ran =
      RUN(in_build("tests/cases_that_leave_gaps"), in_build("tests/fixtures/sluggish.so"), row ? "--tap" : NULL);
  EXPECT_EXIT_CODE(0, ran);
  const char *untested[][2] = {
      {"WEIR_CAP_PEER_COPY", "a second device"},      {"WEIR_PLUGIN_PEER_WAIT", "a second device"},
      {"the weather: rain", "    open a window"},     {"example.<graphs>", "does not know it"},
      {"copy_strided", "declined every call"},        {"max_queues past 1 of 1000", "go to the limit"},
      {"WEIR_PLUGIN_QUEUES_HOST_COPIES", "your own"}, {"marker_elapsed", "your own"}};
  for (size_t i = 0; i < COUNT_OF(untested); i++) EXPECT_CONTAINS(advice_for(ran.out, untested[i][0]), untested[i][1]);
  const char *tested_or_undeclared[] = {"CONCURRENT",   "example.known", "max_allocation",
                                        "queue_create", "KERNELS",       "launch"};
  for (size_t i = 0; i < COUNT_OF(tested_or_undeclared); i++) {
    ck_assert_str_eq(advice_for(ran.out, tested_or_undeclared[i]), "");
  }
  EXPECT_CONTAINS(row ? ran.out : last_line(ran.out), row ? "\n# Untested: " : " untested, listed above\n");
}

TEST(conform_says_in_brief_what_the_options_left_out) {
  outcome ran = RUNNER("--filter", "order", "--shard", "1/2", "--fail-fast");
  EXPECT_CONTAINS(advice_for(ran.out, "13 of the 14 cases"), "run without --filter and --shard and --fail-fast");
  EXPECT_CONTAINS(last_line(ran.out), "2 untested");
}

TEST(conform_gives_no_advice_for_what_the_filter_left_out) {
  outcome ran = RUN(in_build("bin/weir"), "conform", "cpu", "--filter", "B10.launch_past,P18.extensions_have_names");
  EXPECT_CONTAINS(last_line(ran.out), " 1 skipped");
  EXPECT_CONTAINS(last_line(ran.out), "; 1 untested");
}

TEST(conform_keeps_to_declared_limits_while_it_measures_the_device) {
  setenv("SLUGGISH_QUEUES", "1", 1);
  outcome ran = RUNNER("--filter", "waived_never");
  EXPECT_EXIT_CODE(0, ran);
  EXPECT_CONTAINS(ran.out, "64 allocations");
  EXPECT_ABSENT(ran.err, "past the limit");
}

TEST_ROWS(conform_tests_faults_and_order_within_one_or_two_queues, 2) {
  setenv("SLUGGISH_QUEUES", row ? "2" : "1", 1);
  outcome ran = RUN(in_build("bin/weir"), "conform", in_build("tests/fixtures/sluggish.so"), "--jobs", "3", "--filter",
                    "P16.failed_work_is_reported,P16.plugin_prints_nothing,P5.chain_keeps_its_order_at");
  EXPECT_EXIT_CODE(0, ran);
  EXPECT_CONTAINS(last_line(ran.out), " 0 skipped");
  EXPECT_ABSENT(ran.err, "past the limit");
}

TEST(conform_runs_under_gdb_without_stopping) {
  need_gdb();
  outcome ran = GDB("-ex", "run", "--args", in_build("tests/cases_that_fail"), in_build("tests/fixtures/sluggish.so"),
                    "--no-fork", "--filter", "waived_never");
  EXPECT_ABSENT(ran.out, "received signal");
  EXPECT_CONTAINS(ran.out, "Conforms: 1 passed");
}

TEST(conform_says_how_to_test_kernels_that_it_has_no_module_for) {
  const char *copy = in_scratch("libexec/weir-conform"); /* with no kernels installed beside it, or the plugin */
  copy_file(copy, in_build("libexec/weir-conform"));
  copy_file(plugin_path("cpu"), in_build("lib/weir/weir-cpu.so"));
  setenv("LD_LIBRARY_PATH", in_build("lib"), 1);
  outcome ran = RUN("/bin/sh", "-c", "chmod +x \"$0\" && \"$0\" \"$1\" --filter K3,S10", copy, plugin_path("cpu"));
  EXPECT_EXIT_CODE(0, ran);
  EXPECT_CONTAINS(advice_for(ran.out, "WEIR_CAP_KERNELS"), "--module FILE");
  EXPECT_CONTAINS(advice_for(ran.out, "launch"), "--module FILE");
}

TEST(conform_shows_the_narrowest_failure_first) {
  outcome ran = RUNNER("--filter", "order");
  EXPECT_EXIT_CODE(1, ran);
  const char *at = ran.out, *names[] = {"P3.order_short", "P3.order_long", "P2.order_broad", "H1.order_core"};
  for (size_t i = 0; i < COUNT_OF(names); i++, at++) {
    at = strstr(at, "FAILED ");
    EXPECT(at && !strncmp(at + strlen("FAILED "), names[i], strlen(names[i])), "expected %s next in %s", names[i],
           ran.out);
  }
  EXPECT_CONTAINS(ran.out, "A case has failed.");
  EXPECT_CONTAINS(ran.out, "Start with P3.order_short,");
  EXPECT_CONTAINS(RUNNER("--filter", "order", "--tap").out, "# Start with P3.order_short.");
}

static const char *waivers_of(const char *lines) {
  write_file(in_scratch("waivers"), lines, strlen(lines));
  return in_scratch("waivers");
}

// NOLINTBEGIN(bugprone-suspicious-missing-comma): the lines of one file
#define ALL_WAIVED                                                                          \
  "\xef\xbb\xbf# Known failures\r\n\r\n  s4.WAIVED_always :  bug <7> & more \r\n"           \
  "S4.waived_at_seed_2\ta\u00a0race\nS4.waived_never - mended\rS4.waived_skips # no room\n" \
  "S1.slow_step_by_step left out"

TEST_ROWS(conform_waives_failures_and_says_which_waivers_are_stale, 2) {
  outcome ran = RUNNER("--filter", "waived", "--expect-fail", waivers_of(ALL_WAIVED), "--repeat", "2", "--fail-fast",
                       "--jobs", row ? "3" : "1");
  EXPECT_EXIT_CODE(0, ran);
  EXPECT_CONTAINS(ran.out,
                  "\nWaived: S4.waived_always: bug <7> & more\nWaived: S4.waived_at_seed_2: a race\n"
                  "Waiver no longer needed: S4.waived_never passed; remove line 5 of ");
  EXPECT_CONTAINS(last_line(ran.out), "Conforms: 3 passed");
  EXPECT_CONTAINS(last_line(ran.out), "; 3 waived; 1 waiver no longer needed");
  EXPECT_ABSENT(ran.out, "FAILED");
}

TEST(conform_does_not_pass_a_run_in_which_every_case_was_waived) {
  outcome ran = RUNNER("--filter", "waived_always", "--expect-fail", waivers_of(ALL_WAIVED));
  EXPECT_EXIT_CODE(1, ran);
  EXPECT_CONTAINS(last_line(ran.out), "Nothing was tested: 0 passed");
}

TEST(conform_adds_up_repeated_filters_and_files_of_waivers) {
  const char *first = waivers_of("S4.waived_never mended\n"), *second = in_scratch("more");
  const char line[] = "S4.waived_always a bug";
  write_file(second, line, strlen(line));
  outcome ran =
      RUNNER("--filter", "waived_always", "--filter", "waived_never", "--expect-fail", first, "--expect-fail", second);
  EXPECT_EXIT_CODE(0, ran);
  EXPECT_CONTAINS(ran.out, "Waived: S4.waived_always: a bug\n");
  EXPECT_CONTAINS(ran.out, text("remove line 1 of %s\n", first));
}

TEST(conform_fails_for_what_is_not_waived_and_keeps_a_waiver_that_it_did_not_try_in_full) {
  outcome ran = RUNNER("--filter", "waived_at,waived_never", "--seed", "1", "--repeat", "3", "--fail-fast",
                       "--expect-fail", waivers_of("S4.waived_never a race\n"));
  EXPECT_EXIT_CODE(1, ran);
  EXPECT_CONTAINS(last_line(ran.out), "Does not conform: ");
  EXPECT_ABSENT(ran.out, "no longer needed");
}

TEST(conform_gives_waivers_and_the_untested_in_tap_and_junit) {
  const char *report = in_scratch("report.xml");
  setenv("SLUGGISH_BOASTS", "1", 1);
  outcome ran = RUNNER("--filter", "waived_always,waived_never", "--expect-fail", waivers_of(ALL_WAIVED), "--tap",
                       "--junit", report);
  EXPECT_EXIT_CODE(0, ran);
  EXPECT_CONTAINS(ran.out, "\nnot ok 1 - example:0 S4.waived_always # TODO bug <7> & more\n# as it should");
  EXPECT_CONTAINS(ran.out, "\nok 2 - example:0 S4.waived_never # TODO mended\n");
  EXPECT_CONTAINS(ran.out, "\n# Waiver no longer needed: S4.waived_never");
  ran = RUN("/usr/bin/xmllint", "--xpath",
            "concat(count(//failure), //testsuite/@skipped, //skipped[@type='waived']/@message, '|',"
            "//property[@name='waiver no longer needed']/@value, '|',"
            "count(//property[@name='untested'][contains(@value, 'example.<graphs>')]))",
            report);
  EXPECT_CONTAINS(ran.out, "01waived: bug <7> & more|S4.waived_never: mended|1");
}

TEST(conform_all_keeps_a_waiver_that_any_backend_needs) {
  const char *name = "M1.offsets_past_4_gib";
  hide_real_backends();
  copy_file(plugin_path("corrupt"), fixture_file());
  outcome ran = RUN(in_build("bin/weir"), "conform", "--all", "--filter", name, "--expect-fail",
                    waivers_of(text("%s flips a bit", name)));
  EXPECT_CONTAINS(ran.out, "0 ok, 1 waived");
  EXPECT_CONTAINS(ran.out, "Conforms: 1 passed");
  EXPECT_ABSENT(ran.out, "no longer needed");
}

// NOLINTEND(bugprone-suspicious-missing-comma)

static const char *const bad_waivers[][2] = {
    {"# none\nS4.waived_always : \r\n", "line 2: 'S4.waived_always' has no reason"},
    {"\r\n\r\nS4.waived why", "line 3: 'S4.waived' is not the name of a case"},
    {"S4.waived_always a\ns4.waived_always b", "line 2: 's4.waived_always' is waived on an earlier line"},
    {NULL, "cannot read"},
};

TEST_ROWS(conform_refuses_a_bad_file_of_waivers, COUNT_OF(bad_waivers)) {
  outcome ran = RUNNER("--expect-fail", bad_waivers[row][0] ? waivers_of(bad_waivers[row][0]) : in_scratch("absent"));
  EXPECT_EXIT_CODE(2, ran);
  EXPECT_CONTAINS(ran.err, bad_waivers[row][1]);
}
