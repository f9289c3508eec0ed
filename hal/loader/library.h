/* dlopen made safe against damaged files, a fork in another thread, and constructors that change their thread. */
#ifndef LOADER_LIBRARY_H
#define LOADER_LIBRARY_H

#include <weir/status.h>

/* A damaged or foreign file is ABI_MISMATCH; whatever else dlopen refuses is UNAVAILABLE. */
weir_status library_open(const char *path, void **out_library);

/* A second instance, with data of its own, of the file at the absolute `path`. */
weir_status library_open_again(const char *path, void **out_library);

void library_close(void *library);

/* A child that inherited a half-loaded library could load no other, so a fork waits for these calls. */
void libraries_before_fork(void);
void libraries_guard_forks_again(void);
void libraries_after_fork_in_parent(void);
void libraries_after_fork(void);

#endif
