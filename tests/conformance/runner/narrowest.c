/* Gives each failure a breadth, from the rules that it cites and from what it had the plugin do before it failed. */
#include "conformance/runner/narrowest.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "conformance/runner/catalog.h"
#include "weir/cli.h"

enum { PLUGIN_RULES = 64 };

/* What each thing adds to the breadth. Amounts count by their doublings. */
static const struct {
  double unlikely_rules, rule, entry, through_core, calls, bytes, threads;
} weight = {.unlikely_rules = 20, .rule = 2, .entry = 0.5, .through_core = 2, .calls = 0.5, .bytes = 0.1, .threads = 1};

typedef struct ranked {
  const verdict *failure;
  double breadth;
} ranked;

/* Bit n stands for the rule Pn. */
static uint64_t rules_of(const conformance_case *of) {
  uint64_t rules = 0;
  for (int number = 1; number < PLUGIN_RULES; number++) {
    char rule[8];
    (void)snprintf(rule, sizeof rule, "P%d", number);
    if (case_cites(of, rule)) rules |= UINT64_C(1) << number;
  }
  return rules;
}

/* A rule is likely to be the broken one if most failures cite it, and most cases that cite it failed: Ochiai's
 * coefficient. A case that cites several rules is shared among them. The likeliest gets 1. */
static void suspect_rules(const results *run, double out_likelihood[PLUGIN_RULES]) {
  double failed[PLUGIN_RULES] = {0}, ran[PLUGIN_RULES] = {0}, most = 0;
  for (const verdict *each = run->verdicts; each < run->verdicts + run->count; each++) {
    uint64_t rules = each->outcome == PASSED || each->outcome == FAILED ? rules_of(each->of) : 0;
    for (uint64_t left = rules; left; left &= left - 1) {
      double share = 1.0 / __builtin_popcountll(rules);
      ran[__builtin_ctzll(left)] += share;
      if (each->outcome == FAILED) failed[__builtin_ctzll(left)] += share;
    }
  }
  for (int rule = 0; rule < PLUGIN_RULES; rule++) {
    out_likelihood[rule] = failed[rule] > 0 ? failed[rule] / sqrt(ran[rule]) : 0;
    most = fmax(most, out_likelihood[rule]);
  }
  for (int rule = 0; most > 0 && rule < PLUGIN_RULES; rule++) out_likelihood[rule] /= most;
}

static double doublings(uint64_t amount) { return log2((double)amount + 1); }

/* The entries that all the failures called add the same to each, so only a case's others count against it. */
static double breadth_of(const verdict *failure, const double likelihood[PLUGIN_RULES]) {
  const footprint *did = &failure->did;
  uint64_t rules = rules_of(failure->of);
  int rule_count = __builtin_popcountll(rules);
  double likely = 0;
  for (uint64_t left = rules; left; left &= left - 1) likely += likelihood[__builtin_ctzll(left)] / rule_count;
  return weight.unlikely_rules * (1 - likely) + weight.rule * rule_count +
         weight.entry * __builtin_popcountll(did->called) + weight.through_core * !did->direct +
         weight.calls * doublings(did->calls) + weight.bytes * doublings(did->bytes) +
         weight.threads * doublings(did->threads);
}

/* The core's cases fail only by way of the plugin, so they come after its own, however small. */
static int compare(const void *left, const void *right) {
  const ranked *a = left, *b = right;
  if (a->failure->of->subject != b->failure->of->subject)
    return a->failure->of->subject < b->failure->of->subject ? -1 : 1;
  if (a->breadth != b->breadth) return a->breadth < b->breadth ? -1 : 1;
  return (a->failure > b->failure) - (a->failure < b->failure);
}

const verdict **narrowest_first(const results *run) {
  size_t count = 0;
  double likelihood[PLUGIN_RULES] = {0};
  ranked *all = cli_allocated(calloc(run->totals[FAILED] + 1, sizeof *all));
  const verdict **failures = cli_allocated(calloc(run->totals[FAILED] + 1, sizeof(const verdict *)));
  if (run->totals[FAILED] > 1) suspect_rules(run, likelihood);
  for (size_t i = 0; i < run->count; i++) {
    const verdict *each = &run->verdicts[i];
    if (each->outcome == FAILED) all[count++] = (ranked){each, breadth_of(each, likelihood)};
  }
  qsort(all, count, sizeof *all, compare);
  for (size_t i = 0; i < count; i++) failures[i] = all[i].failure;
  free(all);
  return failures;
}
