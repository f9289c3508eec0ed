/* The library's version as a string. */
#include <weir/version.h>

#define DOTTED(major, minor, patch) #major "." #minor "." #patch
#define EXPANDED(major, minor, patch) DOTTED(major, minor, patch)

const char *weir_version(void) { return EXPANDED(WEIR_VERSION_MAJOR, WEIR_VERSION_MINOR, WEIR_VERSION_PATCH); }
