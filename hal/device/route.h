/* Carrying out a copy or fill: by the plugin that can, or else by the host (M3). */
#ifndef DEVICE_ROUTE_H
#define DEVICE_ROUTE_H

#include <string.h>

#include "device/allocation.h"

/* The most host memory that one staged copy or fill takes. */
enum { STAGING_SIZE = 1 << 20 };

/* One end of a copy. */
typedef struct endpoint {
  const allocation *memory; /* NULL for ordinary host memory */
  union {
    size_t offset;
    void *address;
  };
} endpoint;

/* Through wrapping or weir_buffer_address, the same bytes can have two names. Gives both ends a position in one address
 * space, or returns false if they are in different ones. */
HOT_INLINE bool endpoints_in_one_space(endpoint a, endpoint b, uint64_t *out_a, uint64_t *out_b) {
  *out_a = a.offset;
  *out_b = b.offset;
  if (a.memory == b.memory) return true;
  *out_a += a.memory ? (uintptr_t)a.memory->place.address : 0;
  *out_b += b.memory ? (uintptr_t)b.memory->place.address : 0;
  if ((a.memory && !a.memory->place.address) || (b.memory && !b.memory->place.address)) return false;
  return (!a.memory || a.memory->host_access ? NULL : a.memory->device) ==
         (!b.memory || b.memory->host_access ? NULL : b.memory->device);
}

/* Whether the host may touch it at any time. Some GPUs allow that for unified memory only while no kernel runs. */
static inline bool endpoint_is_on_host(endpoint end) {
  const device *owner = end.memory ? end.memory->device : NULL;
  return !owner || (!load_relaxed(&owner->lost) &&
                    (end.memory->place.memory == WEIR_MEMORY_PINNED || device_can(owner, WEIR_CAP_HOST_ACCESS)));
}

static inline char *endpoint_host_address(endpoint end) {
  return end.memory ? (char *)end.memory->place.address + end.offset : end.address;
}

typedef struct fill_pattern {
  uint64_t words[2]; /* it is repeated to this length */
  size_t size;
} fill_pattern;

/* Checks a pattern for a fill of `size` bytes, and copies it. */
weir_status pattern_read(const void *bytes, size_t pattern_size, size_t size, fill_pattern *out_pattern);

void fill_host(char *address, size_t size, const fill_pattern *pattern);

/* These two block until it is done. `preferred` is the device of the stream. */
weir_status route_copy(device *preferred, endpoint dst, endpoint src, size_t size);
weir_status route_fill(endpoint dst, size_t size, const fill_pattern *pattern);

/* The device whose plugin can reach both ends, and how it sees them; or NULL. */
device *route_copier(device *preferred, endpoint dst, endpoint src, weir_place *out_dst, weir_place *out_src);

bool route_queues_any_copy(const device *copier, endpoint dst, endpoint src, weir_place *out_dst, weir_place *out_src);

HOT_INLINE bool endpoint_is_device_memory(const endpoint *end, const device *of, weir_place *out_place) {
  if (UNLIKELY(!end->memory || end->memory->device_memory_of != of)) return false;
  memcpy(out_place, &end->memory->place, sizeof *out_place);
  out_place->offset = end->offset;
  if (LIKELY(out_place->address)) out_place->address = (char *)out_place->address + end->offset;
  return true;
}

/* Whether a native queue of `copier` takes the copy without blocking, and how its plugin sees the two ends. */
HOT_INLINE bool route_queues_copy(const device *copier, const endpoint *dst, const endpoint *src, weir_place *out_dst,
                                  weir_place *out_src) {
  return (endpoint_is_device_memory(dst, copier, out_dst) && endpoint_is_device_memory(src, copier, out_src)) ||
         route_queues_any_copy(copier, *dst, *src, out_dst, out_src);
}

/* The device whose plugin knows that memory, if it is aligned for the pattern; or NULL. */
device *route_filler(endpoint dst, const fill_pattern *pattern, weir_place *out_dst);

#endif
