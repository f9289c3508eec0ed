/* The names that a source declares. Any C name may be one, so those that a backend has a meaning for are changed. */
#ifndef KERNELS_NAMES_H
#define KERNELS_NAMES_H

#include <stddef.h>

#include "request.h"

#define NAME_ENDING "_own_"

/* Bits, since one name can be several things. */
enum { NAME_FUNCTION = 1, NAME_AT_FILE_SCOPE = 2, NAME_INSIDE = 4 };

typedef struct name {
  const char *text;
  unsigned kinds;
  bool clashes;
} name;

typedef struct name_set {
  name *sorted;
  size_t count;
} name_set;

/* From the lines "name KINDS TEXT" of what weir-check-kernel printed. With `among`, only those that are in it too. */
name_set names_read(const char *report, const name_set *among);

/* Whether this word of the source gets NAME_ENDING in OpenCL C. */
bool names_change_in_opencl(const name_set *self, const char *word, size_t length);

/* Notes those at file scope that a compiler's errors quote. False if none is new. */
bool names_note_clashes(name_set *self, const char *log);

/* Writes a header that changes them for a compiler, to be read after weir/kernel.h. NULL if there is nothing to change.
 * A macro spoils a name that the source pastes into another, so few get one. On a retry, none is the backend's macro.
 */
const char *names_header(const name_set *self, backend target, bool is_retry);

/* Whether one is `and`, `xor` or another of the words that are operators in C++. */
bool names_have_operator(const name_set *self);

#endif
