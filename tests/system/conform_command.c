/* `weir conform`. The fixture plugin takes its faults from the name of its file. */
#include "harness/files.h"
#include "harness/plugins.h"
#include "harness/process.h"

#define CONFORM(...) RUN(in_build("bin/weir"), "conform", __VA_ARGS__)

// NOLINTBEGIN(bugprone-suspicious-missing-comma): these names are joined to other text
#define COPY_CASE "M1.offsets_past_4_gib"
#define CORE_CASE "S10.cancel_fails_an_idle_stream_for_good"

static const char *install(const char *name) {
  copy_file(plugin_path(name), fixture_file());
  return plugin_path(name);
}

static size_t occurrences(const char *whole, const char *part) {
  size_t count = 0;
  for (const char *at = whole; (at = strstr(at, part)); at++) count++;
  return count;
}

TEST(conform_failure_says_what_broke_and_how_to_rerun_it) {
  const char *path = in_scratch("it's here/weir-corrupt.so");
  copy_file(path, fixture_file());
  outcome ran = CONFORM(path, "--device", " 1 ", "--seed", "77", "--filter", COPY_CASE " , " CORE_CASE);
  EXPECT_EXIT_CODE(1, ran);
  const char *parts[] = {("FAILED " COPY_CASE),          "expected", "saw",     "rule: M1, by way of P",
                         "entries that the case uses: ", "1 failed", "1 passed"};
  for (size_t i = 0; i < COUNT_OF(parts); i++) EXPECT_CONTAINS(ran.out, parts[i]);

  const char *rerun = strstr(ran.out, "rerun: ") + strlen("rerun: ");
  outcome again = RUN("/bin/sh", "-c", text("%.*s", (int)strcspn(rerun, "\n"), rerun));
  EXPECT_EXIT_CODE(1, again);
  EXPECT_CONTAINS(again.out, "corrupt:1");
  EXPECT_CONTAINS(again.out, "--seed 77");
  EXPECT_CONTAINS(again.out, "0 passed");
}

TEST_ROWS(conform_says_when_programs_would_not_find_the_file, 2) {
  const char *path = in_scratch(row ? "libweir-example.so" : "weir-example.so");
  copy_file(path, in_build("tests/abi-1.0/blocking.so"));
  outcome ran = CONFORM(path, "--filter", CORE_CASE);
  EXPECT_EXIT_CODE(0, ran);
  EXPECT_EQUAL(row, occurrences(ran.out, "until it is called weir-example.so"));
}

static const char *const endings[][2] = {
    {"crashes", "signal 11"},
    {"hangs", "no progress in 2 s"},
    {"exits", "called exit"},
#ifdef __x86_64__
    {"jumps", "a null pointer was called"},
#endif
};

TEST_ROWS(conform_names_the_entry_that_did_not_return_and_goes_on, COUNT_OF(endings)) {
  if (row == 1 && UNDER_TSAN) skip_test("ThreadSanitizer keeps the deadline's signal from a sleeping thread");
  install(endings[row][0]);
  outcome ran = CONFORM(endings[row][0], "--timeout", "2", "--filter", COPY_CASE "," CORE_CASE);
  EXPECT_EXIT_CODE(1, ran);
  EXPECT_CONTAINS(ran.out, endings[row][1]);
  EXPECT_CONTAINS(ran.out, "in the plugin's entry copy");
  if (row == 1) EXPECT_CONTAINS(ran.out, "running a");
  EXPECT_CONTAINS(ran.out, "1 passed");
}

/* An exit or a crash on another thread can cut a write short as well, but only by chance. */
TEST(conform_reports_a_failure_whole_from_a_case_whose_writes_are_cut_short) {
  outcome ran = CONFORM(install("nospace"), "--filter", COPY_CASE "," CORE_CASE);
  EXPECT_EXIT_CODE(1, ran);
  EXPECT_CONTAINS(ran.out, FIXTURE_ERROR);
  EXPECT_CONTAINS(ran.out, "at tests/conformance/");
  EXPECT_CONTAINS(ran.out, "1 passed");
}

static const char *const unusable[][2] = {
    {"nodriver", FIXTURE_ADVICE}, {"absent", "absent"}, {"./absent.so", "absent.so"}, {"chip:7", "chip:7"}};

TEST_ROWS(conform_fails_for_a_plugin_that_cannot_be_tested, COUNT_OF(unusable)) {
  install("nodriver");
  install("chip");
  outcome ran = CONFORM(unusable[row][0]);
  EXPECT_EXIT_CODE(1, ran);
  EXPECT_CONTAINS(ran.out, "cannot be tested");
  EXPECT_CONTAINS(ran.out, unusable[row][1]);
  ran = CONFORM(unusable[row][0], "--tap");
  EXPECT_EXIT_CODE(1, ran);
  EXPECT_CONTAINS(ran.out, "\nnot ok 1");
}

TEST(conform_run_of_skips_names_the_capability_and_is_not_green) {
  outcome ran = CONFORM(install("chip"), "--filter", "k3");
  EXPECT_EXIT_CODE(1, ran);
  EXPECT_CONTAINS(ran.out, "needs the capability kernels");
  EXPECT_CONTAINS(ran.out, "Nothing was tested");
}

TEST(conform_takes_the_kernels_from_the_module_given) {
  outcome ran = CONFORM("CPU", "--filter", "K3", "--module", in_build("lib/weir/kernels/conformance.so"));
  EXPECT_EXIT_CODE(0, ran);
  ran = CONFORM("cpu", "--filter", "K3", "--fail-fast", "--module", in_build("tests/fixtures/other_kernels.so"));
  EXPECT_EXIT_CODE(1, ran);
  EXPECT_CONTAINS(ran.out, "WEIR_NOT_FOUND");
  EXPECT_EQUAL(1, occurrences(ran.out, "FAILED"));
}

TEST(conform_repeats_with_the_next_seed_in_tap) {
  outcome ran =
      CONFORM(install("corrupt"), "--tap", "--repeat", "2", "--seed", "5", "--filter", COPY_CASE "," CORE_CASE);
  EXPECT_EXIT_CODE(1, ran);
  const char *parts[] = {"TAP version 13\nnot ok 1 - corrupt:0 " COPY_CASE "\n# ", "--seed 5\nok 2 - ",
                         "--seed 6\nok 4 - ", "\n1..4\n"};
  for (size_t i = 0; i < COUNT_OF(parts); i++) EXPECT_CONTAINS(ran.out, parts[i]);
}

TEST(conform_junit_is_xml_whatever_the_text) {
  const char *path = in_scratch("<a & \"b\" \x01\xff]]>/weir-corrupt.so");
  const char *report = in_scratch("report.xml");
  copy_file(path, fixture_file());
  outcome ran = CONFORM(path, "--junit", report, "--filter", COPY_CASE "," CORE_CASE ",K3");
  EXPECT_EXIT_CODE(1, ran);
  ran = RUN("/usr/bin/xmllint", "--xpath",
            "concat(count(//failure), count(//testcase[not(*)]), count(//skipped) > 0, //failure)", report);
  EXPECT_EXIT_CODE(0, ran);
  EXPECT_CONTAINS(ran.out, "11true");
  EXPECT_CONTAINS(ran.out, "<a & \"b\" \\x01\\xff]]>");
}

TEST(conform_all_prints_a_matrix) {
  hide_real_backends();
  install("nodriver");
  install("corrupt");
  outcome ran = CONFORM("--all", "--filter", COPY_CASE);
  EXPECT_EXIT_CODE(1, ran);
  const char *line = strstr(ran.out, "\nM memory");
  EXPECT(line, "no row for memory in \"%s\"", ran.out);
  line = text("%.*s", (int)strcspn(line + 1, "\n") + 1, line);
  const char *cells[] = {"1 of 1 FAILED", "1 ok", "unavailable"};
  for (size_t i = 0; i < COUNT_OF(cells); i++) EXPECT_CONTAINS(line, cells[i]);
}

TEST(conform_all_goes_on_past_a_driver_that_spoils_its_process) {
  const char *names[] = {"aborts", "rival1", "rival2", "stalls"};
  hide_real_backends();
  for (size_t i = 0; i < COUNT_OF(names); i++) install(names[i]);
  outcome ran = CONFORM("--all", "--timeout", "2", "--filter", CORE_CASE);
  EXPECT_EXIT_CODE(1, ran);
  EXPECT_CONTAINS(ran.out, "aborts cannot be tested:\n    it crashed with signal 6");
  EXPECT_CONTAINS(ran.out, "stalls cannot be tested:\n    it did not answer in 2 s\n");
  EXPECT_EQUAL(3, occurrences(ran.out, "Conforms"));
}

TEST(conform_all_tests_a_backend_whose_other_device_cannot_be_described) {
  hide_real_backends();
  install("halfbroken");
  outcome ran = CONFORM("--all", "--filter", CORE_CASE);
  EXPECT_CONTAINS(ran.out, "halfbroken:0, Fixture device 0");
  EXPECT_EQUAL(2, occurrences(ran.out, "Conforms"));
}

/* The plugin's first copy waits for one in another process. */
TEST_ROWS(conform_jobs_run_cases_at_once_unless_one_must_be_alone, 2) {
  setenv("MEETING_PLACE", in_scratch("fifo"), 1);
  outcome ran = CONFORM(install("meets"), "--jobs", "2", "--fail-fast", "--timeout", row ? "1" : "15", "--filter",
                        row ? "P8.copies_that_report_no_error_are_done," COPY_CASE
                            : "P8.copies_that_report_no_error_are_done,S3.sync_covers_the_end_of_a_large_download");
  EXPECT_EXIT_CODE(row, ran);
  EXPECT_CONTAINS(ran.out, row ? "no progress in 1 s" : "2 passed");
}

TEST(conform_reports_the_same_with_any_number_of_jobs) {
  const char *filter = "P8.copies_that_report_no_error_are_done,K3,S10";
  outcome alone = CONFORM(install("corrupt"), "--tap", "--filter", filter);
  outcome together = CONFORM(plugin_path("corrupt"), "--tap", "--filter", filter, "--jobs", "5");
  EXPECT_EXIT_CODE(1, together);
  EXPECT_CONTAINS(together.out, "# SKIP");
  ck_assert_str_eq(alone.out, together.out);
}

TEST(conform_shards_have_each_case_once) {
  const char *all = CONFORM("--list").out;
  const char *shards[] = {CONFORM("--list", "--shard", "1/3").out, CONFORM("--list", "--shard", " 2 / 3 ").out,
                          CONFORM("--list", "--shard", "3/3").out};
  for (size_t i = 0, length = 0; *all; i++, all += length) {
    length = strcspn(all, "\n") + 1;
    EXPECT(strncmp(all, shards[i % 3], length) == 0, "shard %zu lacks %.*s", i % 3 + 1, (int)length, all);
    shards[i % 3] += length;
  }
  EXPECT(!*shards[0] && !*shards[1] && !*shards[2], "a shard has a case too many");
  EXPECT_CONTAINS(CONFORM("cpu", "--filter", "S10", "--shard", "2/2").out, "in shard 2/2 only");
}

TEST(conform_shows_progress_in_a_log) {
  outcome ran = CONFORM("cpu", "--filter", CORE_CASE, "--repeat", "51");
  EXPECT_CONTAINS(ran.out, "\n[50/51, 0 failed] " CORE_CASE "\n");
}

TEST(conform_runs_in_one_process_for_a_debugger) {
  outcome ran = CONFORM(install("chip"), "--no-fork", "--filter", "S10");
  EXPECT_EXIT_CODE(0, ran);
  ran = CONFORM(install("exits"), "--no-fork", "--filter", COPY_CASE);
  EXPECT_EXIT_CODE(FIXTURE_EXIT_CODE, ran);
  ran = CONFORM(install("corrupt"), "--no-fork", "--filter", COPY_CASE);
  EXPECT_EXIT_CODE(1, ran);
  EXPECT_CONTAINS(ran.out, "at tests/conformance/");
  EXPECT_CONTAINS(ran.out, "1 failed");
}

TEST(conform_lists_enough_behavioural_cases) {
  outcome ran = CONFORM("--list");
  EXPECT_EXIT_CODE(0, ran);
  EXPECT(occurrences(ran.out, "\tplugin\t") + occurrences(ran.out, "\tcore\t") >= 150, "too few cases");
  ran = CONFORM("--list", "--filter", "Argument");
  EXPECT_EQUAL(occurrences(ran.out, "\n"), occurrences(ran.out, "\targument\t"));
}

static const char *const bad_usages[][3] = {
    {NULL},
    {"cpu", "--all"},
    {"cpu", "--filter", "no_such_case"},
    {"cpu", "--filter", ""},
    {"cpu", "--repeat", "0"},
    {"cpu", "--seed", "-1"},
    {"cpu", "--timeout", "soon"},
    {"cpu:0", "--device", "0"},
    {"cpu", "--jobs", "0"},
    {"cpu", "--jobs=2", "--no-fork"},
    {"cpu", "--shard", "2"},
    {"cpu", "--shard", "0/2"},
    {"cpu", "--shard", "3/2"},
    {"cpu", "--shard", "9999/9999"},
};

TEST_ROWS(conform_bad_usage_exits_2, COUNT_OF(bad_usages)) {
  outcome ran = CONFORM(bad_usages[row][0], bad_usages[row][1], bad_usages[row][2]);
  EXPECT_EXIT_CODE(2, ran);
  EXPECT_CONTAINS(ran.err, "--");
  ck_assert_str_eq(ran.out, "");
}
// NOLINTEND(bugprone-suspicious-missing-comma)

TEST(conform_filter_leaves_out_the_terms_that_begin_with_a_minus) {
  outcome ran = RUN(in_build("bin/weir"), "conform", "--list", "--filter=P12,-TIME_IS");
  EXPECT_EXIT_CODE(0, ran);
  EXPECT_CONTAINS(ran.out, "P12.time_includes_a_wait");
  EXPECT(!strstr(ran.out, "time_is") && !strstr(ran.out, "S1."), "too many cases are listed: %s", ran.out);
  ran = RUN(in_build("bin/weir"), "conform", "--list", "--filter=-plugin,-core");
  EXPECT(strstr(ran.out, "\targument\t") && !strstr(ran.out, "\tcore\t"), "the wrong cases are listed: %s", ran.out);
  EXPECT_EXIT_CODE(2, RUN(in_build("bin/weir"), "conform", "--list", "--filter=-no_such_case"));
  EXPECT_EXIT_CODE(2, RUN(in_build("bin/weir"), "conform", "--list", "--filter=P12,-P12"));
}
