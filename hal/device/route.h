/* Carrying out a copy or fill: by the plugin that can, or else by the host (M3). */
#ifndef DEVICE_ROUTE_H
#define DEVICE_ROUTE_H

#include "device/allocation.h"

/* One end of a copy. */
typedef struct endpoint {
  const allocation *memory; /* NULL for ordinary host memory */
  union {
    size_t offset;
    void *address;
  };
} endpoint;

typedef struct fill_pattern {
  _Alignas(uint64_t) unsigned char bytes[sizeof(uint64_t)]; /* repeated to this length */
  size_t size;
} fill_pattern;

/* These two block until it is done. `preferred` is the device of the stream. */
weir_status route_copy(device *preferred, endpoint dst, endpoint src, size_t size);

weir_status route_fill(endpoint dst, size_t size, const fill_pattern *pattern);

/* Whether a native queue of `copier` takes the copy without blocking, and how its plugin sees the two ends. */
bool route_queues_copy(const device *copier, endpoint dst, endpoint src, weir_place *out_dst, weir_place *out_src);

/* The device whose `fill` entry may take the fill, or NULL. */
device *route_filler(endpoint dst, const fill_pattern *pattern, weir_place *out_dst);

#endif
