/* Wraps dlopen and dlclose, loads a second instance from memory, and has forks wait for both. */
#include "loader/library.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/caller.h"
#include "base/cancel.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"
#include "base/park.h"
#include "loader/elf_check.h"

/* How many threads are loading, or FORKING. Loaders do not exclude one another, or a constructor that calls Weir could
 * wait for a thread that waits for dlopen. It is no rwlock because a child cannot unlock one. */
enum { FORKING = -1 };
static atomic_int loaders;

#define NAP (100 * MICROSECOND)

/* This thread's nested loads. A constructor may fork, and that fork must not wait for its own dlopen. */
static _Thread_local int depth;

/* How many of this thread's fork handlers have run. They are registered more than once, and only the first waits. */
static _Thread_local int fork_handlers;

static void enter(void) {
  if (depth++ > 0) return;
  for (int seen = 0; !atomic_compare_exchange_weak(&loaders, &seen, seen + 1); seen = MAX(seen, 0)) {
    if (seen == FORKING) park_for(NAP);
  }
}

static void leave(void) {
  if (--depth == 0) atomic_fetch_sub(&loaders, 1);
}

/* The program is the first object. */
static int note_interpreter(struct dl_phdr_info *program, size_t size, void *out_found) {
  (void)size;
  for (size_t i = 0; i < program->dlpi_phnum; i++) *(bool *)out_found |= program->dlpi_phdr[i].p_type == PT_INTERP;
  return 1;
}

/* dlopen would bring a second libc into a program that has its own, and the two crash each other. */
static weir_status check_libc_is_shared(void) {
  bool shared = getauxval(AT_BASE) != 0; /* in a namespace of dlmopen's, the program is not among the objects */
  dl_iterate_phdr(note_interpreter, &shared);
  return shared ? WEIR_OK : error_set(WEIR_UNAVAILABLE, "a program that is linked with -static cannot load libraries");
}

weir_status library_open(const char *path, void **out_library) {
  KEEP_CALLER_STATE();
  *out_library = NULL;
  if (strchr(path, '/')) TRY(elf_check_file(path));
  enter();
  weir_status status = check_libc_is_shared();
  if (status == WEIR_OK && !(*out_library = dlopen(path, RTLD_NOW | RTLD_LOCAL)))
    status = error_set(WEIR_UNAVAILABLE, "dlopen: %s", dlerror());
  leave();
  return status;
}

static weir_status copy_to_memory(const char *path, int copy) {
  int file = -1;
  size_t size = 0;
  TRY(file_open(path, WEIR_ABI_MISMATCH, &file, &size));
  ssize_t sent = 0;
  do sent = sendfile(copy, file, NULL, size);
  while (sent > 0 || (sent < 0 && errno == EINTR));
  weir_status status = sent ? error_set(WEIR_UNAVAILABLE, "cannot copy the file: %s", strerror(errno)) : WEIR_OK;
  close(file);
  return status;
}

/* Makes a unique path for the descriptor, since dlopen caches libraries by name and descriptors are reused. The inode
 * is encoded in bits of "/" or "./". The name is no shorter than `path`, which is later written over it. */
static void name_copy(int copy, const char *path, char out_name[PATH_MAX]) {
  struct stat facts = {0};
  fstat(copy, &facts);
  size_t length = (size_t)snprintf(out_name, PATH_MAX, "/proc/thread-self/fd/");
  for (uint64_t bits = facts.st_ino; bits; bits >>= 1) {
    if (bits & 1) out_name[length++] = '.';
    out_name[length++] = '/';
  }
  while (length < MIN(strlen(path), PATH_MAX - 16)) out_name[length++] = '/';
  (void)snprintf(out_name + length, PATH_MAX - length, "%d", copy);
}

weir_status library_open_again(const char *path, void **out_library) {
  PUT_OFF_CANCELLATION();
  char name[PATH_MAX];
  int copy = memfd_create("weir-plugin", MFD_CLOEXEC);
  if (copy < 0) return error_set(WEIR_UNAVAILABLE, "memfd_create: %s", strerror(errno));
  name_copy(copy, path, name);
  weir_status status = copy_to_memory(path, copy);
  if (status == WEIR_OK) status = library_open(name, out_library);
  close(copy);
  /* Debuggers, and a plugin that looks for files beside itself with dladdr, need the real path. */
  struct link_map *loaded = NULL;
  if (status == WEIR_OK && dlinfo(*out_library, RTLD_DI_LINKMAP, &loaded) == 0)
    (void)snprintf(loaded->l_name, strlen(loaded->l_name) + 1, "%s", path);
  return status;
}

void library_close(void *library) {
  KEEP_CALLER_STATE();
  enter();
  dlclose(library);
  leave();
}

/* The newest fork handler runs first, and this one must run before a driver's takes a lock that a loader needs. */
void libraries_guard_forks_again(void) { pthread_atfork(libraries_before_fork, libraries_after_fork_in_parent, NULL); }

void libraries_before_fork(void) {
  if (fork_handlers++) return;
  for (int none = 0; !depth && !atomic_compare_exchange_strong(&loaders, &none, FORKING); none = 0) park_for(NAP);
}

void libraries_after_fork_in_parent(void) {
  if (!--fork_handlers && !depth) atomic_store(&loaders, 0);
}

void libraries_after_fork(void) {
  fork_handlers = 0;
  atomic_store(&loaders, depth > 0);
}
