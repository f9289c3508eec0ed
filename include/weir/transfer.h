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

/* From a buffer to host memory. */
WEIR_API weir_status weir_download(weir_stream stream, void *dst, weir_buffer src, size_t src_offset, size_t size);

/* From a buffer to another, or within one. */
WEIR_API weir_status weir_copy(weir_stream stream, weir_buffer dst, size_t dst_offset, weir_buffer src,
                               size_t src_offset, size_t size);

/* Repeats a pattern of 1, 2, 4 or 8 bytes, which is copied at the call. `size` is a multiple of `pattern_size`. */
WEIR_API weir_status weir_fill(weir_stream stream, weir_buffer dst, size_t dst_offset, size_t size, const void *pattern,
                               size_t pattern_size);

WEIR_END_DECLS

#endif
