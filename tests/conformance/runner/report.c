/* The lines that the text and TAP have in common. */
#include "conformance/runner/report.h"

#include "conformance/runner/untested.h"
#include "conformance/runner/waivers.h"
#include "weir/escape.h"

size_t report_untested(FILE *out, const char *opening, const results *run) {
  gaps untested = untested_find(run);
  for (const gap *each = untested.first; each; each = each->next) {
    (void)fprintf(out, "%sUntested: ", opening);
    print_plain(out, each->what);
    (void)fprintf(out, "\n%s    ", opening);
    print_plain(out, each->how);
    (void)fputc('\n', out);
  }
  untested_free(untested);
  return untested.things;
}

size_t report_stale_waivers(FILE *out, const char *opening, const results *runs, size_t count) {
  size_t stale = 0;
  for (const waiver *each = waivers_first(); each; each = each->next) {
    if (!waiver_is_stale(each, runs, count)) continue;
    stale++;
    (void)fprintf(out, "%sWaiver no longer needed: %s passed; remove line %zu of ", opening, each->of->name,
                  each->line);
    print_plain(out, each->path);
    (void)fputc('\n', out);
  }
  return stale;
}
