/* The version of the library. */
#ifndef WEIR_VERSION_H
#define WEIR_VERSION_H

#include <weir/types.h>

WEIR_BEGIN_DECLS

#define WEIR_VERSION_MAJOR 0
#define WEIR_VERSION_MINOR 2
#define WEIR_VERSION_PATCH 0

/* "MAJOR.MINOR.PATCH" of the library that is running, as a static string. */
WEIR_API const char *weir_version(void);

WEIR_END_DECLS

#endif
