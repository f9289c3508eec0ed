/* The geometry of strided transfers, and their copy on the host. A box is some of the rows, with the same pitches.
 */
#ifndef COMMON_ROWS_H
#define COMMON_ROWS_H

#include <stdbool.h>
#include <string.h>
#include <weir/plugin.h>

static inline size_t rows_least(size_t a, size_t b) { return a < b ? a : b; }

static inline size_t rows_bytes(weir_extent extent) { return extent.width * extent.rows * extent.slices; }

static inline bool rows_are_one(weir_extent extent) { return extent.rows == 1 && extent.slices == 1; }

/* The pitches of rows that have nothing between them. */
static inline weir_pitch rows_packed(weir_extent extent) {
  return (weir_pitch){extent.width, extent.width * extent.rows};
}

/* Drivers take a slice pitch only as a whole number of rows. */
static inline bool rows_have_whole_slices(const weir_plugin_rows *rows) {
  return rows->extent.slices == 1 || (rows->dst.slice % rows->dst.row == 0 && rows->src.slice % rows->src.row == 0);
}

/* Where a byte lies that would be at `at` if the rows were packed. */
static inline size_t rows_offset(weir_extent extent, weir_pitch pitch, size_t at) {
  size_t row = at / extent.width;
  // NOLINTNEXTLINE(clang-analyzer-core.DivideZero): no dimension is 0
  return at % extent.width + row % extent.rows * pitch.row + row / extent.rows * pitch.slice;
}

/* The largest box that begins with that byte, has at most `room` bytes, and would be in one piece if packed. */
static inline weir_extent rows_box(weir_extent extent, size_t at, size_t room) {
  size_t x = at % extent.width;
  if (x || room < extent.width) return (weir_extent){rows_least(extent.width - x, room), 1, 1};
  size_t y = at / extent.width % extent.rows;
  size_t fit = room / extent.width;
  if (y || fit < extent.rows) return (weir_extent){extent.width, rows_least(extent.rows - y, fit), 1};
  return (weir_extent){extent.width, extent.rows, fit / extent.rows};
}

__attribute__((always_inline)) static inline void rows_copy_of_width(char *dst, const char *src, weir_plugin_rows rows,
                                                                     size_t width) {
  for (size_t z = 0; z < rows.extent.slices; z++) {
    for (size_t y = 0; y < rows.extent.rows; y++) {
      memcpy(dst + z * rows.dst.slice + y * rows.dst.row, src + z * rows.src.slice + y * rows.src.row, width);
    }
  }
}

/* A call of memcpy costs more than a narrow row does, so the usual narrow widths each have a loop with no call. */
static inline void rows_copy_on_host(char *dst, const char *src, const weir_plugin_rows *rows) {
  /* clang-format off */
  switch (rows->extent.width) {
    case 1: rows_copy_of_width(dst, src, *rows, 1); break;
    case 2: rows_copy_of_width(dst, src, *rows, 2); break;
    case 4: rows_copy_of_width(dst, src, *rows, 4); break;
    case 8: rows_copy_of_width(dst, src, *rows, 8); break;
    case 16: rows_copy_of_width(dst, src, *rows, 16); break;
    case 32: rows_copy_of_width(dst, src, *rows, 32); break;
    case 64: rows_copy_of_width(dst, src, *rows, 64); break;
    default: rows_copy_of_width(dst, src, *rows, rows->extent.width);
  }
  /* clang-format on */
}

#endif
