/* The names under which the command shows capabilities. */
#ifndef CAPABILITIES_H
#define CAPABILITIES_H

#include <weir/device.h>

/* Takes the first known capability out of `capabilities` and names it; NULL when none is left. */
static inline const char *take_capability(uint64_t *capabilities) {
  static const struct {
    uint64_t bit;
    const char *name;
  } known[] = {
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
  };
  for (size_t i = 0; i < sizeof known / sizeof known[0]; i++) {
    if (!(*capabilities & known[i].bit)) continue;
    *capabilities &= ~known[i].bit;
    return known[i].name;
  }
  return NULL;
}

#endif
