/* The checker and the trace keep the output of every process, and say so when they could not. */
#include <glob.h>
#include <jansson.h>
#include <signal.h>
#include <unistd.h>

#include "harness/files.h"
#include "harness/process.h"

/* Runs a line of shell in the scratch folder, where `weir` is the command and `program` is fixtures/unruly_program. */
static outcome shell(const char *line) {
  if (UNDER_TSAN && (strstr(line, "fork") || strstr(line, "orphan")))
    skip_test("TSan cannot start threads after a fork");
  if (access(in_scratch("weir"), F_OK) != 0) {
    EXPECT_EQUAL(0, symlink(in_build("bin/weir"), in_scratch("weir")));
    EXPECT_EQUAL(0, symlink(in_build("tests/fixtures/unruly_program"), in_scratch("program")));
    EXPECT_EQUAL(0, symlink(in_build("tests/fixtures/kernels.so"), in_scratch("kernels.so")));
    copy_file(in_scratch("copy.so"), in_build("lib/libweir.so.0"));
  }
  EXPECT_EQUAL(0, chdir(in_scratch(".")));
  return RUN("/bin/sh", "-c", text("PATH=$PWD:$PATH; export TMPDIR=$PWD; %s", line));
}

static size_t count_files(const char *pattern) {
  glob_t found;
  size_t count = glob(pattern, 0, NULL, &found) == 0 ? found.gl_pathc : 0;
  globfree(&found);
  return count;
}

static const char *text_of(const char *path) {
  contents file = read_file(path);
  const char *kept = text("%s", file.bytes);
  free(file.bytes);
  return kept;
}

static const struct {
  const char *line;
  int code;
  const char *said;
} checks[] = {
    {"weir check program work", 0, "weir check: 0 findings\n"},
    {"weir check true", 0, "no process used Weir"},
    {"weir check program work crash", 128 + SIGABRT, "the program crashed with signal 6"},
    {"weir check program race crash", 1, "1 finding, in a run that is incomplete"},
    {"weir check sh -c 'program work crash; true'", 0, "1 of the 1 processes that used Weir did not exit normally"},
    {"weir check sh -c 'program work crash; true'", 0, "0 findings, in a run that is incomplete"},
    {"weir check program wrapped", 0, "overruns are not seen"},
    {"weir check program flood", 0, "can hide a race"},
    {"weir check program leak fork work", 1,
     "alive at exit: 1 event\n  Release them, or call weir_shutdown.\nweir check: 1 finding\n"},
    {"weir check program work fork leak", 1, "1 finding\n"},
    {"weir check program orphan crash", 1, "left running crashed with signal 6"},
    {"weir check program race stop", 1, "was ended by signal 15"},
    {"weir check program work limit race", 1, "could not write all its output: File too large"},
    {"weir check program work remove race", 1, "a race"},
    {"weir check program remove race", 1, "findings may be missing"},
    {"weir check sh -c 'rm $WEIR_CHECK_TALLY; program race'", 1, "a race"},
    {"weir check program work close chdir race", 1, "1 finding\n"},
    {"weir check program race fork race", 1, "2 findings\n"},
    {"weir check program race exec race", 1, "2 findings, in a run that is incomplete"},
    {"weir check program orphan race", 1, "1 finding\n"},
    {"weir check program work orphan daemon race", 1, "1 finding\n"},
    {"weir check sh -c 'program race & program race; program race'", 1, "3 findings\n"},
    {"WEIR_CHECK=1 WEIR_CHECK_FILE=/dev/full program race", 0, "No space left on device\nweir check: a race"},
    {"WEIR_CHECK=1 WEIR_CHECK_FILE=found program work close chdir race; cat found >&2", 0, "a race"},
    {"weir trace -o /dev/full program work", 1, "No space left on device"},
    {"weir trace program work remove work", 1, "cannot find weir-trace.json"},
    {"weir trace sh -c 'program work; program work; rm *.json.*'", 1, "1 of the 2 processes are missing"},
    {"weir trace program work crash", 128 + SIGABRT, "the program crashed with signal 6"},
    {"weir trace true", 0, "no process used Weir"},
    {"WEIR_TRACE=t program work remove work", 0, "weir trace: cannot write"},
};

TEST_ROWS(observers_say_how_the_run_went, COUNT_OF(checks)) {
  outcome ran = shell(checks[row].line);
  EXPECT_EXIT_CODE(checks[row].code, ran);
  EXPECT_CONTAINS(ran.err, checks[row].said);
  EXPECT(!count_files("own") || !text_of("own")[0], "the program's own file got: %.200s", text_of("own"));
  EXPECT(strstr(checks[row].line, "remove") || !count_files("weir-??????"), "a temporary file was left behind");
}

static const struct {
  const char *line;
  int code;
  size_t files, tasks;
} traces[] = {
    {"weir trace -o t sh -c 'program work; program work; program work'", 0, 3, 3},
    {"weir trace -o t sh -c 'program work & program work & program work'", 0, 3, 3},
    {"weir trace -o t program work fork work", 0, 2, 2},
    {"weir trace -o t program work exec work exec work", 0, 3, 3},
    {"weir trace -o t program work copy work", 0, 2, 2},
    {"weir trace -o t program work close chdir work", 0, 1, 2},
    {"weir trace -o t program work crash", 128 + SIGABRT, 1, 1},
    {"weir trace -o t program limit work", 1, 1, 0},
    {"weir trace -o t true", 0, 1, 0},
    {"weir trace -o t program work fork work; weir trace -o t program work", 0, 1, 1},
    {"weir trace -o t program work; cp t t.1; weir trace -o t program work", 0, 2, 2},
    {"export WEIR_TRACE=t; program work; program work & program work; wait", 0, 3, 3},
    {"WEIR_TRACE=t program work close chdir work fork work", 0, 2, 3},
    {"WEIR_TRACE=t program work close copy work", 0, 2, 2},
};

TEST_ROWS(trace_of_each_process_is_kept_and_is_json, COUNT_OF(traces)) {
  glob_t found;
  size_t tasks = 0;
  outcome ran = shell(traces[row].line);
  EXPECT_EXIT_CODE(traces[row].code, ran);
  EXPECT_EQUAL(0, glob("t*", 0, NULL, &found));
  EXPECT_EQUAL(traces[row].files, found.gl_pathc);
  for (size_t i = 0; i < found.gl_pathc; i++) {
    json_error_t error;
    json_t *trace = json_load_file(found.gl_pathv[i], 0, &error);
    EXPECT(trace, "%s, line %d: %s", found.gl_pathv[i], error.line, error.text);
    json_decref(trace);
    for (const char *at = text_of(found.gl_pathv[i]); (at = strstr(at, "\"work\",\"args\"")); at++) tasks++;
  }
  globfree(&found);
  EXPECT_EQUAL(traces[row].tasks, tasks);
  EXPECT(!count_files("own") || !text_of("own")[0], "the program's own file got: %.200s", text_of("own"));
}

TEST(trace_variable_gives_its_name_to_the_latest_run_and_keeps_the_one_before) {
  outcome ran = shell("export WEIR_TRACE=t; program race; program work; cat t.*");
  EXPECT_CONTAINS(ran.out, "\"race\"");
  EXPECT_CONTAINS(text_of("t"), "\"work\"");
}
