#include "loader/library.h"

#include <dlfcn.h>
#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/park.h"
#include "loader/elf_check.h"

/* How many threads are loading, or FORKING. Loaders do not exclude one another, or a constructor that calls Weir could
 * wait for a thread that waits for dlopen. It is no rwlock because a child cannot unlock one. */
enum { FORKING = -1 };
static atomic_int loaders;

#define NAP (100 * MICROSECOND)

/* A library's constructor may itself fork, and cannot wait for its own dlopen. */
static _Thread_local int depth;

static void enter(void) {
  if (depth++ > 0) return;
  for (int seen = 0; !atomic_compare_exchange_weak(&loaders, &seen, seen + 1); seen = MAX(seen, 0)) {
    if (seen == FORKING) park_for(NAP);
  }
}

static void leave(void) {
  if (--depth == 0) atomic_fetch_sub(&loaders, 1);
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
  for (int none = 0; !depth && !atomic_compare_exchange_strong(&loaders, &none, FORKING); none = 0) park_for(NAP);
}

void libraries_after_fork_in_parent(void) {
  if (!depth) atomic_store(&loaders, 0);
}

void libraries_after_fork(void) { atomic_store(&loaders, depth > 0); }
