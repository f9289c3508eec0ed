/* Copies and fills. */
#include <string.h>

#include "drivers/engine/work.h"

enum { FILL_BLOCK = 16 << 10 };

typedef struct span {
  char *bytes;
  memory *within; /* NULL for ordinary host memory */
} span;

typedef struct copy {
  work base;
  char *to;
  const char *from;
  size_t size;
} copy;

typedef struct fill {
  work base;
  char *to;
  size_t size, width;
  uint32_t pattern;
} fill;

static int resolve(uintptr_t address, size_t size, int side, span *out) {
  memory *within = memory_at(address);
  if (!within) {
    if (address_is_reserved(address)) fatal("%p is not in a live allocation", as_pointer(address));
    *out = (span){as_pointer(address), NULL};
    return address && (side == ANY_SIDE || side == HOST_SIDE) ? SUCCESS : INVALID_VALUE;
  }
  if (within->base.kind == ON_DEVICE) {
    if (side == HOST_SIDE) fatal("%p is device memory, but was given as host memory", as_pointer(address));
    if (side >= 0) object_expect_device(&within->base, side);
  }
  size_t offset = address - within->base.start;
  *out = (span){within->bytes + offset, within};
  return size <= within->base.size - offset ? SUCCESS : INVALID_VALUE;
}

static bool is_on_host(span self) {
  return !self.within || (self.within->base.kind != ON_DEVICE && self.within->base.kind != MANAGED);
}

static bool is_pageable(span self, int device) {
  return !self.within || (is_on_host(self) && !memory_reachable(self.within, device));
}

static bool run_copy(work *command) {
  const copy *self = (copy *)command;
  memcpy(self->to, self->from, self->size);
  return true;
}

int copy_submit(stream *on, uintptr_t to, int to_side, uintptr_t from, int from_side, size_t size) {
  int device = on->base.device;
  span target, source;
  TRY(device_status(device));
  if (!size) return INVALID_VALUE;
  TRY(resolve(to, size, to_side, &target));
  TRY(resolve(from, size, from_side, &source));
  uintptr_t a = (uintptr_t)target.bytes, b = (uintptr_t)source.bytes;
  if ((a < b ? b - a : a - b) < size) fatal("the source and the destination overlap");

  bool blocks = is_pageable(target, device) || is_pageable(source, device) ||
                (vendor.host_copies_block && is_on_host(target) && is_on_host(source));
  copy *self = work_new(sizeof *self, run_copy);
  self->to = target.bytes;
  self->from = source.bytes;
  self->size = size;
  if (target.within) work_use(&self->base, &target.within->base);
  if (source.within) work_use(&self->base, &source.within->base);
  stream_submit(on, &self->base, NULL);
  if (blocks) work_await(on->last, &on->base);
  return device_status(device);
}

static bool run_fill(work *command) {
  const fill *self = (fill *)command;
  memcpy(self->to, &self->pattern, self->width);
  for (size_t done = self->width, step; done < self->size; done += step) {
    step = done < FILL_BLOCK ? done : FILL_BLOCK;
    if (step > self->size - done) step = self->size - done;
    memcpy(self->to + done, self->to, step);
  }
  return true;
}

int fill_submit(stream *on, uintptr_t to, uint32_t pattern, size_t width, size_t count) {
  span target;
  TRY(device_status(on->base.device));
  if (!count || count > SIZE_MAX / width) return INVALID_VALUE;
  TRY(resolve(to, count * width, DEVICE_SIDE, &target));
  if (!memory_reachable(target.within, on->base.device)) object_expect_device(&target.within->base, on->base.device);
  fill *self = work_new(sizeof *self, run_fill);
  self->to = target.bytes;
  self->size = count * width;
  self->width = width;
  self->pattern = pattern;
  work_use(&self->base, &target.within->base);
  stream_submit(on, &self->base, NULL);
  return SUCCESS;
}
