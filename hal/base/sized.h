/* Structs that start with their size, so that the caller and the library may be of different versions. */
#ifndef BASE_SIZED_H
#define BASE_SIZED_H

#include <string.h>
#include <weir/status.h>

#include "base/compiler.h"

/* Copies the caller's struct into `known`, whose fields past the caller's size become zero. */
weir_status sized_read_any(const char *parameter, const void *given, void *known, size_t known_size);

HOT_INLINE weir_status sized_read(const char *parameter, const void *given, void *known, size_t known_size) {
  if (UNLIKELY(!given || *(const size_t *)given != known_size))
    return sized_read_any(parameter, given, known, known_size);
  memcpy(known, given, known_size);
  return WEIR_OK;
}

/* Checks the caller's output struct, and clears all but its size. */
weir_status sized_clear(const char *parameter, void *out);

/* Fills a struct that sized_clear accepted with as much of `known` as fits. */
void sized_write(void *out, const void *known, size_t known_size);

weir_status check_flags(uint64_t flags, uint64_t known);

/* `name` may be NULL, and then has length 0. */
weir_status check_name(const char *name, size_t *out_length);

#endif
