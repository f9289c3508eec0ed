/* Strided transfers on mirrors, and the plain loops that say what they must give. */
#ifndef CONFORMANCE_KIT_ROWS_H
#define CONFORMANCE_KIT_ROWS_H

#include "conformance/kit/kit.h"

typedef struct rows_end {
  size_t offset;
  weir_pitch pitch;
} rows_end;

/* A fill has no `src`. */
typedef struct layout {
  weir_extent extent;
  rows_end dst, src;
} layout;

/* Rows are counted through all slices. */
size_t row_offset(rows_end end, weir_extent extent, size_t index);

/* The size of the smallest buffer that holds this end. */
size_t rows_reach(rows_end end, weir_extent extent);

/* It leaves out the source of an operation that is called a fill. The text lasts until the next call. */
const char *layout_text(const char *operation, layout rows);

void model_copy_rows(uint8_t *dst, const uint8_t *src, layout rows);
void model_fill_rows(uint8_t *dst, layout rows, const uint8_t *pattern, size_t pattern_size);

/* The calls themselves, with offsets applied to host memory too. */
weir_status upload_rows(weir_stream stream, weir_buffer dst, const uint8_t *src, layout rows);
weir_status download_rows(weir_stream stream, uint8_t *dst, weir_buffer src, layout rows);
weir_status copy_rows(weir_stream stream, weir_buffer dst, weir_buffer src, layout rows);
weir_status fill_rows(weir_stream stream, weir_buffer dst, layout rows, const void *pattern, size_t pattern_size);

void mirror_upload_rows(weir_stream stream, mirror *dst, const uint8_t *src, layout rows);
void mirror_copy_rows(weir_stream stream, mirror *dst, const mirror *src, layout rows);
void mirror_fill_rows(weir_stream stream, mirror *dst, layout rows, size_t pattern_size);

/* Downloads on `stream` and waits. No byte between or beside the rows may change. */
void expect_downloaded_rows(weir_stream stream, const mirror *src, layout rows);

/* Uploads, copies, downloads, and fills with each size of pattern that divides the width. It checks after each. */
void move_rows_every_way(weir_stream stream, mirror *dst, const mirror *src, layout rows);

#endif
