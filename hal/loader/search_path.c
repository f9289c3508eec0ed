/* Finds the plugin folders beside the library or program, and walks the whole search path. */
#include "loader/search_path.h"

#include <ctype.h>
#include <dlfcn.h>
#include <errno.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>
#include <weir/backend.h>

#include "base/error.h"

/* The same for every copy of Weir, whatever its prefix. tools/package and the scaffold's Makefile name the first. */
#define SYSTEM_FOLDERS "/usr/local/lib/weir:/usr/lib/weir"

/* The plugin folders beside the library. Each ends in a NUL, and an empty one follows the last. */
static char own_folders[4 * PATH_MAX];

static void add_own(const char *parent, const char *relative) {
  char folder[PATH_MAX + 16];
  size_t size = (size_t)snprintf(folder, sizeof folder, "%s/%s", parent, relative) + 1;
  char *at = own_folders;
  while (*at && strcmp(at, folder) != 0) at += strlen(at) + 1;
  if (size < (size_t)(own_folders + sizeof own_folders - at)) memcpy(at, folder, size);
}

static void add_beside_library(const char *folder) { add_own(folder, "weir"); }

static void add_for_installed_program(const char *folder) { add_own(folder, "../lib/weir"); }

static void add_for_static_program(const char *folder) {
  add_beside_library(folder);
  add_for_installed_program(folder);
}

/* The folder that holds the name `file`, which may be that of a link. */
static bool folder_of(const char *file, char out_folder[PATH_MAX]) {
  char name[PATH_MAX];
  return (size_t)snprintf(name, sizeof name, "%s", file) < sizeof name && realpath(dirname(name), out_folder);
}

/* Stow, Spack and Nix join packages in a tree of symbolic links, and only that tree has every package's plugins. */
static void for_each_link(const char *file, void (*add)(const char *folder)) {
  enum { MOST_LINKS = 40 };
  char link[2 * PATH_MAX];
  char folder[PATH_MAX];
  char target[PATH_MAX];
  (void)snprintf(link, sizeof link, "%s", file);
  for (int followed = 0; followed < MOST_LINKS; followed++) {
    ssize_t length = readlink(link, target, sizeof target - 1);
    if (length <= 0 || !folder_of(link, folder)) return;
    target[length] = '\0';
    add(folder);
    (void)snprintf(link, sizeof link, "%s/%s", *target == '/' ? "" : folder, target);
  }
}

/* The name by which `program` was started, or "". A set-uid program gets "", since its invoker chooses that name. */
static const char *started_as(const char *program) {
  char real[PATH_MAX];
  /* NOLINTNEXTLINE(performance-no-int-to-ptr): getauxval returns an address as a number. */
  const char *name = getauxval(AT_SECURE) ? NULL : (const char *)getauxval(AT_EXECFN);
  return name && realpath(name, real) && !strcmp(real, program) ? name : "";
}

static bool is_installed_with(const char *program, const char *library_folder) {
  char folder[PATH_MAX];
  char beside[PATH_MAX + 16];
  if (!folder_of(program, folder)) return false;
  (void)snprintf(beside, sizeof beside, "%s/../lib", folder);
  return realpath(beside, folder) && !strcmp(folder, library_folder);
}

void search_path_init(void) {
  Dl_info own = {0};
  Dl_info first = {0};
  char program[PATH_MAX];
  char library[PATH_MAX];
  char folder[PATH_MAX];
  bool knows_program = realpath("/proc/self/exe", program);
  /* NOLINTNEXTLINE(performance-no-int-to-ptr): getauxval returns an address as a number. */
  bool known = dladdr(own_folders, &own) && dladdr((void *)getauxval(AT_PHDR), &first);
  if (!known || own.dli_fbase == first.dli_fbase) {
    if (!knows_program || !folder_of(program, folder)) return;
    add_for_static_program(folder);
    for_each_link(started_as(program), add_for_static_program);
  } else if (realpath(own.dli_fname, library) && folder_of(library, folder)) {
    add_beside_library(folder);
    for_each_link(own.dli_fname, add_beside_library);
    /* A program such as `weir` loads the library by its real path, so the program's own links are followed too. */
    if (knows_program && is_installed_with(program, folder))
      for_each_link(started_as(program), add_for_installed_program);
  }
}

typedef struct added_folder {
  _Atomic(struct added_folder *) next;
  char path[];
} added_folder;

/* In the order of the calls. It only grows, so it is read without a lock. */
static _Atomic(added_folder *) added_folders;

static weir_status add_folder(const char *folder) {
  char real[PATH_MAX];
  struct stat facts;
  if (!folder) return error_null("folder");
  if (!realpath(folder, real) || stat(real, &facts) != 0)
    return error_set(WEIR_NOT_FOUND, "%s: %s", quoted(folder, 512).data, strerror(errno));
  if (!S_ISDIR(facts.st_mode)) return error_set(WEIR_NOT_FOUND, "%s is not a folder", quoted(folder, 512).data);
  added_folder *made = calloc(1, sizeof *made + strlen(real) + 1);
  if (!made) return error_no_memory("the name of the folder");
  memcpy(made->path, real, strlen(real) + 1);
  _Atomic(added_folder *) *link = &added_folders;
  for (added_folder *taken = NULL; !atomic_compare_exchange_strong(link, &taken, made); taken = NULL) {
    if (!strcmp(taken->path, real)) return free(made), WEIR_OK;
    link = &taken->next;
  }
  return WEIR_OK;
}

weir_status weir_plugin_add_folder(const char *folder) { return API(add_folder(folder)); }

void search_path_begin(search_path *path) {
  path->rest = secure_getenv("WEIR_PLUGIN_PATH");
  path->own = own_folders;
  path->added = &added_folders;
  path->system = secure_getenv("WEIR_SYSTEM_PLUGIN_PATH");
  if (!path->system) path->system = SYSTEM_FOLDERS;
  path->in_system = false;
}

static bool is_current_directory(const char *folder) {
  char current[PATH_MAX];
  return realpath(".", current) && !strcmp(current, folder);
}

static bool resolve(const char *entry, size_t length, char *out_folder) {
  char name[PATH_MAX];
  if (length == 0 || length >= sizeof name) return false;
  memcpy(name, entry, length);
  name[length] = '\0';
  return realpath(name, out_folder) && (name[0] == '/' || !is_current_directory(out_folder));
}

/* Spaces around an entry are dropped, unless a folder really has them in its name. */
static bool resolve_as_typed(const char *entry, size_t length, char *out_folder) {
  if (resolve(entry, length, out_folder)) return true;
  for (; length && isspace((unsigned char)entry[0]); length--) entry++;
  while (length && isspace((unsigned char)entry[length - 1])) length--;
  return resolve(entry, length, out_folder);
}

static bool next_in_list(const char **rest, char *out_folder) {
  while (*rest) {
    const char *entry = *rest;
    size_t length = strcspn(entry, ":");
    *rest = entry[length] ? entry + length + 1 : NULL;
    if (resolve_as_typed(entry, length, out_folder)) return true;
  }
  return false;
}

static bool next_own(const char **rest, char *out_folder) {
  while (**rest) {
    const char *folder = *rest;
    *rest += strlen(folder) + 1;
    if (resolve(folder, strlen(folder), out_folder)) return true;
  }
  return false;
}

static bool is_own(const char *folder) {
  char own[PATH_MAX];
  for (const char *rest = own_folders; next_own(&rest, own);) {
    if (!strcmp(own, folder)) return true;
  }
  return false;
}

/* Some systems let a group write in /usr/local, and that must not give it a set-uid program's rights. */
static bool only_root_can_change(const char *folder) {
  char name[PATH_MAX];
  (void)snprintf(name, sizeof name, "%s", folder);
  for (char *end = name + strlen(name); end && end > name; end = strrchr(name, '/')) {
    struct stat facts;
    *end = '\0';
    if (stat(name, &facts) != 0 || facts.st_uid != 0 || (facts.st_mode & (S_IWGRP | S_IWOTH))) return false;
  }
  return true;
}

bool search_path_next(search_path *path) {
  if (next_in_list(&path->rest, path->folder) || next_own(&path->own, path->folder)) return true;
  for (added_folder *each = NULL; !path->in_system && (each = atomic_load(path->added));) {
    path->added = &each->next;
    if (resolve(each->path, strlen(each->path), path->folder)) return true;
  }
  path->in_system = true;
  while (next_in_list(&path->system, path->folder)) {
    if (!is_own(path->folder) && (!getauxval(AT_SECURE) || only_root_can_change(path->folder))) return true;
  }
  return false;
}
