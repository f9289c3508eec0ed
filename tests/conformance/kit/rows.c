/* Strided transfers on mirrors, and the plain loops that say what they must give. */
#include "conformance/kit/rows.h"

enum { GUARD = 64 };

size_t row_offset(rows_end end, weir_extent extent, size_t index) {
  return end.offset + index % extent.rows * end.pitch.row + index / extent.rows * end.pitch.slice;
}

size_t rows_reach(rows_end end, weir_extent extent) {
  return row_offset(end, extent, extent.rows * extent.slices - 1) + extent.width;
}

const char *layout_text(const char *operation, layout rows) {
  static char text[MIRROR_NOTE];
  (void)snprintf(text, sizeof text,
                 "%s of %zu slices of %zu rows of %zu bytes, to offset %zu with pitches %zu and %zu, from offset %zu "
                 "with pitches %zu and %zu",
                 operation, rows.extent.slices, rows.extent.rows, rows.extent.width, rows.dst.offset,
                 rows.dst.pitch.row, rows.dst.pitch.slice, rows.src.offset, rows.src.pitch.row, rows.src.pitch.slice);
  if (strstr(operation, "fill")) *strstr(text, ", from offset") = 0;
  return text;
}

void model_copy_rows(uint8_t *dst, const uint8_t *src, layout rows) {
  for (size_t i = 0; i < rows.extent.rows * rows.extent.slices; i++) {
    memcpy(dst + row_offset(rows.dst, rows.extent, i), src + row_offset(rows.src, rows.extent, i), rows.extent.width);
  }
}

void model_fill_rows(uint8_t *dst, layout rows, const uint8_t *pattern, size_t pattern_size) {
  for (size_t i = 0; i < rows.extent.rows * rows.extent.slices; i++) {
    uint8_t *row = dst + row_offset(rows.dst, rows.extent, i);
    for (size_t at = 0; at < rows.extent.width; at += pattern_size) memcpy(row + at, pattern, pattern_size);
  }
}

weir_status upload_rows(weir_stream stream, weir_buffer dst, const uint8_t *src, layout rows) {
  return weir_upload_strided(stream, dst, rows.dst.offset, rows.dst.pitch, src + rows.src.offset, rows.src.pitch,
                             rows.extent);
}

weir_status download_rows(weir_stream stream, uint8_t *dst, weir_buffer src, layout rows) {
  return weir_download_strided(stream, dst + rows.dst.offset, rows.dst.pitch, src, rows.src.offset, rows.src.pitch,
                               rows.extent);
}

weir_status copy_rows(weir_stream stream, weir_buffer dst, weir_buffer src, layout rows) {
  return weir_copy_strided(stream, dst, rows.dst.offset, rows.dst.pitch, src, rows.src.offset, rows.src.pitch,
                           rows.extent);
}

weir_status fill_rows(weir_stream stream, weir_buffer dst, layout rows, const void *pattern, size_t pattern_size) {
  return weir_fill_strided(stream, dst, rows.dst.offset, rows.dst.pitch, rows.extent, pattern, pattern_size);
}

static void note(mirror *dst, weir_status status, const char *operation, layout rows) {
  char whole[96];
  (void)snprintf(whole, sizeof whole, "%s memory after %s", memory_name(dst->memory), operation);
  (void)snprintf(dst->latest, sizeof dst->latest, "%s", layout_text(whole, rows));
  EXPECT(status == WEIR_OK, "expected WEIR_OK for %s, saw %s (%.1000s)", layout_text(operation, rows),
         weir_status_name(status), weir_last_error());
}

void mirror_upload_rows(weir_stream stream, mirror *dst, const uint8_t *src, layout rows) {
  note(dst, upload_rows(stream, dst->buffer, src, rows), "an upload", rows);
  model_copy_rows(dst->model, src, rows);
}

void mirror_copy_rows(weir_stream stream, mirror *dst, const mirror *src, layout rows) {
  char operation[48];
  (void)snprintf(operation, sizeof operation, "a copy from %s memory", memory_name(src->memory));
  note(dst, copy_rows(stream, dst->buffer, src->buffer, rows), operation, rows);
  model_copy_rows(dst->model, src->model, rows);
}

void mirror_fill_rows(weir_stream stream, mirror *dst, layout rows, size_t pattern_size) {
  char operation[48];
  uint8_t pattern[LONGEST_PATTERN];
  random_pattern(pattern);
  (void)snprintf(operation, sizeof operation, "a fill, %zu wide,", pattern_size);
  note(dst, fill_rows(stream, dst->buffer, rows, pattern, pattern_size), operation, rows);
  model_fill_rows(dst->model, rows, pattern, pattern_size);
  explicit_bzero(pattern, sizeof pattern); /* it was copied at the call */
}

void expect_downloaded_rows(weir_stream stream, const mirror *src, layout rows) {
  size_t size = GUARD + rows_reach(rows.dst, rows.extent) + GUARD;
  SCOPED_BYTES *seen = random_bytes(size), *expected = zeroed_bytes(size);
  memcpy(expected, seen, size);
  model_copy_rows(expected + GUARD, src->model, rows);
  OK(download_rows(stream, seen + GUARD, src->buffer, rows));
  FINISH(stream);
  expect_bytes(expected, seen, size, layout_text("host memory, from 64 bytes ahead, after a download", rows));
}

void move_rows_every_way(weir_stream stream, mirror *dst, const mirror *src, layout rows) {
  mirror_upload_rows(stream, dst, src->noise, rows);
  mirror_check(stream, dst);
  mirror_copy_rows(stream, dst, src, rows);
  mirror_check(stream, dst);
  expect_downloaded_rows(stream, src, rows);
  for (size_t size = 1; size <= LONGEST_PATTERN && rows.extent.width % size == 0; size *= 2) {
    mirror_fill_rows(stream, dst, rows, size);
    mirror_check(stream, dst);
  }
}
