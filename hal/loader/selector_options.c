/* Parses, lists and compares the options of a selector's item. */
#include "loader/selector_options.h"

#include "loader/abi.h"
#include "loader/selector_text.h"

static const char *after(const char *word) { return word + strlen(word) + 1; }

static const char *value_of(const selector_options *self, const char *key) {
  const char *at = self->words;
  for (size_t i = 0; i < self->count; i++, at = after(after(at))) {
    if (!strcmp(at, key)) return after(at);
  }
  return NULL;
}

/* These two move `*rest` past what they read, and `*out` past what they write. */
static weir_status read_key(const char **rest, char **out) {
  const char *start = skip_spaces(*rest);
  const char *at = start;
  for (; abi_is_name_character(lower(*at)) || *at == '.'; at++) *(*out)++ = lower(*at);
  if (at == start) return malformed("the name of an option", at);
  at = skip_spaces(at);
  if (*at != '=') return malformed("\"=\" and the option's value", at);
  *(*out)++ = '\0';
  *rest = at + 1;
  return WEIR_OK;
}

static weir_status read_value(const char **rest, char **out) {
  const char *at = skip_spaces(*rest);
  const char *end = *rest = at + strcspn(at, "&,");
  while (end > at && strchr(SPACES, end[-1])) end--;
  for (; at < end; at++) {
    int byte = (unsigned char)*at;
    if (*at == '%') {
      byte = hex_digit(at[1]) < 0 || hex_digit(at[2]) < 0 ? 0 : hex_digit(at[1]) * 16 + hex_digit(at[2]);
      if (!byte) return malformed("an escape from %01 to %ff, such as %25 for a percent sign,", at);
      at += 2;
    }
    *(*out)++ = (char)byte;
  }
  *(*out)++ = '\0';
  return WEIR_OK;
}

weir_status options_read(const char **rest, selector_options *out_options) {
  /* The words are never longer than their text, with its end. */
  if (strcspn(*rest, ",") >= sizeof out_options->words) return malformed("shorter options", *rest);
  char *out = out_options->words;
  for (out_options->count = 0;; ++*rest) {
    const char *key = out;
    if (out_options->count == MOST_OPTIONS)
      return error_set(WEIR_INVALID_ARGUMENT, "an item has more than %d options", MOST_OPTIONS);
    TRY(read_key(rest, &out));
    if (value_of(out_options, key)) return error_set(WEIR_INVALID_ARGUMENT, "the option %s is given twice", key);
    TRY(read_value(rest, &out));
    out_options->count++;
    if (**rest != '&') return WEIR_OK;
  }
}

void options_list(const selector_options *self, weir_plugin_option out_list[MOST_OPTIONS]) {
  const char *at = self->words;
  for (size_t i = 0; i < self->count; i++, at = after(after(at))) out_list[i] = (weir_plugin_option){at, after(at)};
}

bool options_are_same(const selector_options *self, const selector_options *other) {
  const char *at = self->words;
  for (size_t i = 0; i < self->count; i++, at = after(after(at))) {
    const char *value = value_of(other, at);
    if (!value || strcmp(value, after(at)) != 0) return false;
  }
  return self->count == other->count;
}

void options_describe(const selector_options *self, text *out) {
  const char *at = self->words;
  text_add(out, "%s", self->count ? "the options " : "no options");
  for (size_t i = 0; i < self->count; i++, at = after(after(at)))
    text_add(out, "%s%s=%s", i ? ", " : "", at, quoted(after(at), 128).data);
}
