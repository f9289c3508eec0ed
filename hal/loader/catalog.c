/* Scans the search path for plugin files, loads them by name or path, and remembers those refused. */
#include "loader/catalog.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <weir/backend.h>

#include "base/cancel.h"
#include "base/error.h"
#include "loader/search_path.h"

#define PREFIX "weir-"
#define SUFFIX ".so"

/* A file that weir_plugin_load refused, kept so that a listing can say why (B4). */
typedef struct refused_file {
  struct refused_file *next;
  char path[];
} refused_file;

static _Atomic(refused_file *) refused_files;

static void remember_refusal(const char *path) {
  for (refused_file *each = load_acquire(&refused_files); each; each = each->next) {
    if (!strcmp(each->path, path)) return;
  }
  size_t size = strlen(path) + 1;
  refused_file *made = malloc(sizeof *made + size);
  if (!made) return;
  memcpy(made->path, path, size);
  made->next = load_relaxed(&refused_files);
  while (!atomic_compare_exchange_weak(&refused_files, &made->next, made)) {
  }
}

/* Finds NAME in a path that ends in weir-NAME.so. For any other file it gives the whole file name, and false. */
static bool name_in(const char *path, const char **out_name, size_t *out_length) {
  const char *slash = strrchr(path, '/');
  const char *file = slash ? slash + 1 : path;
  size_t length = strlen(file);
  size_t affixes = strlen(PREFIX SUFFIX);
  bool fits =
      length > affixes && !strncmp(file, PREFIX, strlen(PREFIX)) && !strcmp(file + length - strlen(SUFFIX), SUFFIX);
  *out_name = fits ? file + strlen(PREFIX) : file;
  *out_length = fits ? length - affixes : length;
  return fits;
}

static weir_status add(catalog *all, const char *name, size_t name_length, const char *path, bool given) {
  catalog_entry *entries = realloc(all->entries, (all->count + 1) * sizeof *entries);
  if (!entries) return error_no_memory("the list of plugins");
  all->entries = entries;
  catalog_entry *entry = &all->entries[all->count];
  *entry =
      (catalog_entry){.name = strndup(name, name_length), .path = strdup(path), .given = given, .order = all->count};
  all->count++;
  return entry->name && entry->path ? WEIR_OK : error_no_memory("the list of plugins");
}

static bool has_name(const catalog *all, const char *name, size_t length) {
  for (size_t i = 0; i < all->count; i++) {
    if (strlen(all->entries[i].name) == length && !strncmp(all->entries[i].name, name, length)) return true;
  }
  return false;
}

/* A system folder may hold another Weir's own plugins. That they are hidden is no fault, so they are not listed. */
static weir_status add_folder(catalog *all, const char *folder, bool is_system) {
  PUT_OFF_CANCELLATION();
  DIR *listing = opendir(folder);
  if (!listing) return WEIR_OK;
  weir_status status = WEIR_OK;
  for (const struct dirent *file = NULL; status == WEIR_OK && (file = readdir(listing));) {
    char path[PATH_MAX + NAME_MAX + 2];
    const char *name = NULL;
    size_t length = 0;
    (void)snprintf(path, sizeof path, "%s/%s", folder, file->d_name);
    if (name_in(path, &name, &length) && !(is_system && has_name(all, name, length)))
      status = add(all, name, length, path, false);
  }
  closedir(listing);
  return status;
}

static int compare_entries(const void *a, const void *b) {
  const catalog_entry *left = a;
  const catalog_entry *right = b;
  int by_name = strcmp(left->name, right->name);
  return by_name ? by_name : (left->order > right->order) - (left->order < right->order);
}

static bool same_file(const char *a, const char *b) {
  struct stat left;
  struct stat right;
  if (!strcmp(a, b)) return true;
  return stat(a, &left) == 0 && stat(b, &right) == 0 && left.st_dev == right.st_dev && left.st_ino == right.st_ino;
}

/* One file may have been reached in several ways, and is listed once. */
static void merge_repeats(catalog *all) {
  size_t kept = 0;
  size_t first_of_name = 0;
  for (size_t i = 0; i < all->count; i++) {
    catalog_entry entry = all->entries[i];
    if (kept && strcmp(all->entries[first_of_name].name, entry.name) != 0) first_of_name = kept;
    bool repeated = false;
    for (size_t j = first_of_name; j < kept && !repeated; j++) repeated = same_file(all->entries[j].path, entry.path);
    if (repeated) {
      free(entry.name);
      free(entry.path);
      continue;
    }
    if (first_of_name < kept && !entry.given) entry.hidden_by = all->entries[first_of_name].path;
    all->entries[kept++] = entry;
  }
  all->count = kept;
}

weir_status catalog_scan(catalog *out_catalog) {
  *out_catalog = (catalog){0};
  for (backend *each = backend_first(); each; each = each->next) {
    TRY(add(out_catalog, each->name, strlen(each->name), each->path, false));
  }
  search_path path;
  for (search_path_begin(&path); search_path_next(&path);) TRY(add_folder(out_catalog, path.folder, path.in_system));
  for (refused_file *each = load_acquire(&refused_files); each; each = each->next) {
    const char *name = NULL;
    size_t length = 0;
    name_in(each->path, &name, &length);
    TRY(add(out_catalog, name, length, each->path, true));
  }
  if (out_catalog->count) qsort(out_catalog->entries, out_catalog->count, sizeof(catalog_entry), compare_entries);
  merge_repeats(out_catalog);
  return WEIR_OK;
}

void catalog_free(catalog *all) {
  for (size_t i = 0; i < all->count; i++) {
    free(all->entries[i].name);
    free(all->entries[i].path);
  }
  free(all->entries);
}

weir_status catalog_load(const catalog_entry *entry, abi_version *out_version, backend **out_backend) {
  *out_backend = NULL;
  if (entry->hidden_by) {
    return error_set(WEIR_INVALID_ARGUMENT, "%s: it is a duplicate, hidden by %s, which comes first", entry->path,
                     entry->hidden_by);
  }
  backend *loaded = entry->given ? NULL : backend_named(entry->name);
  if (!loaded) return backend_load(entry->path, entry->given ? NULL : entry->name, out_version, out_backend);
  if (out_version)
    *out_version = (abi_version){loaded->serialiser.plugin.abi_major, loaded->serialiser.plugin.abi_minor};
  *out_backend = loaded;
  return WEIR_OK;
}

weir_status catalog_find(const char *name, backend **out_backend) {
  if ((*out_backend = backend_named(name))) return WEIR_OK;
  search_path folders;
  for (search_path_begin(&folders); search_path_next(&folders);) {
    char path[PATH_MAX + NAME_MAX + 2];
    struct stat facts;
    (void)snprintf(path, sizeof path, "%s/" PREFIX "%s" SUFFIX, folders.folder, name);
    if (lstat(path, &facts) == 0) return backend_load(path, name, NULL, out_backend);
  }
  for (refused_file *each = load_acquire(&refused_files); each; each = each->next) {
    const char *its_name = NULL;
    size_t length = 0;
    if (name_in(each->path, &its_name, &length) && length == strlen(name) && !strncmp(its_name, name, length)) {
      return backend_load(each->path, name, NULL, out_backend);
    }
  }
  return error_set(WEIR_NOT_FOUND, "there is no plugin " PREFIX "%s" SUFFIX, name);
}

void catalog_describe(text *out) {
  catalog all;
  const char *separator = "the backends are ";
  if (catalog_scan(&all) == WEIR_OK) {
    for (size_t i = 0; i < all.count; i++) {
      if (i && !strcmp(all.entries[i].name, all.entries[i - 1].name)) continue;
      text_add(out, "%s", separator);
      text_add_line(out, all.entries[i].name);
      separator = ", ";
    }
    if (!all.count) text_add(out, "there is no backend at all");
  }
  catalog_free(&all);

  search_path path;
  separator = "";
  text_add(out, " (searched: ");
  for (search_path_begin(&path); search_path_next(&path); separator = ", ") {
    text_add(out, "%s", separator);
    text_add_line(out, path.folder);
  }
  text_add(out, "%s; WEIR_PLUGIN_PATH adds folders other than \".\")", *separator ? "" : "nothing");
}

static weir_status plugin_load(const char *path) {
  if (!path) return error_null("path");
  if (!*path) return error_set(WEIR_INVALID_ARGUMENT, "path is empty");
  /* The path is made absolute, so that dlopen does not search and a change of directory does not matter. */
  char current[PATH_MAX];
  char absolute[2 * PATH_MAX];
  if (strnlen(path, PATH_MAX) == PATH_MAX)
    return error_set(WEIR_LIMIT_EXCEEDED, "the path is longer than %d bytes", PATH_MAX - 1);
  if (*path != '/' && !realpath(".", current))
    return error_set(WEIR_NOT_FOUND, "%s: there is no current directory", path);
  (void)snprintf(absolute, sizeof absolute, "%s%s%s", *path == '/' ? "" : current, *path == '/' ? "" : "/", path);
  backend *loaded = NULL;
  weir_status status = backend_load(absolute, NULL, NULL, &loaded);
  if (status != WEIR_OK && status != WEIR_NOT_FOUND) remember_refusal(absolute);
  return status;
}

weir_status weir_plugin_load(const char *path) { return API(plugin_load(path)); }
