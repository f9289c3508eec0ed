/* Choosing who does a copy or fill, and doing it when that falls to the host. */
#include "device/route.h"

#include <stdlib.h>
#include <string.h>

#include "device/side_queue.h"

static weir_place host_place(void *address) { return (weir_place){.address = address, .memory = WEIR_MEMORY_PINNED}; }

HOT_INLINE weir_place place_of(endpoint end) {
  return end.memory ? place_plus(end.memory->place, end.offset) : host_place(end.address);
}

/* NULL if no plugin knows the memory. */
HOT_INLINE device *owner_of(endpoint end) { return end.memory && end.memory->place.device ? end.memory->device : NULL; }

/* How `viewer` can reach the end: as its own memory, as a peer's, or as host memory. */
HOT_INLINE bool reach(const device *viewer, endpoint end, weir_place *out_place) {
  const device *owner = owner_of(end);
  *out_place = place_of(end);
  if (!owner || owner == viewer) return true;
  /* A lost device's memory is left to its own plugin, which refuses it. Touching it could lose a peer too (F6). */
  if (UNLIKELY(load_relaxed(&owner->lost))) return false;
  if (owner->backend == viewer->backend && weir_device_info_reaches(&viewer->info, owner->info.index) &&
      weir_device_info_reaches(&owner->info, viewer->info.index)) {
    return true;
  }
  *out_place = host_place(out_place->address);
  return end.memory->host_access;
}

bool route_queues_any_copy(const device *copier, endpoint dst, endpoint src, weir_place *out_dst, weir_place *out_src) {
  bool takes_host_copies = copier->driver->flags & WEIR_PLUGIN_QUEUES_HOST_COPIES;
  if (owner_of(dst) != copier && owner_of(src) != copier) return false;
  if (!reach(copier, dst, out_dst) || !reach(copier, src, out_src)) return false;
  bool involves_host = !out_dst->device || !out_src->device ||
                       (out_dst->memory == WEIR_MEMORY_PINNED && out_src->memory == WEIR_MEMORY_PINNED);
  return !involves_host || takes_host_copies;
}

static weir_status copy_by(device *copier, const weir_place *dst, const weir_place *src, size_t size) {
  return DRIVER_AND_WAIT(copier, copy, dst, src, size);
}

static weir_status copy_through_host(endpoint dst, endpoint src, size_t size) {
  void *staging = malloc(MIN(size, STAGING_SIZE));
  if (!staging) return error_no_memory("staging a copy between devices");
  weir_place staged = host_place(staging);
  weir_status status = WEIR_OK;
  for (size_t done = 0; done < size && status == WEIR_OK; done += STAGING_SIZE) {
    size_t part = MIN(size - done, STAGING_SIZE);
    weir_place from = place_plus(place_of(src), done);
    weir_place to = place_plus(place_of(dst), done);
    status = copy_by(src.memory->device, &staged, &from, part);
    if (status == WEIR_OK) status = copy_by(dst.memory->device, &to, &staged, part);
  }
  free(staging);
  return status;
}

device *route_copier(device *preferred, endpoint dst, endpoint src, weir_place *out_dst, weir_place *out_src) {
  device *owners[2] = {owner_of(dst), owner_of(src)};
  bool source_first = owners[1] == preferred;
  for (int i = 0; i < 2; i++) {
    device *copier = owners[i ^ source_first];
    if (copier && reach(copier, dst, out_dst) && reach(copier, src, out_src)) return copier;
  }
  return NULL;
}

__attribute__((flatten)) weir_status route_copy(device *preferred, endpoint dst, endpoint src, size_t size) {
  weir_place to;
  weir_place from;
  device *copier = route_copier(preferred, dst, src, &to, &from);
  if (copier) return copy_by(copier, &to, &from, size);
  if (owner_of(dst) && owner_of(src)) return copy_through_host(dst, src, size);
  memcpy(endpoint_host_address(dst), endpoint_host_address(src), size);
  return WEIR_OK;
}

HOT_INLINE uint64_t repeated(const unsigned char *bytes, size_t size) {
  uint16_t two = 0;
  uint32_t four = 0;
  uint64_t eight = 0;
  if (size == 1) return *bytes * UINT64_C(0x0101010101010101);
  if (size == 2) return memcpy(&two, bytes, 2), two * UINT64_C(0x0001000100010001);
  if (size == 4) return memcpy(&four, bytes, 4), four * UINT64_C(0x0000000100000001);
  return memcpy(&eight, bytes, 8), eight;
}

weir_status pattern_read(const void *bytes, size_t pattern_size, size_t size, fill_pattern *out_pattern) {
  if (!pattern_size || pattern_size > sizeof out_pattern->words || (pattern_size & (pattern_size - 1)))
    return error_set(WEIR_INVALID_ARGUMENT, "a pattern has 1, 2, 4, 8 or 16 bytes, not %zu", pattern_size);
  if (!bytes) return error_null("pattern");
  if (size & (pattern_size - 1))
    return error_set(WEIR_INVALID_ARGUMENT, "%zu bytes are not a multiple of the pattern's %zu", size, pattern_size);
  uint64_t first = repeated(bytes, pattern_size);
  uint64_t second = pattern_size == 16 ? repeated((const unsigned char *)bytes + 8, 8) : first;
  /* Every plugin with a fill takes 8 bytes, so equal halves count as that. */
  *out_pattern = (fill_pattern){{first, second}, first == second ? MIN(pattern_size, 8) : 16};
  return WEIR_OK;
}

void fill_host(char *address, size_t size, const fill_pattern *pattern) {
  size_t done = 0;
  for (; size - done >= sizeof pattern->words; done += sizeof pattern->words)
    memcpy(address + done, pattern->words, sizeof pattern->words);
  memcpy(address + done, pattern->words, size - done);
}

static weir_status fill_by_copying(device *owner, weir_place dst, size_t size, const fill_pattern *pattern) {
  char *staging = malloc(MIN(size, STAGING_SIZE));
  if (!staging) return error_no_memory("staging a fill");
  fill_host(staging, MIN(size, STAGING_SIZE), pattern);
  weir_place staged = host_place(staging);
  weir_status status = WEIR_OK;
  for (size_t done = 0; done < size && status == WEIR_OK; done += STAGING_SIZE) {
    weir_place to = place_plus(dst, done);
    status = copy_by(owner, &to, &staged, MIN(size - done, STAGING_SIZE));
  }
  free(staging);
  return status;
}

device *route_filler(endpoint dst, const fill_pattern *pattern, weir_place *out_dst) {
  device *owner = owner_of(dst);
  *out_dst = place_of(dst);
  bool aligned = ((out_dst->offset | (uintptr_t)out_dst->address) & (pattern->size - 1)) == 0;
  return aligned ? owner : NULL;
}

weir_status route_fill(endpoint dst, size_t size, const fill_pattern *pattern) {
  device *owner = owner_of(dst);
  weir_place place;
  if (route_filler(dst, pattern, &place) && owner->driver->fill && pattern->size <= 8) {
    weir_status status = DRIVER_AND_WAIT(owner, fill, &place, size, pattern->words, pattern->size);
    if (status != WEIR_UNSUPPORTED) return status;
  }
  if (owner && !dst.memory->host_access) return fill_by_copying(owner, place, size, pattern);
  fill_host(place.address, size, pattern);
  return WEIR_OK;
}
