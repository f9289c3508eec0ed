/* Host functions and callbacks that stop a stream, or note what they saw for the main thread to judge. */
#ifndef CONFORMANCE_KIT_HOST_CODE_H
#define CONFORMANCE_KIT_HOST_CODE_H

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>

#include "conformance/case.h"

/* For code off the main thread, which may not assert: passes a failure up. */
#define TRY(call)                         \
  do {                                    \
    weir_status tried_ = (call);          \
    if (tried_ != WEIR_OK) return tried_; \
  } while (0)

enum { MESSAGE_ROOM = 2048 };

void semaphore_wait(sem_t *semaphore);

/* Host code that blocks until the gate is opened. A gate serves once. */
typedef struct gate {
  sem_t reached, opened;
  weir_status status;
  atomic_bool passed;
} gate;

void gate_init(gate *self);
weir_status gate_host_fn(void *self);
void gate_callback(weir_status status, void *self);
void gate_await(gate *self);
void gate_open(gate *self);
void gate_fail(gate *self, weir_status status); /* opens it, and the host function returns `status` */

/* Initialises the gate, queues it, and returns once the stream, or its callbacks, are stuck in it. */
void gate_stream(gate *self, weir_stream stream);
void gate_callbacks(gate *self, weir_stream stream);

/* Host code that notes each run. Fields other than `runs` may be read once a run is known to be over. */
typedef struct witness {
  sem_t ran;
  uint64_t turn; /* orders the runs of all witnesses */
  pthread_t thread;
  weir_status status; /* as given to the callback */
  atomic_int runs;
  char message[MESSAGE_ROOM];
} witness;

void witness_init(witness *self);
weir_status witness_host_fn(void *self);
void witness_callback(weir_status status, void *self);
void witness_await(witness *self);

/* Each initialises the witness, and queues it. */
void witness_call(witness *self, weir_stream stream);
void witness_notify(witness *self, weir_stream stream);
void witness_event(witness *self, weir_event event);

/* Wraps host memory as pinned, with the witness as its on_release. */
weir_buffer witness_wrap(witness *self, void *address, size_t size);

/* Waits for a callback, which must have run once and with `expected`. */
#define EXPECT_CALLBACK(expected, seen_by)            \
  do {                                                \
    witness_await(seen_by);                           \
    EXPECT_STATUS(expected, witness_status(seen_by)); \
    EXPECT_EQUAL(1, (seen_by)->runs);                 \
  } while (0)
weir_status witness_status(const witness *self); /* also makes its message this thread's */

weir_status do_nothing(void *unused);
void ignore_status(weir_status status, void *unused);

/* Add one to the atomic_int that they are given. */
weir_status count_call(void *counter);
void count_callback(weir_status status, void *counter);

/* A host function that fails as its argument says. */
typedef struct failure {
  weir_status status;
  const char *message;
} failure;
weir_status fail_with(void *cause);

/* Queues a host function that fails with BROKEN and BROKEN_MESSAGE. The status is one that the core would not pick. */
#define BROKEN WEIR_NOT_FOUND
#define BROKEN_MESSAGE "the lock keeper is missing"
void break_stream(weir_stream stream);

/* Run `fn` on `stream` as a host function or a callback, wait for it, and give its status and message. */
weir_status run_as_host_function(weir_stream stream, weir_host_fn fn, void *arg);
weir_status run_as_callback(weir_stream stream, weir_host_fn fn, void *arg);

/* For code off the main thread: OK if `seen` is `expected`, else a failure that names `what`. */
weir_status require_status(weir_status expected, weir_status seen, const char *what);
#define REQUIRE(expected, call) TRY(require_status(expected, call, #call))

#endif
