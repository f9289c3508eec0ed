/* Streams: queues whose work runs in order, and independently of other streams.
 *
 * A call that queues work blocks only while the stream is full, or fails with LIMIT_EXCEEDED where waiting is not safe
 * (S8). It returns OK on a stream that has failed; the failure comes from the next sync (F3).
 *
 * A wait returns NOT_READY when its timeout passes, WOULD_DEADLOCK in a host function (C2), CANCELLED once the process
 * is exiting (R4), and INTERRUPTED if the program's hook says so (H8). */
#ifndef WEIR_STREAM_H
#define WEIR_STREAM_H

#include <weir/status.h>

WEIR_BEGIN_DECLS

typedef int32_t weir_priority;
enum { WEIR_PRIORITY_LOW = -1, WEIR_PRIORITY_NORMAL = 0, WEIR_PRIORITY_HIGH = 1 };

typedef int32_t weir_role;
enum {
  WEIR_ROLE_COMPUTE = 0,
  WEIR_ROLE_TRANSFER = 1,
  WEIR_ROLE_COMMUNICATION = 2,
  WEIR_ROLE_CONTROL = 3, /* barriers, critical sections, job launchers */
};

#define WEIR_STREAM_FAIL_WHEN_FULL UINT64_C(0x1) /* never wait for room (S8) */
#define WEIR_STREAM_NO_REUSE_WAITS UINT64_C(0x2) /* never wait for another stream in order to reuse its memory (M6) */

/* Streams in a process. A destroyed one counts until its work is done and no event or wait refers to it. An event
 * refers to the last two streams that it was recorded on. */
#define WEIR_MAX_STREAMS 262144

/* Operations and callbacks pending on one stream (S8). */
#define WEIR_MAX_PENDING 262144

typedef struct weir_stream_desc {
  size_t size;
  const char *name;       /* copied; shows in errors and dumps */
  weir_priority priority; /* a hint; values past LOW and HIGH are clamped (S7) */
  weir_role role;
  uint64_t flags;
  uint64_t max_pending; /* a lower limit than WEIR_MAX_PENDING */
} weir_stream_desc;

/* A NULL desc means the defaults. The caller destroys the stream, or leaves that to the registry.
 * Fails with LIMIT_EXCEEDED or DEVICE_LOST. */
WEIR_API weir_status weir_stream_create(weir_device device, const weir_stream_desc *desc, weir_stream *out_stream);

/* Makes a stream of the driver's queue `native`, which stays the caller's (S5). Needs WEIR_CAP_NATIVE_QUEUES. */
WEIR_API weir_status weir_stream_wrap(weir_device device, void *native, const weir_stream_desc *desc,
                                      weir_stream *out_stream);

/* The driver's queue, which stays Weir's. Flush before submitting to it (S6). Needs WEIR_CAP_NATIVE_QUEUES.
 * Where streams share queues, this blocks until one is free, or fails with LIMIT_EXCEEDED (S13). */
WEIR_API weir_status weir_stream_native(weir_stream stream, void **out_native);

/* Blocks until everything queued has reached the driver (S6). Without a native queue, that is a sync. */
WEIR_API weir_status weir_stream_flush(weir_stream stream, uint64_t timeout_ns);

/* A sync with timeout 0, except that the message of NOT_READY does not say what is pending. */
WEIR_API weir_status weir_stream_query(weir_stream stream);

/* Blocks until the work queued before this call is done (S3). Returns OK, the stream's failure, or NOT_READY. */
WEIR_API weir_status weir_stream_sync(weir_stream stream, uint64_t timeout_ns);

/* A sync, after which a stream that has failed runs new work again (F7). It returns what the sync does, so the failure
 * is not lost. A stream whose device is lost stays failed. */
WEIR_API weir_status weir_stream_recover(weir_stream stream, uint64_t timeout_ns);

/* Later work on `stream` waits for what `event` holds now, and inherits its failure (E1, F4). */
WEIR_API weir_status weir_stream_wait_event(weir_stream stream, weir_event event);

/* Later work on `stream` waits for the work queued on `other` so far, and inherits its failure. */
WEIR_API weir_status weir_stream_wait_stream(weir_stream stream, weir_stream other);

/* Fails the stream with CANCELLED, and drops the work and waits that have not started (S10). Callbacks still run. */
WEIR_API weir_status weir_stream_cancel(weir_stream stream);

/* Returns at once. Queued work still runs (S4). */
WEIR_API weir_status weir_stream_destroy(weir_stream stream);

typedef struct weir_stream_info {
  size_t size;
  weir_device device;
  uint64_t number; /* as messages and dumps show it; counts up from 1 */
  char name[WEIR_MAX_NAME + 1];
  weir_priority priority;
  weir_role role;
  uint64_t flags;
  uint64_t max_pending;
  uint64_t pending_operations, pending_callbacks;
  weir_status status; /* OK, or the failure that the stream has reached */
  uint32_t wrapped;   /* 1 if the native queue is the caller's */
  uint64_t capturing; /* 1 if its work is being recorded (G1) */

  /* How often it has been recovered (F7). If that changes between queueing work and a sync that returns OK, another
   * thread has been given the failure, and the work may have been skipped. */
  uint64_t recoveries;
} weir_stream_info;

/* Describes a live stream as it is now. Seeing its failure here does not count as a report (F5). */
WEIR_API weir_status weir_stream_get_info(weir_stream stream, weir_stream_info *out_info);

WEIR_END_DECLS

#endif
