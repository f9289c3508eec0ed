/* Looks for a kernel image in a plugin's folder of kernels, and then among Weir's own. */
#include "shipped_kernels.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <weir/backend.h>

#include "cli.h"

typedef struct search {
  const char *backend;
  char plugin[PATH_MAX];
} search;

static void note_plugin(const char *name, const char *path, void *arg) {
  search *self = arg;
  if (!self->plugin[0] && !strcmp(name, self->backend)) (void)snprintf(self->plugin, sizeof self->plugin, "%s", path);
}

static const char *beside(const char *file, const char *folder, const char *name, const char *format) {
  static char path[2 * PATH_MAX];
  const char *slash = strrchr(file, '/');
  (void)snprintf(path, sizeof path, "%.*skernels/%s%s%s.%s", slash ? (int)(slash + 1 - file) : 0, file, folder,
                 *folder ? "/" : "", name, format);
  return access(path, R_OK) == 0 ? path : NULL;
}

static const char *of_plugin(const char *name, const weir_device_info *info, const char *plugin) {
  search searched = {.backend = info->backend};
  char real[PATH_MAX];
  if (!plugin && (weir_backend_scan(note_plugin, &searched) != WEIR_OK || !searched.plugin[0])) return NULL;
  if (!plugin) plugin = searched.plugin;
  const char *found = beside(plugin, info->backend, name, info->module_format);
  return found || !realpath(plugin, real) ? found : beside(real, info->backend, name, info->module_format);
}

const char *shipped_kernels(const char *name, const weir_device_info *info, const char *plugin) {
  if (!info->module_format[0]) return NULL;
  const char *found = of_plugin(name, info, plugin);
  return found ? found : beside(cli_installed_path("lib/weir/"), "", name, info->module_format);
}
