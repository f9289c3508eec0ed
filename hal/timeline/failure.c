/* Allocates failures, with a static one for each status in case memory has run out. */
#include "timeline/failure.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"

/* The failures used when memory has run out, one for each status, with a reference that is never dropped. */
static failure spares[] = {
#define SPARE(name, value, meaning) \
  [value] = {1, (value), false, meaning " (no memory was left for the details)", NULL},
    WEIR_STATUS_MAP(SPARE)
#undef SPARE
};

failure *failure_format(weir_status status, bool seen, const char *format, ...) {
  LOCAL_TEXT(message, MESSAGE_SIZE);
  va_list arguments;
  va_start(arguments, format);
  text_add_list(&message, format, arguments);
  va_end(arguments);

  size_t size = strlen(message.data) + 1;
  failure *made = malloc(sizeof *made + size);
  if (!made) {
    made = failure_retain(&spares[status > 0 && (size_t)status < COUNT_OF(spares) ? status : WEIR_FAILED]);
    store_relaxed(&made->seen, seen);
    return made;
  }
  *made = (failure){1, status, seen, memcpy(made + 1, message.data, size), NULL};
  return made;
}

static bool is_spare(const failure *made) { return made == &spares[WEIR_CANCELLED]; }

failure *failure_of_cancelling(const char *name) {
  failure *made = failure_format(WEIR_CANCELLED, true, "%s was cancelled by weir_stream_cancel", name);
  if (!is_spare(made)) made->cancellation = made->message;
  return made;
}

failure *failure_through_cancelling(const char *name, const failure *cause) {
  failure *made = failure_format(WEIR_CANCELLED, false, "%s lost its work because %s", name, cause->cancellation);
  if (!is_spare(made)) made->cancellation = made->message + strlen(made->message) - strlen(cause->cancellation);
  return made;
}

void failure_release(failure *shared) {
  if (shared && ref_drop(&shared->refs)) free(shared);
}

weir_status failure_report(failure *shared) {
  if (!shared) return WEIR_OK;
  store_relaxed(&shared->seen, true);
  weir_status status = error_set(shared->status, "%s", shared->message);
  error_of_thread()->of_work = true;
  return status;
}
