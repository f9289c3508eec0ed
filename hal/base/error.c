/* Formats messages into the thread-local error, and has the public calls about errors. */
#include "base/error.h"

#include <string.h>

static const struct {
  const char *name, *meaning;
} statuses[] = {
#define STATUS_ROW(name, value, meaning) [value] = {"WEIR_" #name, meaning},
    WEIR_STATUS_MAP(STATUS_ROW)
#undef STATUS_ROW
};

static _Thread_local thread_error latest;

static int is_known(weir_status status) { return status >= 0 && (size_t)status < COUNT_OF(statuses); }

static weir_status set_meaning(weir_status status) {
  if (is_known(status)) return error_replace(status, "%s (%s)", statuses[status].meaning, statuses[status].name);
  return error_replace(status, "the unknown status %d was returned", (int)status);
}

thread_error *error_of_thread(void) { return &latest; }

/* With `as_prefix`, the new text goes in front of the present message. */
static void keep(weir_status status, bool as_prefix, const char *format, va_list arguments) {
  LOCAL_TEXT(message, MESSAGE_SIZE);
  text_add_list(&message, format, arguments);
  if (as_prefix) text_add(&message, ": %s", latest.message);
  latest.status = status;
  latest.from_plugin = false;
  latest.of_work &= as_prefix;
  memcpy(latest.message, message.data, strlen(message.data) + 1);
}

weir_status error_replace(weir_status status, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  keep(status, false, format, arguments);
  va_end(arguments);
  return status;
}

weir_status error_copy_text(weir_status status, const char *message) {
  latest.status = status;
  latest.from_plugin = latest.of_work = false;
  memcpy(latest.message, message, strlen(message) + 1);
  return status;
}

weir_status error_from_plugin(weir_status status, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  keep(status, false, format, arguments);
  va_end(arguments);
  latest.from_plugin = true;
  return status;
}

weir_status error_adopt_from_plugin(weir_status status) {
  if (!latest.from_plugin) error_forget(&latest);
  return error_adopt(status);
}

weir_status error_extend(weir_status status, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  keep(status, true, format, arguments);
  va_end(arguments);
  return status;
}

weir_status error_adopt(weir_status status) {
  if (latest.status != status && status == WEIR_NOT_READY)
    error_replace(status, "it returned 1 (WEIR_NOT_READY), which counts as a failure here");
  if (latest.status != status) set_meaning(status);
  if (status == WEIR_NOT_READY) latest.status = WEIR_FAILED;
  return latest.status;
}

void error_copy(thread_error *to, const thread_error *from) {
  to->status = from->status;
  to->from_plugin = from->from_plugin;
  to->of_work = from->of_work;
  memcpy(to->message, from->message, strlen(from->message) + 1);
}

void error_restore(const thread_error *saved) { error_copy(&latest, saved); }

const char *weir_status_name(weir_status status) {
  return is_known(status) ? statuses[status].name : "WEIR_UNKNOWN_STATUS";
}

const char *weir_last_error(void) { return latest.message; }

weir_status weir_fail(weir_status status, const char *message) {
  return message ? error_replace(status, "%s", message) : set_meaning(status);
}
