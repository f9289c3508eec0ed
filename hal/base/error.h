/* Each thread's latest failure. The code that finds a cause states it; callers on the way out add their context. */
#ifndef BASE_ERROR_H
#define BASE_ERROR_H

#include <stdbool.h>
#include <string.h>
#include <weir/status.h>

#include "base/text.h"

typedef struct thread_error {
  weir_status status;
  bool from_plugin; /* a plugin set the message, and error_adopt_from_plugin has yet to use it */
  bool of_work;     /* queued work failed; the call that said so did its own job */
  char message[MESSAGE_SIZE];
} thread_error;

thread_error *error_of_thread(void);

/* Forgets the latest failure before foreign code runs, so that its message is not taken for that code's. */
static inline void error_forget(thread_error *error) { error->status = WEIR_OK; }

/* Work may fail with any status, so the status alone cannot tell a call that was refused from one that reports work. */
static inline bool call_failed(weir_status status) { return status != WEIR_OK && !error_of_thread()->of_work; }

/* These return `status`. Arguments may point into the present message. */
PRINTF(2) COLD weir_status error_replace(weir_status status, const char *format, ...);
PRINTF(2) COLD weir_status error_extend(weir_status status, const char *format, ...);

/* Returns a failure's status unchanged, in a way that shows compilers and analysers that it is not OK. */
static inline weir_status not_ok(weir_status status) { return status != WEIR_OK ? status : WEIR_FAILED; }

/* error_set states a cause; error_prefix puts "context: " in front of the message. */
#define error_set(...) not_ok(error_replace(__VA_ARGS__))
#define error_prefix(...) not_ok(error_extend(__VA_ARGS__))

/* The answer of the public function `call`, a literal, to a poll. Formatting a message would take most of its time. */
#define NOT_DONE_YET(call) error_copy_text(WEIR_NOT_READY, call ": not done yet; a sync with a timeout says why")
weir_status error_copy_text(weir_status status, const char *message);

/* Takes a failure that host code returned after error_forget, and makes sure that it has a message.
 * NOT_READY becomes FAILED. */
COLD weir_status error_adopt(weir_status status);

/* The `fail` that plugins are given, and error_adopt for what they return. They need no error_forget before them. */
PRINTF(2) COLD weir_status error_from_plugin(weir_status status, const char *format, ...);
COLD weir_status error_adopt_from_plugin(weir_status status);

/* Save and restore the thread's error, so that a call which succeeds leaves no message from its failed attempts. */
void error_copy(thread_error *to, const thread_error *from);
void error_restore(const thread_error *saved);

/* Restores the thread's present error at the end of the enclosing block. */
#define KEEP_ERROR()                                          \
  __attribute__((cleanup(error_restore))) thread_error kept_; \
  error_copy(&kept_, error_of_thread())

static inline weir_status error_null(const char *parameter) {
  return error_set(WEIR_INVALID_ARGUMENT, "%s is NULL", parameter);
}

/* Refuses an output that is NULL, and zeroes any other, so that a failure leaves it so (H4). */
#define clear_output(out) ((out) ? (memset(out, 0, sizeof *(out)), WEIR_OK) : error_null(#out))

static inline weir_status error_no_memory(const char *what) {
  return error_set(WEIR_OUT_OF_MEMORY, "no host memory for %s", what);
}

static inline weir_status error_in_call(const char *call, weir_status status) {
  return LIKELY(status == WEIR_OK) ? WEIR_OK : error_prefix(status, "%s", call);
}

/* Every public function returns through this, which puts its name in front of the message (F1). */
#define API(status) error_in_call(__func__, status)

/* Returns from the function unless the status is OK. */
#define TRY(expression)                             \
  do {                                              \
    weir_status tried_ = (expression);              \
    if (UNLIKELY(tried_ != WEIR_OK)) return tried_; \
  } while (0)

#endif
