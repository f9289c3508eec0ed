/* The characters of a selector. ASCII only, whatever the locale. */
#ifndef LOADER_SELECTOR_TEXT_H
#define LOADER_SELECTOR_TEXT_H

#include "base/error.h"

#define SPACES " \t\n\v\f\r"

static inline const char *skip_spaces(const char *at) { return at + strspn(at, SPACES); }

static inline char lower(char character) {
  return (char)(character >= 'A' && character <= 'Z' ? character - 'A' + 'a' : character);
}

static inline bool is_digit(char character) { return character >= '0' && character <= '9'; }

/* -1 for any other character. */
static inline int hex_digit(char character) {
  if (is_digit(character)) return character - '0';
  return lower(character) >= 'a' && lower(character) <= 'f' ? lower(character) - 'a' + 10 : -1;
}

/* What follows `word` and any spaces, or NULL unless it is next. */
static inline const char *skip_word(const char *at, const char *word) {
  for (; *word; at++, word++) {
    if (lower(*at) != *word) return NULL;
  }
  return skip_spaces(at);
}

static inline weir_status malformed(const char *expected, const char *at) {
  return error_set(WEIR_INVALID_ARGUMENT,
                   "expected %s at %s; the form is name[:index][?key=value&...], or several with commas", expected,
                   *at ? quoted(at, 48).data : "its end");
}

#endif
