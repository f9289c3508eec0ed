/* Telling perf which file has the symbols of a module that was loaded from a copy. */
#ifndef CPU_PROFILER_H
#define CPU_PROFILER_H

#include "image.h"

/* `copy` is the descriptor of the file that `object` was loaded from. What cannot be done safely is left out. */
void profiler_announce(const struct link_map *object, const elf_image *module, int copy, const char *real_path);

/* Before the first module is loaded, and not in a constructor. */
void profiler_init(void);

#endif
