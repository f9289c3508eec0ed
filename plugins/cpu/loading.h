/* Loading an image as a library. dlopen needs a path, so the image goes into a file in memory. */
#ifndef CPU_LOADING_H
#define CPU_LOADING_H

#include <weir/plugin.h>

/* `path` is the file that the image was read from, or NULL. The library does not depend on it afterwards. */
weir_status load_image(const void *bytes, size_t size, const char *path, void **out_library);

#endif
