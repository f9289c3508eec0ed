/* Places fixture plugins on the search path, hides the real ones, and reads the listing. */
#include "plugins.h"

#include <dlfcn.h>
#include <glob.h>

#include "files.h"
#include "test.h"

const char *plugin_folder(void) { return in_scratch("plugins"); }

const char *plugin_path(const char *name) { return text("%s/weir-%s.so", plugin_folder(), name); }

const char *fixture_file(void) { return in_build("tests/plugins/weir-opaque.so"); }

fixture *fixture_at(const char *path) {
  copy_file(path, fixture_file());
  void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  EXPECT(library, "%s", dlerror());
  fixture *(*controls)(void) = (fixture * (*)(void)) dlsym(library, "fixture_controls");
  EXPECT(controls, "%s", dlerror());
  return controls();
}

fixture *minimal_fixture(const char *name) { return fixture_at(plugin_path(name)); }

fixture *complete_fixture(const char *name) {
  fixture *plugin = minimal_fixture(name);
  plugin->table = plugin->complete;
  return plugin;
}

void hide_real_backends(void) {
  glob_t found;
  EXPECT_EQUAL(0, glob(in_build("lib/weir/weir-*.so"), 0, NULL, &found));
  for (size_t i = 0; i < found.gl_pathc; i++) {
    const char *file = strrchr(found.gl_pathv[i], '/');
    if (strcmp(file, "/weir-cpu.so") != 0) write_file(text("%s%s", plugin_folder(), file), "", 0);
  }
  globfree(&found);
}

typedef struct search {
  const char *path;
  int visits;
  weir_backend_info info;
} search;

static void keep_if_wanted(const weir_backend_info *info, void *arg) {
  search *wanted = arg;
  EXPECT(info->name && info->path && info->reason, "a listed backend has a NULL string");
  if (strcmp(info->path, wanted->path) != 0) return;
  wanted->visits++;
  wanted->info = *info;
  wanted->info.path = wanted->path;
  wanted->info.name = text("%s", info->name);
  wanted->info.reason = text("%s", info->reason);
}

weir_backend_info listing_of(const char *path) {
  search wanted = {.path = path};
  OK(weir_backend_list(keep_if_wanted, &wanted));
  EXPECT(wanted.visits == 1, "expected the listing to have %s once, saw it %d times", path, wanted.visits);
  return wanted.info;
}

bool is_mapped(const char *path) {
  contents maps = read_file("/proc/self/maps");
  bool mapped = strstr(maps.bytes, path) != NULL;
  free(maps.bytes);
  return mapped;
}

void expect_all_returned(fixture *plugin) {
  for (int device = 0; device < FIXTURE_DEVICES; device++) {
    EXPECT_EQUAL(0, plugin->open[device]);
    EXPECT_EQUAL(0, plugin->blocks[device]);
    EXPECT_EQUAL(0, plugin->modules[device]);
  }
}
