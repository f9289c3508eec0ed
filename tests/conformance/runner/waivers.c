/* Reads a file whose lines are the name of a case and the reason why it may fail. */
#include "conformance/runner/waivers.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "conformance/runner/catalog.h"
#include "weir/cli.h"
#include "weir/escape.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define NO_BREAK_SPACE "\xc2\xa0"

static waiver *waivers;
static char *contents; /* of the file that is being read */

static _Noreturn void refuse(const char *path, size_t line, const char *name, const char *problem) {
  (void)fputs("weir: --expect-fail: ", stderr);
  print_plain(stderr, path);
  (void)fprintf(stderr, ", line %zu: '", line);
  print_plain(stderr, name);
  (void)fprintf(stderr, "' %s\n", problem);
  exit(EXIT_USAGE);
}

static void read_contents(const char *path) {
  size_t room = 0;
  FILE *file = fopen(path, "re");
  ssize_t length = file ? getdelim(&contents, &room, '\0', file) : -1;
  if (!file || ferror(file)) exit(cli_error(EXIT_USAGE, "--expect-fail: cannot read %s: %s", path, strerror(errno)));
  (void)fclose(file);
  if (length > 0 && !contents[length - 1])
    exit(cli_error(EXIT_USAGE, "--expect-fail: %s has a NUL byte; save it as text in UTF-8", path));
  if (length > 0) return;
  free(contents);
  contents = cli_allocated(strdup(""));
}

static void blank_out(const char *unseen) {
  size_t length = strlen(unseen);
  for (char *at = contents; (at = strstr(at, unseen));) {
    *at = ' ';
    memmove(at + 1, at + length, strlen(at + length) + 1);
  }
}

static void read_line(const char *path, size_t number, char *line) {
  char *name = line + strspn(line, " \t");
  if (!*name || *name == '#') return;
  char *name_end = name + strcspn(name, " \t:,;=#"), *reason = name_end + strspn(name_end, " \t:,;=#");
  if (*reason == '-' && strchr(" \t", reason[strspn(reason, "-")])) reason += strspn(reason, "- \t");
  for (char *end = reason + strlen(reason); end > reason && strchr(" \t", end[-1]);) *--end = '\0';
  *name_end = '\0';

  const conformance_case *of = catalog_named(name);
  if (!of) refuse(path, number, name, "is not the name of a case; see 'weir conform --list'");
  if (!*reason) refuse(path, number, name, "has no reason; write after the name why the case may fail");
  const waiver *earlier = waiver_of(of);
  if (earlier)
    refuse(path, number, name,
           earlier->path == path ? "is waived on an earlier line as well" : "is waived in an earlier file as well");
  waiver **last = &waivers;
  while (*last) last = &(*last)->next;
  *last = cli_allocated(malloc(sizeof **last));
  **last = (waiver){.of = of, .reason = cli_allocated(strdup(reason)), .path = path, .line = number};
}

void waivers_read(const char *path) {
  read_contents(path);
  blank_out(BYTE_ORDER_MARK);
  blank_out(NO_BREAK_SPACE);
  size_t number = 1;
  for (char *line = contents, *next = NULL; *line; line = next, number++) {
    char *end = line + strcspn(line, "\r\n");
    next = end + (*end == '\r');
    next += *next == '\n';
    *end = '\0';
    read_line(path, number, line);
  }
  free(contents);
  contents = NULL;
}

const waiver *waivers_first(void) { return waivers; }

const waiver *waiver_of(const conformance_case *of) {
  const waiver *each = waivers;
  while (each && each->of != of) each = each->next;
  return each;
}

bool waiver_is_stale(const waiver *self, const results *runs, size_t count) {
  bool passed = false;
  for (const results *run = runs; run < runs + count; run++) {
    size_t totals[OUTCOMES] = {0};
    for (size_t i = 0; i < run->count; i++) totals[run->verdicts[i].outcome] += run->verdicts[i].of == self->of;
    bool was_stopped = run->given->fail_fast && results_are_bad(run);
    if (was_stopped && (run->given->all || totals[PASSED] < run->given->repeat)) return false;
    if (totals[WAIVED]) return false;
    passed |= totals[PASSED] > 0;
  }
  return passed;
}
