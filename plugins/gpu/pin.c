/* A driver pins a range once for the whole process, while any number of buffers may wrap it. So they share it. */
#include <search.h>
#include <stdlib.h>

#include "gpu/gpu.h"

typedef struct span {
  char *start;
  size_t size;
} span;

typedef struct range {
  span on_host, on_device; /* the same, except in HIP */
  size_t users;
  bool ours; /* else the program had pinned it */
} range;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *host_spans, *device_spans; /* in each, none overlap */

static int compare(const void *first, const void *second) {
  const span *a = first;
  const span *b = second;
  if ((uintptr_t)a->start + a->size <= (uintptr_t)b->start) return -1;
  return (uintptr_t)b->start + b->size <= (uintptr_t)a->start;
}

static range *overlapping(void **spans, size_t member, span wanted) {
  char **found = tfind(&wanted, spans, compare);
  return found ? (range *)(void *)(*found - member) : NULL;
}

static weir_status forget(range *unused) {
  tdelete(&unused->on_host, &host_spans, compare);
  if (unused->on_device.start) tdelete(&unused->on_device, &device_spans, compare);
  weir_status status = unused->ours ? CALL(unpin, unused->on_host.start) : WEIR_OK;
  free(unused);
  return status;
}

static bool pin_new(range *added) {
  span whole = added->on_host;
  if (!tsearch(&added->on_host, &host_spans, compare)) return false;
  added->ours = driver.pin(whole.start, whole.size, VENDOR_REGISTER_FOR_ALL) == 0;
  char *first = vendor_pinned_address(whole.start);
  if (!first || vendor_pinned_address(whole.start + whole.size - 1) != first + whole.size - 1) return false;
  added->on_device = (span){first, whole.size};
  span **kept = tsearch(&added->on_device, &device_spans, compare);
  if (!kept || *kept != &added->on_device) added->on_device.start = NULL;
  return added->on_device.start;
}

/* NULL if it cannot be pinned. */
static char *pin(char *address, size_t size) {
  range *known = overlapping(&host_spans, offsetof(range, on_host), (span){address, size});
  if (!known) {
    if (!(known = calloc(1, sizeof *known))) return NULL;
    known->on_host = (span){address, size};
    if (!pin_new(known)) {
      (void)forget(known);
      return NULL;
    }
  }
  if (address < known->on_host.start || address + size > known->on_host.start + known->on_host.size) return NULL;
  known->users++;
  return known->on_device.start + (address - known->on_host.start);
}

weir_status gpu_pin(void *address, size_t size, void **out_device_address) {
  pthread_mutex_lock(&lock);
  *out_device_address = pin(address, size);
  pthread_mutex_unlock(&lock);
  return *out_device_address ? WEIR_OK : host->fail(WEIR_UNSUPPORTED, "the driver cannot pin that memory");
}

weir_status gpu_unpin(void *device_address) {
  pthread_mutex_lock(&lock);
  range *known = overlapping(&device_spans, offsetof(range, on_device), (span){device_address, 1});
  weir_status status = known && --known->users == 0 ? forget(known) : WEIR_OK;
  pthread_mutex_unlock(&lock);
  return status;
}
