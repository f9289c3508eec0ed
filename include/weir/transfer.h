/* Copies and fills. Each is queued on a stream, and takes buffers of any device or backend (M3).
 *
 * A range outside its buffer, or a source that overlaps the destination, is INVALID_ARGUMENT. Size 0 does nothing (M1).
 * Host memory is read or written when the stream gets there, and must stay valid until then. If it lies in one of
 * Weir's buffers, the copy is a use of that buffer, which may be released at once (M2). */
#ifndef WEIR_TRANSFER_H
#define WEIR_TRANSFER_H

#include <weir/status.h>

WEIR_BEGIN_DECLS

/* From host memory to a buffer. */
WEIR_API weir_status weir_upload(weir_stream stream, weir_buffer dst, size_t dst_offset, const void *src, size_t size);

/* The same, but `src` is read during the call, and may change or go once it returns (M10). The bytes wait in pinned
 * memory of the stream's device, so this may wait or fail as weir_buffer_alloc does. */
WEIR_API weir_status weir_upload_staged(weir_stream stream, weir_buffer dst, size_t dst_offset, const void *src,
                                        size_t size);

/* From a buffer to host memory. */
WEIR_API weir_status weir_download(weir_stream stream, void *dst, weir_buffer src, size_t src_offset, size_t size);

/* From a buffer to another, or within one. */
WEIR_API weir_status weir_copy(weir_stream stream, weir_buffer dst, size_t dst_offset, weir_buffer src,
                               size_t src_offset, size_t size);

/* Repeats a pattern of 1, 2, 4, 8 or 16 bytes, which is copied at the call. `size` is a multiple of its size. */
WEIR_API weir_status weir_fill(weir_stream stream, weir_buffer dst, size_t dst_offset, size_t size, const void *pattern,
                               size_t pattern_size);

/* The size of a strided transfer: `slices` times `rows` rows, each of `width` adjacent bytes. Give each dimension that
 * is not used as 1. If any is 0 nothing is done; but `slices` 0 with row pitches alone is refused as a mistake (M11).
 */
typedef struct weir_extent {
  size_t width, rows, slices;
} weir_extent;

/* Bytes from the start of one row to the next, and of one slice to the next. The pitch of a dimension of 1 is ignored.
 * A source may have any pitches, and 0 repeats a row or slice. In a destination the smaller pitch must be at least the
 * width, and the larger must step past all that the smaller reaches. */
typedef struct weir_pitch {
  size_t row, slice;
} weir_pitch;

/* Row `y` of slice `z` begins `y * row + z * slice` bytes after the offset or address. The bytes between rows are
 * never written, and are read only in a device's memory that the host cannot reach. */
WEIR_API weir_status weir_upload_strided(weir_stream stream, weir_buffer dst, size_t dst_offset, weir_pitch dst_pitch,
                                         const void *src, weir_pitch src_pitch, weir_extent extent);

/* From rows of a buffer to rows of host memory. */
WEIR_API weir_status weir_download_strided(weir_stream stream, void *dst, weir_pitch dst_pitch, weir_buffer src,
                                           size_t src_offset, weir_pitch src_pitch, weir_extent extent);

/* From rows of a buffer to rows of another, or of the same. The two may interleave, but may not share a byte. */
WEIR_API weir_status weir_copy_strided(weir_stream stream, weir_buffer dst, size_t dst_offset, weir_pitch dst_pitch,
                                       weir_buffer src, size_t src_offset, weir_pitch src_pitch, weir_extent extent);

/* weir_fill for each row. The width is a multiple of `pattern_size`. */
WEIR_API weir_status weir_fill_strided(weir_stream stream, weir_buffer dst, size_t dst_offset, weir_pitch dst_pitch,
                                       weir_extent extent, const void *pattern, size_t pattern_size);

WEIR_END_DECLS

#endif
