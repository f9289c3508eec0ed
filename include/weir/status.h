/* Statuses, and the sentence that goes with each failure. */
#ifndef WEIR_STATUS_H
#define WEIR_STATUS_H

#include <weir/types.h>

WEIR_BEGIN_DECLS

/* X(name, value, meaning) for every status. */
#define WEIR_STATUS_MAP(X)                                                  \
  X(OK, 0, "success")                                                       \
  X(NOT_READY, 1, "the work is still pending")                              \
  X(INVALID_ARGUMENT, 2, "an argument is not valid")                        \
  X(STALE_HANDLE, 3, "the handle has been released")                        \
  X(NOT_FOUND, 4, "nothing has that name or index")                         \
  X(UNAVAILABLE, 5, "the plugin is there, but its driver or device is not") \
  X(ABI_MISMATCH, 6, "the file is not one that this library can load")      \
  X(UNSUPPORTED, 7, "the device or this version of Weir cannot do that")    \
  X(OUT_OF_MEMORY, 8, "there is not enough memory")                         \
  X(LIMIT_EXCEEDED, 9, "a stated limit was reached")                        \
  X(WOULD_DEADLOCK, 10, "this wait may not be made from here")              \
  X(CANCELLED, 11, "the work was cancelled")                                \
  X(FORKED, 12, "the object belongs to the parent process")                 \
  X(DEVICE_LOST, 13, "the device has stopped working")                      \
  X(FAILED, 14, "the work failed")                                          \
  X(TIMED_OUT, 15, "another rank did not answer in time")                   \
  X(INTERRUPTED, 16, "the program's hook ended the wait")

enum {
#define WEIR_STATUS_CONSTANT(name, value, meaning) WEIR_##name = (value),
  WEIR_STATUS_MAP(WEIR_STATUS_CONSTANT)
#undef WEIR_STATUS_CONSTANT
};

/* The constant's name, such as "WEIR_NOT_FOUND", or "WEIR_UNKNOWN_STATUS". A static string. */
WEIR_API const char *weir_status_name(weir_status status);

/* This thread's latest failure as a sentence (F1), or "". Success does not clear it. The text is valid until the
 * thread's next call into Weir. In a callback it describes the status that the callback was given. */
WEIR_API const char *weir_last_error(void);

/* Makes a copy of `message` this thread's latest failure and returns `status`. For host code:
 * `return weir_fail(WEIR_FAILED, "the file is gone");`. A NULL message stands for the status's meaning. */
WEIR_API weir_status weir_fail(weir_status status, const char *message);

WEIR_END_DECLS

#endif
