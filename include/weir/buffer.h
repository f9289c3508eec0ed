/* Buffers: memory whose release is ordered by the streams that use it. */
#ifndef WEIR_BUFFER_H
#define WEIR_BUFFER_H

#include <weir/status.h>

WEIR_BEGIN_DECLS

/* Buffers in a process. A released one may count for a while; see the contract's limits. */
#define WEIR_MAX_BUFFERS 4194304

/* Memory that any stream may use at once, aligned to 256 bytes, with undefined contents. The caller releases it.
 * Blocks while the driver allocates, and for releases when memory is short (M7).
 * Fails with OUT_OF_MEMORY, UNSUPPORTED, LIMIT_EXCEEDED or DEVICE_LOST. */
WEIR_API weir_status weir_buffer_alloc(weir_device device, weir_memory memory, size_t size, weir_buffer *out_buffer);

/* The same on the stream's device, but the allocation counts as a write on `stream` (M5). Another stream must be
 * ordered after it, by an event or weir_stream_wait_buffer, before it uses the buffer, and the host must sync.
 * It may reuse memory that the stream has not finished with. When memory is short, it may make the stream wait for
 * another that has not (M6). */
WEIR_API weir_status weir_buffer_alloc_on(weir_stream stream, weir_memory memory, size_t size, weir_buffer *out_buffer);

/* Makes a buffer of memory that stays the caller's. It must stay valid until the buffer is released and its uses have
 * passed, which is when the optional callback `on_release` runs, with OK. Any host memory can be wrapped as
 * WEIR_MEMORY_PINNED, though kernels reach it only if the driver can pin it. The other kinds need WEIR_CAP_WRAP_MEMORY.
 */
WEIR_API weir_status weir_buffer_wrap(weir_device device, weir_memory memory, void *address, size_t size,
                                      weir_callback on_release, void *arg, weir_buffer *out_buffer);

/* The first byte's address; NULL for an empty buffer, and UNSUPPORTED for opaque memory. The host may use the address
 * of device memory only with WEIR_CAP_HOST_ACCESS. */
WEIR_API weir_status weir_buffer_address(weir_buffer buffer, void **out_address);

/* For a framework that names memory by pointers: the same, but opaque memory gets addresses too (M13). Those are only
 * names for its bytes, which weir_buffer_find knows, and the host faults if it touches them. */
WEIR_API weir_status weir_buffer_pointer(weir_buffer buffer, void **out_pointer);

/* The live buffer that contains `address`, or NOT_FOUND. Where wrapped buffers overlap, the one that starts last.
 * `out_offset` may be NULL. */
WEIR_API weir_status weir_buffer_find(const void *address, weir_buffer *out_buffer, size_t *out_offset);

/* Declares that the work queued on `stream` so far uses the buffer in a way that Weir cannot see (M4). */
WEIR_API weir_status weir_buffer_use(weir_buffer buffer, weir_stream stream, weir_access access);

/* The same for all the work that is queued on `stream` until the buffer is released, which need not be queued yet.
 * This only keeps the memory from being reused; for M8 it is a read by the work so far. */
WEIR_API weir_status weir_buffer_use_until_release(weir_buffer buffer, weir_stream stream);

/* Later work on `stream` waits for the writes queued to the buffer on other streams, and with WEIR_WRITE for the
 * reads too (M8). It inherits the failure of any write whose bytes have not been written again since. */
WEIR_API weir_status weir_stream_wait_buffer(weir_stream stream, weir_buffer buffer, weir_access access);

/* Returns at once. The memory is free for any stream when every stream that used it has passed that use (M4). */
WEIR_API weir_status weir_buffer_release(weir_buffer buffer);

typedef struct weir_buffer_info {
  size_t size;
  weir_device device;
  size_t length; /* of the buffer, in bytes */
  void *address; /* NULL for opaque memory */
  void *native;  /* the driver's own handle, or NULL where the driver has no part in this memory */
  size_t native_offset;
  weir_memory memory;
  uint32_t wrapped; /* 1 if the memory is the caller's */
} weir_buffer_info;

/* Describes a live buffer. */
WEIR_API weir_status weir_buffer_get_info(weir_buffer buffer, weir_buffer_info *out_info);

WEIR_END_DECLS

#endif
