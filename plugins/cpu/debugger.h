/* Telling debuggers which file has the symbols of a module that was loaded from a copy. They open the name that it has
 * in the loader's list of objects. */
#ifndef CPU_DEBUGGER_H
#define CPU_DEBUGGER_H

#include "image.h"

/* A new spelling of the path of a file, or NULL if it has none. The caller frees it. The copy must be opened by a path
 * that is no shorter, because the name is written over that. */
char *debugger_name_for(const char *path);

/* Renames the object, unless that is not safe. True if gdb is attached, and must now be made to read the list again. */
bool debugger_announce(struct link_map *object, const elf_image *module, const char *name);

/* Whether the loader's name for an object is one that debugger_announce gave it. */
bool debugger_gave_name(const char *name);

#endif
