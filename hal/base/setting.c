/* Parses switches and counts from the environment. */
#include "base/setting.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"

#define BLANKS " \t\r\n"

weir_status setting_flag(const char *variable, bool *value) {
  static const char *const spellings[] = {"0", "1", "off", "on", "false", "true", "no", "yes"};
  const char *given = secure_getenv(variable);
  const char *word = given ? given + strspn(given, BLANKS) : "";
  size_t length = strcspn(word, BLANKS);
  if (!length) return WEIR_OK;
  for (size_t i = 0; i < COUNT_OF(spellings) && !word[length + strspn(word + length, BLANKS)]; i++) {
    if (strlen(spellings[i]) != length || strncasecmp(word, spellings[i], length) != 0) continue;
    *value = i % 2;
    return WEIR_OK;
  }
  return error_set(WEIR_INVALID_ARGUMENT, "%s is %s; set it to 1 or 0, or on or off", variable, quoted(given, 64).data);
}

weir_status setting_count(const char *variable, uint32_t most, uint32_t *value) {
  const char *given = secure_getenv(variable);
  const char *digits = given ? given + strspn(given, BLANKS) : "";
  if (!*digits) return WEIR_OK;
  const char *rest = digits + strspn(digits, "0123456789");
  unsigned long count = strtoul(digits, NULL, 10);
  if (!rest[strspn(rest, BLANKS)] && count >= 1 && count <= most) {
    *value = (uint32_t)count;
    return WEIR_OK;
  }
  return error_set(WEIR_INVALID_ARGUMENT, "%s is %s; set it to a number from 1 to %" PRIu32, variable,
                   quoted(given, 64).data, most);
}
