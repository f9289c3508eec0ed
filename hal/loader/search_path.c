#include "loader/search_path.h"

#include <ctype.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>

static char own_folder[PATH_MAX];
static bool linked_statically;

void search_path_init(void) {
  Dl_info own = {0};
  Dl_info program = {0};
  /* NOLINTNEXTLINE(performance-no-int-to-ptr): getauxval returns an address as a number. */
  bool known = dladdr(own_folder, &own) && dladdr((void *)getauxval(AT_PHDR), &program);
  linked_statically = !known || own.dli_fbase == program.dli_fbase;
  char *slash =
      realpath(linked_statically ? "/proc/self/exe" : own.dli_fname, own_folder) ? strrchr(own_folder, '/') : NULL;
  *(slash ? slash + 1 : own_folder) = '\0';
}

void search_path_begin(search_path *path) {
  path->rest = secure_getenv("WEIR_PLUGIN_PATH");
  path->own_folders_seen = 0;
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

bool search_path_next(search_path *path) {
  while (path->rest) {
    const char *entry = path->rest;
    size_t length = strcspn(entry, ":");
    path->rest = entry[length] ? entry + length + 1 : NULL;
    if (resolve_as_typed(entry, length, path->folder)) return true;
  }
  static const char *const beside[] = {"weir", "../lib/weir"};
  while (own_folder[0] && path->own_folders_seen < (linked_statically ? 2 : 1)) {
    char name[PATH_MAX + 16];
    int length = snprintf(name, sizeof name, "%s%s", own_folder, beside[path->own_folders_seen++]);
    if (resolve(name, (size_t)length, path->folder)) return true;
  }
  return false;
}
