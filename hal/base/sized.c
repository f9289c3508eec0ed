/* Checks and copies size-prefixed structs, and checks flags and names. */
#include "base/sized.h"

#include <inttypes.h>
#include <string.h>

#include "base/error.h"

/* No struct will grow past this, so a larger size is one that was never set. */
enum { LARGEST_STRUCT = 8192 };

static size_t size_of(const void *sized) { return *(const size_t *)sized; }

static weir_status check_size(const char *parameter, const void *sized) {
  if (!sized) return error_null(parameter);
  if (size_of(sized) >= sizeof(size_t) && size_of(sized) <= LARGEST_STRUCT) return WEIR_OK;
  return error_set(WEIR_INVALID_ARGUMENT, "%s->size is %zu; set it to sizeof(*%s)", parameter, size_of(sized),
                   parameter);
}

weir_status sized_read_any(const char *parameter, const void *given, void *known, size_t known_size) {
  TRY(check_size(parameter, given));
  size_t size = size_of(given);
  for (size_t at = known_size; at < size; at++) {
    if (((const char *)given)[at]) {
      return error_set(WEIR_UNSUPPORTED, "%s sets a field at byte %zu, which is newer than this library", parameter,
                       at);
    }
  }
  if (size < known_size) memset(known, 0, known_size);
  memcpy(known, given, MIN(size, known_size));
  *(size_t *)known = known_size;
  return WEIR_OK;
}

weir_status sized_clear(const char *parameter, void *out) {
  TRY(check_size(parameter, out));
  memset((size_t *)out + 1, 0, size_of(out) - sizeof(size_t));
  return WEIR_OK;
}

void sized_write(void *out, const void *known, size_t known_size) {
  memcpy((size_t *)out + 1, (const size_t *)known + 1, MIN(size_of(out), known_size) - sizeof(size_t));
}

weir_status check_flags(uint64_t flags, uint64_t known) {
  if (!(flags & ~known)) return WEIR_OK;
  return error_set(WEIR_UNSUPPORTED, "this library does not know the flags 0x%" PRIx64, flags & ~known);
}

weir_status check_name(const char *name, size_t *out_length) {
  *out_length = name ? strnlen(name, WEIR_MAX_NAME + 1) : 0;
  if (*out_length <= WEIR_MAX_NAME) return WEIR_OK;
  return error_set(WEIR_LIMIT_EXCEEDED, "the name is longer than %d bytes", WEIR_MAX_NAME);
}
