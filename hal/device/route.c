#include "device/route.h"

#include <stdlib.h>
#include <string.h>

#include "device/driver.h"
#include "device/side_queue.h"

/* The most host memory that one staged copy or fill takes. */
enum { STAGE_SIZE = 1 << 20 };

static weir_place host_place(void *address) { return (weir_place){.address = address, .memory = WEIR_MEMORY_PINNED}; }

HOT_INLINE weir_place place_of(endpoint end) {
  return end.memory ? place_plus(end.memory->place, end.offset) : host_place(end.address);
}

static void *host_address(endpoint end) {
  return end.memory ? (char *)end.memory->place.address + end.offset : end.address;
}

/* NULL if no plugin knows the memory. */
HOT_INLINE device *owner_of(endpoint end) { return end.memory && end.memory->place.device ? end.memory->device : NULL; }

/* How `viewer` can reach the end: as its own memory, as a peer's, or as host memory. */
HOT_INLINE bool reach(const device *viewer, endpoint end, weir_place *out_place) {
  const device *owner = owner_of(end);
  *out_place = place_of(end);
  if (!owner || owner == viewer) return true;
  /* A lost device's memory is left to its own plugin, which refuses it. A peer could be lost over it (F6). */
  if (UNLIKELY(load_relaxed(&owner->lost))) return false;
  if (owner->backend == viewer->backend && device_can(viewer, WEIR_CAP_PEER_COPY) &&
      device_can(owner, WEIR_CAP_PEER_COPY)) {
    return true;
  }
  *out_place = host_place(out_place->address);
  return end.memory->host_access;
}

bool route_queues_copy(const device *copier, endpoint dst, endpoint src, weir_place *out_dst, weir_place *out_src) {
  bool takes_host_copies = copier->driver->flags & WEIR_PLUGIN_QUEUES_HOST_COPIES;
  if (owner_of(dst) != copier && owner_of(src) != copier) return false;
  if (!reach(copier, dst, out_dst) || !reach(copier, src, out_src)) return false;
  bool involves_host = !out_dst->device || !out_src->device ||
                       (out_dst->memory == WEIR_MEMORY_PINNED && out_src->memory == WEIR_MEMORY_PINNED);
  return !involves_host || takes_host_copies;
}

HOT_INLINE weir_status copy_by(device *copier, const weir_place *dst, const weir_place *src, size_t size) {
  return device_is_queued(copier) ? side_queue_copy(copier, dst, src, size)
                                  : DRIVER(copier, copy, NULL, dst, src, size);
}

static weir_status copy_through_host(endpoint dst, endpoint src, size_t size) {
  void *stage = malloc(MIN(size, STAGE_SIZE));
  if (!stage) return error_no_memory("staging a copy between devices");
  weir_place staged = host_place(stage);
  weir_status status = WEIR_OK;
  for (size_t done = 0; done < size && status == WEIR_OK; done += STAGE_SIZE) {
    size_t part = MIN(size - done, STAGE_SIZE);
    weir_place from = place_plus(place_of(src), done);
    weir_place to = place_plus(place_of(dst), done);
    status = copy_by(src.memory->device, &staged, &from, part);
    if (status == WEIR_OK) status = copy_by(dst.memory->device, &to, &staged, part);
  }
  free(stage);
  return status;
}

weir_status route_copy(device *preferred, endpoint dst, endpoint src, size_t size) {
  device *owners[2] = {owner_of(dst), owner_of(src)};
  bool source_first = owners[1] == preferred;
  for (int i = 0; i < 2; i++) {
    device *copier = owners[i ^ source_first];
    weir_place to;
    weir_place from;
    if (copier && reach(copier, dst, &to) && reach(copier, src, &from)) return copy_by(copier, &to, &from, size);
  }
  if (owners[0] && owners[1]) return copy_through_host(dst, src, size);
  memcpy(host_address(dst), host_address(src), size);
  return WEIR_OK;
}

static void fill_host(char *address, size_t size, const fill_pattern *pattern) {
  size_t done = 0;
  for (; size - done >= sizeof pattern->bytes; done += sizeof pattern->bytes) {
    memcpy(address + done, pattern->bytes, sizeof pattern->bytes);
  }
  memcpy(address + done, pattern->bytes, size - done);
}

static weir_status fill_by_copying(device *owner, weir_place dst, size_t size, const fill_pattern *pattern) {
  char *stage = malloc(MIN(size, STAGE_SIZE));
  if (!stage) return error_no_memory("staging a fill");
  fill_host(stage, MIN(size, STAGE_SIZE), pattern);
  weir_place staged = host_place(stage);
  weir_status status = WEIR_OK;
  for (size_t done = 0; done < size && status == WEIR_OK; done += STAGE_SIZE) {
    weir_place to = place_plus(dst, done);
    status = copy_by(owner, &to, &staged, MIN(size - done, STAGE_SIZE));
  }
  free(stage);
  return status;
}

device *route_filler(endpoint dst, const fill_pattern *pattern, weir_place *out_dst) {
  device *owner = owner_of(dst);
  *out_dst = place_of(dst);
  bool aligned = ((out_dst->offset | (uintptr_t)out_dst->address) & (pattern->size - 1)) == 0;
  return owner && owner->driver->fill && aligned ? owner : NULL;
}

weir_status route_fill(endpoint dst, size_t size, const fill_pattern *pattern) {
  device *owner = owner_of(dst);
  weir_place place;
  if (route_filler(dst, pattern, &place)) {
    weir_status status = device_is_queued(owner)
                             ? side_queue_fill(owner, &place, size, pattern->bytes, pattern->size)
                             : DRIVER(owner, fill, NULL, &place, size, pattern->bytes, pattern->size);
    if (status != WEIR_UNSUPPORTED) return status;
  }
  if (owner && !dst.memory->host_access) return fill_by_copying(owner, place, size, pattern);
  fill_host(place.address, size, pattern);
  return WEIR_OK;
}
