/* Device state: all that a runtime keeps for one device, in one object.
 *
 * Its streams and events are ordinary ones, which the state destroys. For a completion callback, use weir_stream_notify
 * on any of them: it never holds up the stream (C3). Release-all and shutdown make them stale, and a forked child
 * cannot use them; the state is still safe to call, and must still be destroyed (D6). */
#ifndef WEIR_STATE_H
#define WEIR_STATE_H

#include <weir/status.h>

WEIR_BEGIN_DECLS

/* clang-format off */
typedef struct weir_state { uint64_t id; } weir_state;
/* clang-format on */

#define WEIR_MAX_STATES 65536
#define WEIR_MAX_STATE_STREAMS 64 /* in each set */

/* When the memory of weir_state_release_buffer may be used again (D4). */
typedef int32_t weir_allocation_model;
enum {
  WEIR_ALLOCATION_COMPUTE_ORDERED = 0, /* at once, by later work of the compute stream */
  WEIR_ALLOCATION_SYNCHRONOUS = 1,     /* once the compute stream has done the work queued before the release */
  WEIR_ALLOCATION_ASYNCHRONOUS = 2,    /* by each stream's own uses, with no regard to the compute stream */
};

#define WEIR_STATE_FRESH_EVENTS UINT64_C(0x1) /* an event that is given back is destroyed, not lent again */

/* As weir_copy. */
typedef weir_status (*weir_copy_fn)(weir_stream stream, weir_buffer dst, size_t dst_offset, weir_buffer src,
                                    size_t src_offset, size_t size, void *arg);

typedef struct weir_state_desc {
  size_t size;
  uint32_t download_streams, peer_streams; /* 0 means 4 */
  uint32_t max_in_flight;                  /* permits; 0 means 32 */
  weir_allocation_model allocation_model;
  uint64_t flags;
  uint64_t seed;     /* of weir_state_next_seed; 0 means a different one each time */
  weir_copy_fn copy; /* for weir_state_copy, in place of weir_copy */
  void *copy_arg;
} weir_state_desc;

/* A NULL desc means the defaults. */
WEIR_API weir_status weir_state_create(weir_device device, const weir_state_desc *desc, weir_state *out_state);

typedef int32_t weir_state_stream_kind;
enum {
  WEIR_STATE_STREAM_COMPUTE = 0,
  WEIR_STATE_STREAM_UPLOAD = 1,
  WEIR_STATE_STREAM_DOWNLOAD = 2,
  WEIR_STATE_STREAM_PEER = 3
};

/* The compute or upload stream, or the next download or peer stream in turn. */
WEIR_API weir_status weir_state_stream(weir_state state, weir_state_stream_kind kind, weir_stream *out_stream);

/* Lends a stream that is idle, has not failed, and is nobody else's until it is returned, with or without work (D1).
 * Returning one that is not on loan is INVALID_ARGUMENT. */
WEIR_API weir_status weir_state_borrow_stream(weir_state state, weir_stream *out_stream);
WEIR_API weir_status weir_state_return_stream(weir_state state, weir_stream stream);

/* Lends a stream that begins after the work queued on `parent` so far. Only the join makes the parent's later work wait
 * for it and inherit its failure, and returns it (D2). */
WEIR_API weir_status weir_state_begin_substream(weir_state state, weir_stream parent, weir_stream *out_substream);
WEIR_API weir_status weir_state_join_substream(weir_state state, weir_stream substream);

/* Lends an event that is complete and has no timing. It may be returned while pending, which changes no wait on it. */
WEIR_API weir_status weir_state_borrow_event(weir_state state, weir_event *out_event);
WEIR_API weir_status weir_state_return_event(weir_state state, weir_event event);

/* Blocks until fewer than max_in_flight permits are out, and takes one (D3). Returns OK, or NOT_READY. */
WEIR_API weir_status weir_state_acquire_permit(weir_state state, uint64_t timeout_ns);

/* The permit comes back when the work queued on `stream` so far is done or has failed; at once if this call fails.
 * A capturing stream is refused with UNSUPPORTED, and the permit stays out (G3). */
WEIR_API weir_status weir_state_release_permit(weir_state state, weir_stream stream);

/* By the allocation model: a buffer that later work of `stream` may use, and its release. The stream may be made
 * to wait for the buffer, so after a cancel and a recovery, which drop that wait, call weir_stream_wait_buffer. */
WEIR_API weir_status weir_state_alloc_buffer(weir_state state, weir_stream stream, weir_memory memory, size_t size,
                                             weir_buffer *out_buffer);
WEIR_API weir_status weir_state_release_buffer(weir_state state, weir_buffer buffer);

/* Runs `callback` on the execute worker, which takes one at a time, in order, and holds up no stream. Its status is OK
 * unless a release-all or shutdown comes first. */
WEIR_API weir_status weir_state_execute(weir_state state, weir_callback callback, void *arg);

/* A copy between devices: the desc's `copy`, or else weir_copy. */
WEIR_API weir_status weir_state_copy(weir_state state, weir_stream stream, weir_buffer dst, size_t dst_offset,
                                     weir_buffer src, size_t src_offset, size_t size);

/* A seed for a kernel's random numbers. Neither it nor its low 32 bits are ever 0. */
WEIR_API weir_status weir_state_next_seed(weir_state state, uint64_t *out_seed);

/* Blocks until the execute worker is done with what it had, and then every stream of the state, lent or not, and their
 * callbacks (D5). Returns OK, the first failure among them, or NOT_READY. */
WEIR_API weir_status weir_state_sync(weir_state state, uint64_t timeout_ns);

/* Syncs and returns that status; and unless the sync could not finish, destroys the state with all that it has lent. */
WEIR_API weir_status weir_state_destroy(weir_state state, uint64_t timeout_ns);

WEIR_END_DECLS

#endif
