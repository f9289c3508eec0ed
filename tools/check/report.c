/* Prints refusals with their place in the source; also allocation that exits when it fails. */
#include "report.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST_REFUSALS = 20 };

static void *or_exit(void *memory) {
  if (memory) return memory;
  (void)fputs("weir-check-kernel: no memory\n", stderr);
  _exit(EXIT_FAILURE);
}

void *allocate(size_t count, size_t size) { return or_exit(calloc(count ? count : 1, size)); }

void *resize(void *memory, size_t count, size_t size) { return or_exit(reallocarray(memory, count ? count : 1, size)); }

const char *formatted(const char *format, ...) {
  char *text = NULL;
  va_list arguments;
  va_start(arguments, format);
  int length = vasprintf(&text, format, arguments);
  va_end(arguments);
  return or_exit(length < 0 ? NULL : text);
}

const char *string_of(CXString string) {
  const char *text = clang_getCString(string);
  char *copy = or_exit(strdup(text ? text : ""));
  clang_disposeString(string);
  /* It may be a file's name, and go into a comment of one line. */
  for (char *at = copy; *at; at++) {
    if (iscntrl((unsigned char)*at)) *at = '?';
  }
  return copy;
}

const char *place_text(CXSourceLocation place) {
  CXString file;
  unsigned line = 0;
  clang_getPresumedLocation(place, &file, &line, NULL);
  return formatted("%s:%u", string_of(file), line);
}

static const char *refused[MOST_REFUSALS];
static size_t refusals;

void refuse(CXSourceLocation place, const char *problem, const char *advice) {
  if (refusals == MOST_REFUSALS) return;
  const char *where = place_text(place);
  for (size_t i = 0; i < refusals; i++) {
    if (!strcmp(refused[i], where)) return;
  }
  refused[refusals++] = where;
  (void)fprintf(stderr, "%s: error: %s\n", where, problem);
  if (advice) (void)fprintf(stderr, "%s: note: %s\n", where, advice);
}

bool anything_refused(void) { return refusals != 0; }
