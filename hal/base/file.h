/* Reading a file that a user named. */
#ifndef BASE_FILE_H
#define BASE_FILE_H

#include <weir/status.h>

/* Opens a regular file to read, and never blocks on a pipe. Fails with NOT_FOUND, UNAVAILABLE or `if_irregular`. */
weir_status file_open(const char *path, weir_status if_irregular, int *out_file, size_t *out_size);

/* The contents with a NUL after them, for the caller to free. A file past `limit` bytes is LIMIT_EXCEEDED. */
weir_status file_read(const char *path, size_t limit, char **out_contents, size_t *out_size);

#endif
