/* Parses a selector, one item at a time. */
#include "loader/selector.h"

#include "loader/selector_text.h"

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

/* What follows the colon. */
static weir_status read_choice(const char **rest, selector_item *item) {
  const char *at = *rest = skip_spaces(*rest);
  TRY(identity_read(rest, &item->identity));
  if (item->identity.kind != ANY_DEVICE) return WEIR_OK;
  TRY(identity_refuse_bare(at));
  const char *after_local = skip_word(at, "local");
  item->has_index = true;
  item->is_local = after_local != NULL;
  *rest = after_local ? after_local : selector_read_index(at, &item->index);
  return *rest ? WEIR_OK : malformed("an index, \"local\", \"uuid=\" or \"pci=\"", at);
}

static weir_status read_options(const char **rest, selector_item *item) {
  TRY(options_read(rest, &item->options));
  /* "acme?cores=0,1" would otherwise be a list, whose first item wins with half of its value. */
  if (**rest && is_digit(*skip_spaces(*rest + 1))) return malformed("%2C for a comma in a value", *rest);
  return WEIR_OK;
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
    at++;
    TRY(read_choice(&at, out_item));
    at = skip_spaces(at);
  }
  if (*at == '?') {
    at++;
    TRY(read_options(&at, out_item));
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
