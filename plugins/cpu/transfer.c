/* Copies and fills, plain and strided. A large one is spread over the cores. */
#include <string.h>

#include "common/rows.h"
#include "cpu.h"
#include "faults.h"

#define MIB ((size_t)1 << 20)
#define EACH_BYTE UINT64_C(0x0101010101010101)

/* Waking another core costs about as much as moving this much memory. Shares are multiples of it, so none begins in the
 * middle of a pattern. */
#define SMALLEST_SHARE MIB

/* Above the threshold at which libc bypasses the cache, and small enough for a late helper to get a share. */
#define LARGEST_SHARE (64 * MIB)

/* A pattern of any size, repeated to 16 bytes. */
typedef struct wide_pattern {
  uint64_t low, high;
} wide_pattern;

static inline wide_pattern widen(const void *pattern, size_t pattern_size) {
  wide_pattern wide = {*(const unsigned char *)pattern * EACH_BYTE, 0};
  for (size_t i = 1; pattern_size > 1 && i < sizeof wide.low; i++)
    ((char *)&wide.low)[i] = ((const char *)pattern)[i & (pattern_size - 1)];
  wide.high = wide.low;
  if (pattern_size == sizeof wide) memcpy(&wide, pattern, sizeof wide);
  return wide;
}

static inline void fill_bytes(char *dst, size_t size, wide_pattern pattern) {
  if (pattern.low == pattern.high && pattern.low == (pattern.low & 0xff) * EACH_BYTE) {
    memset(dst, (int)(pattern.low & 0xff), size);
    return;
  }
  const wide_pattern line[4] = {pattern, pattern, pattern, pattern};
  size_t done = 0;
  for (; size - done >= sizeof line; done += sizeof line) memcpy(dst + done, line, sizeof line);
  memcpy(dst + done, line, size - done);
}

typedef struct move {
  char *dst;
  const char *src; /* NULL for a fill */
  wide_pattern pattern;
  weir_plugin_rows rows;
  size_t share;
} move;

static void move_box(const move *whole, size_t dst_offset, size_t src_offset, weir_extent extent) {
  weir_plugin_rows box = {sizeof box, extent, whole->rows.dst, whole->rows.src};
  char *dst = whole->dst + dst_offset;
  if (whole->src) {
    rows_copy_on_host(dst, whole->src + src_offset, &box);
    return;
  }
  wide_pattern pattern = whole->pattern;
  for (size_t z = 0; z < extent.slices; z++) {
    for (size_t y = 0; y < extent.rows; y++)
      fill_bytes(dst + z * box.dst.slice + y * box.dst.row, extent.width, pattern);
  }
}

static void move_share(size_t index, void *arg) {
  const move *whole = arg;
  weir_extent extent = whole->rows.extent;
  size_t at = index * whole->share;
  size_t end = at + rows_least(rows_bytes(extent) - at, whole->share);
  while (at < end) {
    weir_extent box = rows_box(extent, at, end - at);
    move_box(whole, rows_offset(extent, whole->rows.dst, at), rows_offset(extent, whole->rows.src, at), box);
    at += rows_bytes(box);
  }
}

static weir_status spread(move whole) {
  size_t size = rows_bytes(whole.rows.extent);
  if (size < 2 * SMALLEST_SHARE) {
    move_box(&whole, 0, 0, whole.rows.extent);
    return WEIR_OK;
  }
  size_t share = ((size - 1) / host->cpu_count() + SMALLEST_SHARE) & ~(SMALLEST_SHARE - 1);
  whole.share = share < LARGEST_SHARE ? share : LARGEST_SHARE;
  host->parallel_for((size + whole.share - 1) / whole.share, move_share, &whole);
  return WEIR_OK;
}

weir_status cpu_copy(weir_plugin_device *device, void *queue, const weir_place *dst, const weir_place *src,
                     size_t size) {
  (void)queue;
  RETURN_IF_FAULT(device);
  if (size >= 2 * SMALLEST_SHARE) {
    return spread((move){.dst = dst->address, .src = src->address, .rows.extent = {size, 1, 1}});
  }
  memcpy(dst->address, src->address, size);
  return WEIR_OK;
}

weir_status cpu_fill(weir_plugin_device *device, void *queue, const weir_place *dst, size_t size, const void *pattern,
                     size_t pattern_size) {
  (void)queue;
  RETURN_IF_FAULT(device);
  wide_pattern wide = widen(pattern, pattern_size);
  if (size >= 2 * SMALLEST_SHARE)
    return spread((move){.dst = dst->address, .pattern = wide, .rows.extent = {size, 1, 1}});
  fill_bytes(dst->address, size, wide);
  return WEIR_OK;
}

weir_status cpu_copy_strided(weir_plugin_device *device, void *queue, const weir_place *dst, const weir_place *src,
                             const weir_plugin_rows *rows) {
  (void)queue;
  RETURN_IF_FAULT(device);
  return spread((move){.dst = dst->address, .src = src->address, .rows = *rows});
}

weir_status cpu_fill_strided(weir_plugin_device *device, void *queue, const weir_place *dst,
                             const weir_plugin_rows *rows, const void *pattern, size_t pattern_size) {
  (void)queue;
  RETURN_IF_FAULT(device);
  return spread((move){.dst = dst->address, .pattern = widen(pattern, pattern_size), .rows = *rows});
}
