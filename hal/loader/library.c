#include "loader/library.h"

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

#include "base/error.h"
#include "loader/elf_check.h"

/* Shared by loaders, so that a constructor which calls Weir does not wait for a thread that waits for dlopen. */
static pthread_rwlock_t loading = PTHREAD_RWLOCK_INITIALIZER;

/* A library's constructor may itself fork, and cannot wait for its own dlopen. */
static _Thread_local int depth;

static void enter(void) {
  if (depth++ == 0) pthread_rwlock_rdlock(&loading);
}

static void leave(void) {
  if (--depth == 0) pthread_rwlock_unlock(&loading);
}

weir_status library_open(const char *path, void **out_library) {
  *out_library = NULL;
  if (strchr(path, '/')) TRY(elf_check_file(path));
  enter();
  *out_library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  weir_status status = *out_library ? WEIR_OK : error_set(WEIR_UNAVAILABLE, "dlopen: %s", dlerror());
  leave();
  return status;
}

void library_close(void *library) {
  enter();
  dlclose(library);
  leave();
}

void libraries_before_fork(void) {
  if (!depth) pthread_rwlock_wrlock(&loading);
}

void libraries_after_fork_in_parent(void) {
  if (!depth) pthread_rwlock_unlock(&loading);
}

void libraries_after_fork(void) {
  pthread_rwlock_init(&loading, NULL);
  if (depth) pthread_rwlock_rdlock(&loading);
}
