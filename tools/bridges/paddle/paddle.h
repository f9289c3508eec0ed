/* For operator kernels on the Paddle device `weir`: from what Paddle gives them to Weir's handles. They link the
 * bridge, libweir-paddle.so. */
#ifndef WEIR_PADDLE_H
#define WEIR_PADDLE_H

#include <weir/status.h>

WEIR_BEGIN_DECLS

/* The stream behind a C_Stream, which is what the `stream()` of a kernel's context gives. It stays Paddle's. */
static inline weir_stream weir_paddle_stream(const void *paddle_stream) {
  weir_stream stream = {(uintptr_t)paddle_stream};
  return stream;
}

/* The buffer behind a tensor's data, which stays Paddle's; or NOT_FOUND. On opaque memory that pointer is only a name.
 */
WEIR_API weir_status weir_paddle_buffer(const void *data, weir_buffer *out_buffer, size_t *out_offset);

WEIR_END_DECLS

#endif
