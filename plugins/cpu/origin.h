/* What $ORIGIN means in the search path of a module. The loader cannot tell, since it sees only a copy. */
#ifndef CPU_ORIGIN_H
#define CPU_ORIGIN_H

#include <weir/plugin.h>

#include "image.h"

enum { MOST_ORIGINS = 2 };

typedef struct origin {
  char *search_path;
  int folders[MOST_ORIGINS]; /* descriptors that the search path leads through, or -1 */
} origin;

bool origin_is_used(const elf_image *module);

/* $ORIGIN is the folder that `path` names, as for dlopen. If `path` is a link into another folder, that is searched
 * next. `thread` is as for descriptor_path. Call origin_end even after a failure. */
weir_status origin_begin(const elf_image *module, const char *path, int thread, origin *out_origin);
void origin_end(origin *self);

#endif
