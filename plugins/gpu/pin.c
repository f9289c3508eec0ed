/* Pinning the program's memory. A driver pins a page once for the whole process, and pins the page itself, not its
 * address. So a range is never shared with another wrap: that one's memory may have been unmapped by now. */
#include <search.h>
#include <stdlib.h>
#include <unistd.h>

#include "gpu/gpu.h"

typedef struct span {
  uintptr_t start, end;
} span;

typedef struct range {
  span pages, on_device;
  void *address;
} range;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *by_pages, *by_device_address; /* of those that were pinned here */

static int compare(const void *first, const void *second) {
  const span *a = first;
  const span *b = second;
  return a->end <= b->start ? -1 : b->end <= a->start;
}

static bool add(void **spans, span *added) {
  span **kept = tsearch(added, spans, compare);
  return kept && *kept == added;
}

/* HIP pins memory that it knows a second time, and the unpinning then frees the owner's record of it. A driver can be
 * asked about one address only, so each page is. */
static bool is_known_in_part(char *address, size_t size) {
  if (!VENDOR_PINS_KNOWN_MEMORY) return false; /* such a driver refuses an overlap itself */
  size_t page = (size_t)getpagesize();
  for (size_t at = page - (uintptr_t)address % page; at < size; at += page) {
    if (vendor_knows(address + at)) return true;
  }
  return vendor_knows(address + size - 1);
}

static char *pin_afresh(range wanted, size_t size) {
  if (ATTEMPT(pin, wanted.address, size, VENDOR_REGISTER_FOR_ALL) != 0) return NULL;
  char *on_device = vendor_pinned_address(wanted.address);
  range *kept = on_device ? malloc(sizeof *kept) : NULL;
  wanted.on_device = (span){(uintptr_t)on_device, (uintptr_t)on_device + size};
  if (kept) *kept = wanted;
  if (kept && add(&by_pages, &kept->pages)) {
    if (add(&by_device_address, &kept->on_device)) return on_device;
    tdelete(&kept->pages, &by_pages, compare);
  }
  free(kept);
  ATTEMPT(unpin, wanted.address);
  return NULL;
}

static char *pin(char *address, size_t size) {
  uintptr_t in_page = (uintptr_t)getpagesize() - 1;
  range wanted = {.pages = {(uintptr_t)address & ~in_page, ((uintptr_t)address + size + in_page) & ~in_page},
                  .address = address};
  if (tfind(&wanted.pages, &by_pages, compare)) return NULL;
  /* What the program has pinned stays its own. */
  if (vendor_knows(address)) return vendor_is_one_range(address, size) ? vendor_pinned_address(address) : NULL;
  if (gpu_budget_take(NULL, WEIR_MEMORY_PINNED, size) != WEIR_OK) return NULL;
  char *on_device = is_known_in_part(address, size) ? NULL : pin_afresh(wanted, size);
  if (!on_device) gpu_budget_give_back(NULL, WEIR_MEMORY_PINNED, size);
  return on_device;
}

weir_status gpu_pin(void *address, size_t size, void **out_device_address) {
  pthread_mutex_lock(&lock);
  *out_device_address = pin(address, size);
  pthread_mutex_unlock(&lock);
  return *out_device_address ? WEIR_OK : host->fail(WEIR_UNSUPPORTED, "the driver cannot pin that memory");
}

weir_status gpu_unpin(void *handle) {
  weir_status status = WEIR_OK;
  pthread_mutex_lock(&lock);
  char **found = tfind(&(span){(uintptr_t)handle, (uintptr_t)handle + 1}, &by_device_address, compare);
  range *ours = found ? (range *)(void *)(*found - offsetof(range, on_device)) : NULL;
  if (ours) {
    tdelete(&ours->pages, &by_pages, compare);
    tdelete(&ours->on_device, &by_device_address, compare);
    status = CALL(unpin, ours->address);
    gpu_budget_give_back(NULL, WEIR_MEMORY_PINNED, ours->on_device.end - ours->on_device.start);
    free(ours);
  }
  pthread_mutex_unlock(&lock);
  return status;
}
