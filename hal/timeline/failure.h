/* A failure: its status and message, shared by every timeline that it spreads to (F4). */
#ifndef TIMELINE_FAILURE_H
#define TIMELINE_FAILURE_H

#include <weir/status.h>

#include "base/atomic.h"
#include "base/compiler.h"

typedef struct failure {
  refcount refs;
  weir_status status;
  atomic_bool seen; /* the program has been told, or caused it knowingly (F5) */
  const char *message;
  const char *cancellation; /* if weir_stream_cancel is the cause: the end of `message`, which says so */
} failure;

/* Never NULL: without memory, the failure keeps its status only. */
PRINTF(3) failure *failure_format(weir_status status, bool seen, const char *format, ...);

/* The failure of the stream `name`, which the program has cancelled. */
failure *failure_of_cancelling(const char *name);

/* The failure of the stream `name`, which waited for work that `cause` cancelled. */
failure *failure_through_cancelling(const char *name, const failure *cause);

static inline failure *failure_retain(failure *shared) {
  ref_take(&shared->refs);
  return shared;
}

void failure_release(failure *shared);

/* Makes it the thread's latest failure, marks it seen, and returns its status. NULL is OK. */
weir_status failure_report(failure *shared);

#endif
