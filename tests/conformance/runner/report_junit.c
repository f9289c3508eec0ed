/* The report as JUnit XML. */
#include <inttypes.h>

#include "conformance/runner/report.h"
#include "weir/escape.h"

static void print_element(FILE *out, const char *element, const char *message) {
  (void)fprintf(out, "<%s message=\"", element);
  print_xml(out, message, strcspn(message, "\n"));
  (void)fputs("\">", out);
  print_xml(out, message, strlen(message));
  (void)fprintf(out, "</%s>", element);
}

static void print_case(FILE *out, const verdict *each, bool repeated) {
  (void)fprintf(out, "    <testcase classname=\"%s.%s\" name=\"%s", each->on->name, each->of->rule, each->of->name);
  if (repeated) (void)fprintf(out, " (seed %" PRIu64 ")", each->seed);
  (void)fprintf(out, "\" time=\"%.3f\">", each->seconds);
  if (each->outcome != PASSED) print_element(out, each->outcome == FAILED ? "failure" : "skipped", each->message);
  (void)fputs("</testcase>\n", out);
}

static void print_suite(FILE *out, const results *run) {
  bool unopened = run->on->problem[0];
  bool broken = unopened && results_are_bad(run);
  (void)fputs("  <testsuite name=\"", out);
  print_xml(out, run->on->name, strlen(run->on->name));
  (void)fprintf(out, "\" tests=\"%zu\" failures=\"%zu\" errors=\"%d\" skipped=\"%zu\" time=\"%.3f\">\n",
                run->count + unopened, run->totals[FAILED], broken, run->totals[SKIPPED] + (unopened && !broken),
                run->seconds);
  if (unopened) {
    (void)fputs("    <testcase classname=\"plugin\" name=\"opens\">", out);
    print_element(out, broken ? "error" : "skipped", run->on->problem);
    (void)fputs("</testcase>\n", out);
  }
  for (size_t i = 0; i < run->count; i++) print_case(out, &run->verdicts[i], run->given->repeat > 1);
  (void)fputs("  </testsuite>\n", out);
}

void report_junit(FILE *out, const results *runs, size_t count) {
  (void)fputs("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"weir conform\">\n", out);
  for (size_t i = 0; i < count; i++) print_suite(out, &runs[i]);
  (void)fputs("</testsuites>\n", out);
}
