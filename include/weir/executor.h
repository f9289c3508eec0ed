/* An executor: the caller pushes an operation and returns at once, and it is prepared and then launched behind it.
 *
 * Each stage runs its operations one at a time and in order, on the threads of the library, and the two overlap (X1).
 * Their functions may call anything, and may block. An executor belongs to no device. It outlasts weir_shutdown, and
 * its handle is good in a forked child, where it starts empty (X6). */
#ifndef WEIR_EXECUTOR_H
#define WEIR_EXECUTOR_H

#include <weir/status.h>

WEIR_BEGIN_DECLS

/* clang-format off */
typedef struct weir_executor { uint64_t id; } weir_executor;
/* clang-format on */

#define WEIR_MAX_EXECUTORS 65536

typedef struct weir_executor_desc {
  size_t size;
  uint64_t capacity; /* operations that may wait for each stage; 0 means 4,096 */

  /* Optional: hands over what the front end has not pushed yet. weir_executor_wait_all runs it first, on its thread. */
  weir_host_fn flush_front_end;
  void *arg;
} weir_executor_desc;

/* A NULL desc means the defaults. The caller destroys the executor. It starts synchronous if $WEIR_SYNC is on. */
WEIR_API weir_status weir_executor_create(const weir_executor_desc *desc, weir_executor *out_executor);

typedef struct weir_operation {
  size_t size;
  const char *name;     /* copied; shows in errors */
  weir_host_fn prepare; /* each is optional; a status other than OK fails the executor (X3) */
  weir_host_fn launch;
  weir_callback cleanup; /* runs exactly once, on the launch stage, with OK or why the operation did not complete */
  void *arg;             /* for all three */
} weir_operation;

/* Queues the operation for both stages. It blocks while the prepare stage is full, or where that could never end,
 * fails with LIMIT_EXCEEDED. `out_id`, which may be NULL, counts up from 1, and is 0 if the operation was refused.
 * In synchronous mode it returns the failure of the executor, also for an operation that was taken. */
WEIR_API weir_status weir_executor_push(weir_executor executor, const weir_operation *operation, uint64_t *out_id);

/* The same, straight to the launch stage: it may overtake what is still being prepared. `prepare` must be NULL. */
WEIR_API weir_status weir_executor_dispatch(weir_executor executor, const weir_operation *operation, uint64_t *out_id);

/* Sets `*out_empty` to 1 if every operation has been cleaned up, and else to 0. */
WEIR_API weir_status weir_executor_is_empty(weir_executor executor, uint32_t *out_empty);

/* Blocks until the operations so far, and those that their `prepare` dispatches, are cleaned up. It does not wait for
 * what they queued on streams. Returns OK, the executor's failure, NOT_READY, or in its own functions WOULD_DEADLOCK.
 */
WEIR_API weir_status weir_executor_wait(weir_executor executor, uint64_t timeout_ns);

/* Runs `flush_front_end`, and if that succeeds, waits. From inside that function it only waits. */
WEIR_API weir_status weir_executor_wait_all(weir_executor executor, uint64_t timeout_ns);

/* A part of any value that an operation will produce. All zero is ready. If only `executor` is set, the value counts as
 * that of the executor's newest operation, whichever that is when it is forced. */
typedef struct weir_lazy {
  weir_executor executor;
  uint64_t reserved; /* zero, or what weir_lazy_set puts there */
} weir_lazy;

/* Says that the value comes from the operation that got that `id` from a push or dispatch. */
WEIR_API weir_status weir_lazy_set(weir_lazy *value, weir_executor executor, uint64_t id);

/* Call this before the value is read. Unless it is ready, this is a wait-all, which makes it ready if it succeeds.
 * If its operation failed or was dropped, it gives the executor's failure, and after a reset CANCELLED (X7).
 * In a `prepare` it waits for the launches before it, and in a `launch` for nothing.
 * Several threads may force one value. */
WEIR_API weir_status weir_lazy_force(weir_lazy *value, uint64_t timeout_ns);

/* Returns at once. Clears the failure, and drops all that has not started; its cleanups get CANCELLED. */
WEIR_API weir_status weir_executor_reset(weir_executor executor);

/* With a value other than 0, each push waits for what came before, and runs its operation on the calling thread. */
WEIR_API weir_status weir_executor_set_synchronous(weir_executor executor, uint32_t synchronous);

/* Stops the executor, so that only its own functions can add operations and others get CANCELLED, and waits until it is
 * empty. Returns as weir_executor_wait does. */
WEIR_API weir_status weir_executor_join(weir_executor executor, uint64_t timeout_ns);

/* Returns at once. Queued operations still run. */
WEIR_API weir_status weir_executor_destroy(weir_executor executor);

WEIR_END_DECLS

#endif
