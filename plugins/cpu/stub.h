/* A shared object with no code, which is loaded only for what it links. */
#ifndef CPU_STUB_H
#define CPU_STUB_H

#include "image.h"

/* Makes one that links `module_path` and then all that `module` links, and looks for them along `search_path`.
 * The loader goes breadth first, so it has found the module's libraries by the time that the module asks for them, and
 * it binds symbols and runs constructors in the order that it would for the module alone.
 *
 * NULL if memory ran out. The caller frees it. */
void *stub_make(const elf_image *module, const char *module_path, const char *search_path, size_t *out_size);

#endif
