/* `weir conform`. It is a program of its own, so that `weir` itself builds and runs without Check. */
#include <errno.h>
#include <signal.h>
#include <stdlib.h>

#include "conformance/runner/catalog.h"
#include "conformance/runner/crew.h"
#include "conformance/runner/jobs.h"
#include "conformance/runner/rank.h"
#include "conformance/runner/waivers.h"
#include "support/leak_checks.h"
#include "weir/cli.h"

static void list_cases(void) {
  for (const conformance_case *each = catalog_first(); each; each = each->next) {
    printf("%s\t%s\t%s\t%s\n", each->name, subject_name(each->subject), each->checks ? each->checks : "-",
           each->entries ? each->entries : "-");
  }
}

static void free_results(results *runs, size_t count) {
  for (size_t i = 0; i < count; i++) {
    for (size_t each = 0; each < runs[i].count; each++) free(runs[i].verdicts[each].message);
    free(runs[i].verdicts);
  }
  free(runs);
}

static bool test_candidates(const options *given, FILE *junit) {
  const reporter *report = given->tap ? &tap_reporter : &text_reporter;
  size_t count = 0;
  candidate *candidates = candidates_find(given, &count);
  results *runs = cli_allocated(calloc(count + 1, sizeof *runs));
  bool bad = false;
  bool tested = false;
  for (size_t i = 0; i < count; i++) {
    runs[i] = (results){.given = given, .on = &candidates[i]};
    if (given->ranks && !candidates[i].problem[0]) crew_try(given, &candidates[i]);
    report->begin(&runs[i]);
    if (!candidates[i].problem[0]) jobs_run(&runs[i], report);
    crew_stop();
    report->end(&runs[i]);
    bad |= results_are_bad(&runs[i]);
    tested |= results_tested_any(&runs[i]);
    if (bad && given->fail_fast) count = i + 1;
  }
  report->end_all(runs, count, given);
  if (junit) report_junit(junit, runs, count);
  free_results(runs, count);
  return tested && !bad;
}

int main(int argc, char **argv) {
  if (argc == 3 && !strcmp(argv[1], RANK_OPTION)) return rank_main(argv[2]);
  options given = options_parse(argc, argv);
  catalog_keep_kind(given.ranks > 0);
  for (size_t i = 0; i < given.expect_fail.count; i++) waivers_read(given.expect_fail.each[i]);
  const char *unmatched = given.filter ? catalog_keep(given.filter) : NULL;
  if (unmatched && !given.ranks && catalog_has_collective(unmatched))
    return cli_error(EXIT_USAGE, "only cases of collectives match '%s'; give --ranks N", unmatched);
  if (unmatched) {
    return cli_error(EXIT_USAGE, "no case matches '%s'; see 'weir conform --list%s'", unmatched,
                     given.ranks ? " --ranks 2" : "");
  }
  if (!catalog_first()) return cli_error(EXIT_USAGE, "--filter leaves out every case");
  if (given.shards) catalog_keep_shard(given.shard, given.shards);
  if (!catalog_first()) return cli_error(EXIT_USAGE, "there are too few cases for this --shard to have one");
  (void)signal(SIGCHLD, SIG_DFL); /* if it was ignored, no case's process could be waited for */
  if (given.list) {
    list_cases();
    return cli_finish(EXIT_OK);
  }
  prepare_for_leak_checks();
  FILE *junit = given.junit ? fopen(given.junit, "we") : NULL;
  if (given.junit && !junit) return cli_error(EXIT_FAILED, "cannot write %s: %s", given.junit, strerror(errno));
  int exit_code = test_candidates(&given, junit) ? EXIT_OK : EXIT_FAILED;
  if (junit && (ferror(junit) | fclose(junit))) exit_code = cli_error(EXIT_FAILED, "cannot write %s", given.junit);
  return cli_finish(exit_code);
}
