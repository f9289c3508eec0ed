/* The syntax of a selector (B1). */
#ifndef LOADER_SELECTOR_H
#define LOADER_SELECTOR_H

#include <weir/device.h>

#include "loader/abi.h"
#include "loader/selector_identity.h"
#include "loader/selector_options.h"

typedef struct selector_item {
  char name[BACKEND_NAME_SIZE]; /* in lower case, with aliases replaced */
  bool has_index, is_local;     /* is_local: the index is to be the local rank */
  uint32_t index;               /* UINT32_MAX for any that is larger */
  device_identity identity;
  selector_options options;
} selector_item;

/* NULL, or nothing but white space. */
bool selector_is_blank(const char *selector);

/* Reads a number with spaces around it, and returns what follows; NULL if there is none. */
const char *selector_read_index(const char *at, uint32_t *out_index);

/* Checks the whole selector, so that a mistake in it shows even where an earlier item would have won. */
weir_status selector_check(const char *selector);

/* Reads the item at `*rest` and moves past it, to NULL after the last. */
weir_status selector_next(const char **rest, selector_item *out_item);

#endif
