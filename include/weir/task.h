/* Host code in a stream. It runs on the threads of the library, with no lock held, and with the signal mask of the
 * program (H5). */
#ifndef WEIR_TASK_H
#define WEIR_TASK_H

#include <weir/launch.h>
#include <weir/status.h>

WEIR_BEGIN_DECLS

/* Queues a host function: `fn(arg)` runs after earlier work and before later work (C1). A status other than OK fails
 * the stream. It may call anything that does not have to wait (C2). It is skipped if the stream has failed. */
WEIR_API weir_status weir_stream_call(weir_stream stream, weir_host_fn fn, void *arg);

/* Queues a callback: it runs exactly once, after the work queued so far and with its status, and does not hold up the
 * stream (C3). One stream's callbacks run in order. A callback may block. */
WEIR_API weir_status weir_stream_notify(weir_stream stream, weir_callback callback, void *arg);

/* Blocks until the callbacks queued on the stream so far have returned (C4), whatever status they were given.
 * From one of those callbacks it returns WOULD_DEADLOCK. */
WEIR_API weir_status weir_stream_sync_callbacks(weir_stream stream, uint64_t timeout_ns);

typedef struct weir_task {
  size_t size;
  const char *name;         /* copied; shows in errors */
  weir_host_fn host_fn;     /* exactly one of these two */
  weir_native_fn native_fn; /* submits to the driver's queue (C5); needs WEIR_CAP_NATIVE_QUEUES */
  weir_callback cleanup;    /* optional; a callback, so it runs whether the task ran or was skipped */
  void *arg;                /* for all three */
  const weir_arg *buffers;  /* what the task touches, on any device; they outlive it even if released (M4) */
  size_t buffer_count;      /* at most WEIR_MAX_ARGS */
} weir_task;

/* The general form of weir_stream_call. `task` and its arrays are not needed after the call. */
WEIR_API weir_status weir_stream_submit(weir_stream stream, const weir_task *task);

WEIR_END_DECLS

#endif
