/* Files that have no path that the loader could use, and paths for them through /proc. */
#ifndef CPU_DESCRIPTORS_H
#define CPU_DESCRIPTORS_H

#include <limits.h>
#include <weir/plugin.h>

/* Each of these gives a descriptor for the caller to close, which is -1 after a failure. */
weir_status descriptor_of_bytes(const char *label, const void *bytes, size_t size, int *out_file);
weir_status descriptor_of_folder(const char *path, int *out_folder);

/* A path of at least `least_length` characters that leads to `file`, for as long as `thread` is open too. That is the
 * descriptor of /proc/thread-self. */
void descriptor_path(int thread, int file, size_t least_length, char out_path[PATH_MAX]);

#endif
