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
  char buffer[48];
  text found = text_in(buffer, sizeof buffer);
  if (*at) text_add_quoted(&found, at);
  return error_set(WEIR_INVALID_ARGUMENT, "expected %s at %s; the form is name[:index], or several with commas",
                   expected, *at ? buffer : "its end");
}

bool selector_is_blank(const char *selector) { return !selector || !*skip_spaces(selector); }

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
    at = skip_spaces(at + 1);
    if (!is_digit(*at)) return malformed("an index", at);
    out_item->has_index = true;
    for (; is_digit(*at); at++) {
      uint64_t index = out_item->index * UINT64_C(10) + (uint64_t)(*at - '0');
      out_item->index = (uint32_t)MIN(index, UINT32_MAX);
    }
    at = skip_spaces(at);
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
