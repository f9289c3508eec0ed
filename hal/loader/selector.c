/* Parses a selector, one item at a time. */
#include "loader/selector.h"

#include <string.h>

#include "base/error.h"

/* ASCII only, whatever the locale. */
static const char *skip_spaces(const char *at) { return at + strspn(at, " \t\n\v\f\r"); }
static char lower(char character) {
  return (char)(character >= 'A' && character <= 'Z' ? character - 'A' + 'a' : character);
}
static bool is_digit(char character) { return character >= '0' && character <= '9'; }

static weir_status malformed(const char *expected, const char *at) {
  return error_set(WEIR_INVALID_ARGUMENT, "expected %s at %s; the form is name[:index], or several with commas",
                   expected, *at ? quoted(at, 48).data : "its end");
}

bool selector_is_blank(const char *selector) { return !selector || !*skip_spaces(selector); }

const char *selector_read_index(const char *at, uint32_t *out_index) {
  at = skip_spaces(at);
  if (!is_digit(*at)) return NULL;
  for (*out_index = 0; is_digit(*at); at++) {
    uint64_t index = *out_index * UINT64_C(10) + (uint64_t)(*at - '0');
    *out_index = (uint32_t)MIN(index, UINT32_MAX);
  }
  return skip_spaces(at);
}

/* NULL unless that word is next. */
static const char *skip_word(const char *at, const char *word) {
  for (; *word; at++, word++) {
    if (lower(*at) != *word) return NULL;
  }
  return skip_spaces(at);
}

weir_status selector_next(const char **rest, selector_item *out_item) {
  *out_item = (selector_item){0};
  const char *at = skip_spaces(*rest);
  size_t length = 0;
  for (; abi_is_name_character(lower(at[length])); length++) {
    if (length == BACKEND_NAME_SIZE - 1) return malformed("a name of at most 31 characters", at);
    out_item->name[length] = lower(at[length]);
  }
  if (!length) return malformed("a name", at);
  if (!strcmp(out_item->name, "rocm")) memcpy(out_item->name, "hip", sizeof "hip");

  at = skip_spaces(at + length);
  if (*at == ':') {
    const char *index = skip_spaces(at + 1);
    const char *after_local = skip_word(index, "local");
    out_item->has_index = true;
    out_item->is_local = after_local != NULL;
    at = after_local ? after_local : selector_read_index(index, &out_item->index);
    if (!at) return malformed("an index or \"local\"", index);
  }
  if (*at && *at != ',') return malformed("a comma", at);
  *rest = *at ? at + 1 : NULL;
  return WEIR_OK;
}

weir_status selector_check(const char *selector) {
  if (strnlen(selector, WEIR_MAX_SELECTOR + 1) > WEIR_MAX_SELECTOR) {
    return error_set(WEIR_INVALID_ARGUMENT, "it is longer than %d bytes", WEIR_MAX_SELECTOR);
  }
  selector_item item;
  while (selector) TRY(selector_next(&selector, &item));
  return WEIR_OK;
}
