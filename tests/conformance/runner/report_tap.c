/* The report in the Test Anything Protocol. */
#include "conformance/runner/report.h"
#include "weir/escape.h"

static size_t tests;

static void begin(const results *run) {
  static bool begun;
  if (!begun) printf("TAP version 13\n");
  begun = true;
  if (!run->on->problem[0]) return;
  /* The name may be a path, where a # would start a directive. */
  printf("%sok %zu - the plugin opens%s\n", run->on->absent ? "" : "not ", ++tests,
         run->on->absent ? " # SKIP it has no driver or device" : "");
  print_lines(stdout, "# ", run->on->name);
  print_lines(stdout, "# ", run->on->problem);
}

static void starting(const results *run, const conformance_case *next) { (void)run, (void)next; }

static void reached(const results *run, const verdict *latest) {
  printf("%sok %zu - %s:%u %s", latest->outcome == FAILED ? "not " : "", ++tests, run->on->name, run->on->index,
         latest->of->name);
  if (latest->outcome == SKIPPED) {
    printf(" # SKIP ");
    print_plain(stdout, latest->message);
  }
  printf("\n");
  if (latest->outcome == FAILED) print_lines(stdout, "# ", latest->message);
}

static void end(const results *run) { (void)run; }

static void print_plan(const results *runs, size_t count, const options *given) {
  (void)runs, (void)count, (void)given;
  printf("1..%zu\n", tests);
}

const reporter tap_reporter = {begin, starting, reached, end, print_plan};
