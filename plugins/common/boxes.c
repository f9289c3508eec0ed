/* Splitting a box that a driver declines, and filling by doubling. */
#include "common/boxes.h"

#include "common/driver.h"

// NOLINTNEXTLINE(misc-no-recursion): two levels deep at most
weir_status box_copy_in_parts(box_copier *copy, const void *context, size_t dst_offset, size_t src_offset,
                              const weir_plugin_rows *box) {
  weir_status status = copy(context, dst_offset, src_offset, box);
  if (status != WEIR_UNSUPPORTED || rows_are_one(box->extent)) return status;
  weir_plugin_rows part = *box;
  bool by_slices = box->extent.slices > 1;
  *(by_slices ? &part.extent.slices : &part.extent.rows) = 1;
  for (size_t i = 0; i < (by_slices ? box->extent.slices : box->extent.rows); i++) {
    TRY(box_copy_in_parts(copy, context, dst_offset + i * (by_slices ? box->dst.slice : box->dst.row),
                          src_offset + i * (by_slices ? box->src.slice : box->src.row), &part));
  }
  return WEIR_OK;
}

weir_status box_fill_by_doubling(box_copier *copy, const void *context, const weir_plugin_rows *rows, size_t done) {
  weir_plugin_rows box = {sizeof box, {rows->extent.width, 1, 1}, rows->dst, rows->dst};
  for (size_t y = done; y < rows->extent.rows; y *= 2) {
    box.extent.rows = rows_least(y, rows->extent.rows - y);
    TRY(box_copy_in_parts(copy, context, y * rows->dst.row, 0, &box));
  }
  box.extent.rows = rows->extent.rows;
  for (size_t z = 1; z < rows->extent.slices; z *= 2) {
    box.extent.slices = rows_least(z, rows->extent.slices - z);
    TRY(box_copy_in_parts(copy, context, z * rows->dst.slice, 0, &box));
  }
  return WEIR_OK;
}
