/* Allocations and registrations. Device memory lives on the host, at an address that the caller never learns. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "drivers/engine/engine.h"

enum { GRANULE = 256, LARGE = 256 << 10, GARBAGE_AT_EACH_END = 8 << 10, GARBAGE = 0xa7 };

static size_t host_memory_used;

/* Registrations that overlapped other memory when they were made, for which the map of objects has no room. */
static memory *overlapping;

static size_t padded(size_t size) { return (size + GRANULE - 1) / GRANULE * GRANULE; }

/* A large allocation is backed only where it is touched, and has garbage only at its ends. */
static char *back(size_t size) {
  if (size <= LARGE) {
    void *bytes;
    return posix_memalign(&bytes, GRANULE, size) ? NULL : memset(bytes, GARBAGE, size);
  }
  char *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (bytes == MAP_FAILED) return NULL;
  memset(bytes, GARBAGE, GARBAGE_AT_EACH_END);
  memset(bytes + size - GARBAGE_AT_EACH_END, GARBAGE, GARBAGE_AT_EACH_END);
  madvise(bytes, size, MADV_HUGEPAGE); /* page faults would otherwise be most of the cost of a copy */
  return bytes;
}

static size_t *account(object_kind kind, int device) {
  if (kind == PINNED) return &host_memory_used;
  return kind == MANAGED ? &devices[device].managed_used : &devices[device].memory_used;
}

static size_t capacity(object_kind kind) {
  return kind == PINNED ? (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)getpagesize() : machine.device_memory;
}

/* A real driver need not refuse these requests, and may hang the card or starve the host in trying to meet them. */
static void expect_harmless(object_kind kind, int device, size_t size) {
  size_t total = capacity(kind), taken = devices[device].memory_used + devices[device].managed_used;
  if (kind == PINNED && size > total) fatal("%zu bytes of pinned memory are more than the host has", size);
  if (kind == MANAGED && (size > total || taken > total - size)) {
    fatal("%zu bytes of managed memory oversubscribe device %d, where %zu of %zu are taken", size, device, taken,
          total);
  }
}

static memory *add(object_kind kind, int device, uintptr_t start, size_t size, char *bytes) {
  memory *self = allocate_zeroed(sizeof *self);
  *self = (memory){.base = {start, size, kind, device, 0}, .bytes = bytes, .device_address = start, .portable = true};
  if (kind == REGISTERED && object_overlapping(start, size)) {
    self->next_overlapping = overlapping;
    overlapping = self;
    devices[device].objects++;
  } else {
    object_add(&self->base);
  }
  return self;
}

static void remove_registration(memory *self) {
  memory **link = &overlapping;
  while (*link && *link != self) link = &(*link)->next_overlapping;
  if (*link) {
    *link = self->next_overlapping;
    devices[self->base.device].objects--;
  } else {
    object_remove(&self->base);
  }
}

static bool mapped_object_starts_within(uintptr_t after, uintptr_t last) {
  const object *around = object_overlapping(after, 1);
  uintptr_t from = around ? around->start + around->size : after;
  return from <= last && object_overlapping(from, last - from + 1);
}

/* As in HIP, only the nearest start at or below the address counts. So a range hides the rest of one around it. */
memory *memory_at(uintptr_t address) {
  memory *nearest = NULL;
  for (memory *each = overlapping; each; each = each->next_overlapping) {
    if (each->base.start <= address && (!nearest || each->base.start > nearest->base.start)) nearest = each;
  }
  if (nearest && !mapped_object_starts_within(nearest->base.start, address)) {
    return address - nearest->base.start < nearest->base.size ? nearest : NULL;
  }
  object *found = object_overlapping(address, 1);
  return found && found->kind >= ON_DEVICE ? (memory *)found : NULL;
}

bool memory_reachable(const memory *self, int device) {
  if (self->base.device == device) return true;
  return self->base.kind == ON_DEVICE ? devices[device].maps_peer[self->base.device] : self->portable;
}

int memory_allocate(object_kind kind, int device, size_t size, void *address_out) {
  TRY(device_status(device));
  if (!address_out || !size) return INVALID_VALUE;
  expect_harmless(kind, device, size);
  size_t *used = account(kind, device);
  char *bytes = size <= capacity(kind) - *used ? back(size) : NULL;
  if (!bytes) return OUT_OF_MEMORY;
  *used += padded(size);
  uintptr_t address = kind == ON_DEVICE ? address_reserve(size) : (uintptr_t)bytes;
  add(kind, device, address, size, bytes);
  memcpy(address_out, &address, sizeof address);
  return SUCCESS;
}

int memory_free(uintptr_t address, bool pinned) {
  memory *self = memory_at(address);
  if (!self || self->base.start != address || self->base.kind >= REGISTERED || (self->base.kind == PINNED) != pinned) {
    fatal("%p is not a live allocation of the kind that this call frees", as_pointer(address));
  }
  object_remove(&self->base);
  int status = device_drain(self->base.device);
  object_expect_unused(&self->base); /* by another device, for which no free waits */
  *account(self->base.kind, self->base.device) -= padded(self->base.size);
  if (self->base.size <= LARGE) {
    free(self->bytes);
  } else {
    munmap(self->bytes, self->base.size);
  }
  free(self);
  return status;
}

int memory_register(int device, void *bytes, size_t size, bool portable, unsigned flags) {
  TRY(device_status(device));
  uintptr_t start = (uintptr_t)bytes, into_page = start % (uintptr_t)getpagesize();
  if (!size || size > UINTPTR_MAX - start) return INVALID_VALUE;
  if (msync(as_pointer(start - into_page), size + into_page, MS_ASYNC)) return INVALID_VALUE; /* not all mapped */
  const object *known = object_overlapping(start, size);
  if (known && !vendor.registers_known_memory) return known->kind == REGISTERED ? ALREADY_REGISTERED : INVALID_VALUE;
  const memory *first = memory_at(start);
  if (first && first->base.start == start) {
    devices[device].objects++; /* the old record stays, and nothing can ever release the new one */
    return SUCCESS;
  }
  memory *self = add(REGISTERED, device, start, size, bytes);
  self->portable = portable;
  self->flags = flags;
  if (vendor.registered_has_alias) {
    self->device_address = address_reserve(size + GRANULE) + start % GRANULE;
    self->alias = add(ALIAS, device, self->device_address, size, bytes);
  }
  return SUCCESS;
}

/* Neither vendor promises that this waits, nor that it does not. */
int memory_unregister(const void *bytes) {
  memory *self = memory_at((uintptr_t)bytes);
  if (!self || self->base.kind != REGISTERED || self->bytes != bytes) return NOT_REGISTERED;
  int device = self->base.device;
  memory *views[] = {self->alias, self};
  for (size_t i = 0; i < COUNT(views); i++) {
    if (!views[i]) continue;
    object_expect_unused(&views[i]->base);
    remove_registration(views[i]);
    free(views[i]);
  }
  return device_drain(device);
}

int memory_device_address(const void *host, void *address_out) {
  const memory *self = memory_at((uintptr_t)host);
  if (!address_out || !self || self->base.kind == ON_DEVICE) return INVALID_VALUE;
  uintptr_t address = self->device_address + ((uintptr_t)host - self->base.start);
  memcpy(address_out, &address, sizeof address);
  return SUCCESS;
}
