#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "common/host_memory.h"
#include "cpu.h"

#define MIB ((size_t)1 << 20)
#define ALIGNMENT 256
#define HUGE_PAGE (2 * MIB)

/* Waking another core costs about as much as moving this much memory. */
#define SMALLEST_SHARE MIB

/* Above the threshold at which libc bypasses the cache, and small enough for a late helper to get a share. */
#define LARGEST_SHARE (64 * MIB)

weir_status cpu_alloc(weir_plugin_device *device, weir_memory memory, size_t size, void **out_handle,
                      void **out_address) {
  (void)device, (void)memory;
  int huge = size >= 2 * HUGE_PAGE;
  weir_status status = host_memory_take(size);
  if (status != WEIR_OK) return status;
  if (posix_memalign(out_handle, huge ? HUGE_PAGE : ALIGNMENT, size) != 0) {
    host_memory_give_back(size);
    return host->fail(WEIR_OUT_OF_MEMORY, "posix_memalign returned ENOMEM");
  }
  if (huge) madvise(*out_handle, size & ~(HUGE_PAGE - 1), MADV_HUGEPAGE);
  *out_address = *out_handle;
  return WEIR_OK;
}

weir_status cpu_free(weir_plugin_device *device, weir_memory memory, void *handle, size_t size) {
  (void)device, (void)memory;
  free(handle);
  host_memory_give_back(size);
  return WEIR_OK;
}

weir_status cpu_wrap(weir_plugin_device *device, weir_memory memory, void *address, size_t size, void **out_handle) {
  (void)device, (void)memory, (void)size;
  *out_handle = address;
  return WEIR_OK;
}

typedef struct move {
  char *dst;
  const char *src; /* NULL for a fill */
  uint64_t pattern;
  size_t size, share;
} move;

static void fill_bytes(char *dst, size_t size, uint64_t pattern) {
  if (pattern == (pattern & 0xff) * UINT64_C(0x0101010101010101)) {
    memset(dst, (int)(pattern & 0xff), size);
    return;
  }
  const uint64_t line[8] = {pattern, pattern, pattern, pattern, pattern, pattern, pattern, pattern};
  size_t done = 0;
  for (; size - done >= sizeof line; done += sizeof line) memcpy(dst + done, line, sizeof line);
  memcpy(dst + done, line, size - done);
}

static void move_share(size_t index, void *arg) {
  const move *whole = arg;
  size_t offset = index * whole->share;
  size_t size = whole->size - offset < whole->share ? whole->size - offset : whole->share;
  if (whole->src) {
    memcpy(whole->dst + offset, whole->src + offset, size);
  } else {
    fill_bytes(whole->dst + offset, size, whole->pattern);
  }
}

static void spread(move whole) {
  size_t share = ((whole.size - 1) / host->cpu_count() + SMALLEST_SHARE) & ~(SMALLEST_SHARE - 1);
  whole.share = share < LARGEST_SHARE ? share : LARGEST_SHARE;
  host->parallel_for((whole.size + whole.share - 1) / whole.share, move_share, &whole);
}

weir_status cpu_copy(weir_plugin_device *device, void *queue, const weir_place *dst, const weir_place *src,
                     size_t size) {
  (void)device, (void)queue;
  if (size < 2 * SMALLEST_SHARE) {
    memcpy(dst->address, src->address, size);
  } else {
    spread((move){.dst = dst->address, .src = src->address, .size = size});
  }
  return WEIR_OK;
}

weir_status cpu_fill(weir_plugin_device *device, void *queue, const weir_place *dst, size_t size, const void *pattern,
                     size_t pattern_size) {
  (void)device, (void)queue;
  uint64_t repeated = *(const unsigned char *)pattern * UINT64_C(0x0101010101010101);
  for (size_t i = 1; pattern_size > 1 && i < sizeof repeated; i++)
    ((char *)&repeated)[i] = ((const char *)pattern)[i & (pattern_size - 1)];
  if (size < 2 * SMALLEST_SHARE) {
    fill_bytes(dst->address, size, repeated);
  } else {
    spread((move){.dst = dst->address, .pattern = repeated, .size = size});
  }
  return WEIR_OK;
}
