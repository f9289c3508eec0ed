#include "timeline/failure.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"

/* One for each status, with a reference that is never dropped. */
static failure spares[] = {
#define SPARE(name, value, meaning) [value] = {1, (value), false, meaning " (no memory was left for the details)"},
    WEIR_STATUS_MAP(SPARE)
#undef SPARE
};

failure *failure_format(weir_status status, bool seen, const char *format, ...) {
  char buffer[MESSAGE_SIZE];
  text message = text_in(buffer, sizeof buffer);
  va_list arguments;
  va_start(arguments, format);
  text_add_list(&message, format, arguments);
  va_end(arguments);

  size_t size = strlen(buffer) + 1;
  failure *made = malloc(sizeof *made + size);
  if (!made) {
    made = failure_retain(&spares[status > 0 && (size_t)status < COUNT_OF(spares) ? status : WEIR_FAILED]);
    store_relaxed(&made->seen, seen);
    return made;
  }
  *made = (failure){1, status, seen, memcpy(made + 1, buffer, size)};
  return made;
}

void failure_release(failure *shared) {
  if (shared && ref_drop(&shared->refs)) free(shared);
}

weir_status failure_report(failure *shared) {
  if (!shared) return WEIR_OK;
  store_relaxed(&shared->seen, true);
  return error_set(shared->status, "%s", shared->message);
}
