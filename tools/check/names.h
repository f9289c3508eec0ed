/* The names that a source declares, which `weir build-kernel` may have to change for a backend. */
#ifndef CHECK_NAMES_H
#define CHECK_NAMES_H

#include <clang-c/Index.h>
#include <stdbool.h>

/* False for what is in a system header, or in Weir's under the folder `include`. */
bool is_users(CXCursor declaration, const char *include);

/* Prints "name KIND TEXT" for each: 1 for a function, 2 for anything else at file scope, and 4 for the rest. */
void names_print(CXTranslationUnit unit, const char *include);

#endif
