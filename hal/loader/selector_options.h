/* The options that follow an item of a selector, as in "acme:0?firmware=/a/b&lanes=4" (B1). */
#ifndef LOADER_SELECTOR_OPTIONS_H
#define LOADER_SELECTOR_OPTIONS_H

#include <stdbool.h>
#include <weir/plugin.h>

#include "base/text.h"

enum { MOST_OPTIONS = 64 };

/* It holds no pointer, so it may be copied. */
typedef struct selector_options {
  size_t count;
  char words[WEIR_MAX_SELECTOR]; /* each key and then its value, each with a NUL after it */
} selector_options;

/* Reads from just after the question mark, and moves `*rest` to the comma or the end that follows. */
weir_status options_read(const char **rest, selector_options *out_options);

/* The entries point into `self`. */
void options_list(const selector_options *self, weir_plugin_option out_list[MOST_OPTIONS]);

/* In any order. */
bool options_are_same(const selector_options *self, const selector_options *other);

void options_describe(const selector_options *self, text *out);

#endif
