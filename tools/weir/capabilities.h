/* The names under which the command shows capabilities and number formats. */
#ifndef CAPABILITIES_H
#define CAPABILITIES_H

#include <weir/device.h>

typedef struct named_bit {
  uint64_t bit;
  const char *name;
} named_bit;

/* The last of `known` has no name. */
static inline const char *take_named_bit(uint64_t *bits, const named_bit *known) {
  while (known->name && !(*bits & known->bit)) known++;
  *bits &= ~known->bit;
  return known->name;
}

/* Takes the first known capability out of `capabilities` and names it; NULL when none is left. */
static inline const char *take_capability(uint64_t *capabilities) {
  static const named_bit known[] = {
      {WEIR_CAP_KERNELS, "kernels"},
      {WEIR_CAP_NATIVE_QUEUES, "native_queues"},
      {WEIR_CAP_PINNED_MEMORY, "pinned_memory"},
      {WEIR_CAP_UNIFIED_MEMORY, "unified_memory"},
      {WEIR_CAP_ADDRESSES, "addresses"},
      {WEIR_CAP_HOST_ACCESS, "host_access"},
      {WEIR_CAP_PEER_COPY, "peer_copy"},
      {WEIR_CAP_WRAP_MEMORY, "wrap_memory"},
      {WEIR_CAP_FORK, "fork"},
      {WEIR_CAP_SUBALLOCATION, "suballocation"},
      {0},
  };
  return take_named_bit(capabilities, known);
}

static inline const char *take_number_format(uint64_t *formats) {
  static const named_bit known[] = {
      {WEIR_FORMAT_INT64, "int64"},     {WEIR_FORMAT_FLOAT16, "float16"}, {WEIR_FORMAT_BFLOAT16, "bfloat16"},
      {WEIR_FORMAT_FLOAT32, "float32"}, {WEIR_FORMAT_FLOAT64, "float64"}, {0},
  };
  return take_named_bit(formats, known);
}

#endif
