/* Loads a plugin file into the list of backends, and asks it about its devices. */
#include "loader/backend.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/caller.h"
#include "base/cancel.h"
#include "base/error.h"
#include "base/life.h"
#include "loader/backend_watch.h"
#include "loader/copies.h"
#include "loader/library.h"
#include "loader/properties.h"

static const weir_host *host_services;
static _Atomic(backend *) newest;
static pthread_mutex_t adding = PTHREAD_MUTEX_INITIALIZER;

void backends_init(const weir_host *host) { host_services = host; }

backend *backend_first(void) { return load_acquire(&newest); }

backend *backend_named(const char *name) {
  backend *each = backend_first();
  while (each && strcmp(each->name, name) != 0) each = each->next;
  return each;
}

static backend *backend_of_library(const void *library) {
  backend *each = backend_first();
  while (each && each->library != library) each = each->next;
  return each;
}

static weir_status check_declared_name(const char *declared, const char *wanted) {
  if (!wanted || !strcmp(declared, wanted)) return WEIR_OK;
  return error_set(WEIR_ABI_MISMATCH,
                   "it is a duplicate or misnamed: it declares the name %s, so it must be weir-%s.so", declared,
                   declared);
}

typedef const weir_plugin *(*entry_function)(const weir_host *host);

static entry_function entry_of(void *library) {
  entry_function entry = NULL;
  *(void **)&entry = dlsym(library, "weir_plugin_entry");
  return entry;
}

static weir_status add(const char *path, const char *name, plugin_share share, entry_function entry,
                       weir_plugin *table) {
  TRY(abi_read_table(entry(host_services), table));
  TRY(check_declared_name(table->name, name));
  if (!share.is_first && (table->flags & WEIR_PLUGIN_ONE_THREAD))
    return error_set(WEIR_UNAVAILABLE, "its driver is tied to one thread, and another copy of Weir has it");
  const backend *twin = backend_named(table->name);
  if (twin) {
    return error_set(WEIR_INVALID_ARGUMENT, "it is a duplicate: the plugin %s is already loaded from %s", twin->name,
                     twin->path);
  }
  size_t path_size = strlen(path) + 1;
  backend *made = calloc(1, sizeof *made + path_size);
  if (!made) return error_no_memory("a backend");
  if (conform_watch_backend) conform_watch_backend(table);
  serialiser_init(&made->serialiser, table, share.turn);
  (void)snprintf(made->name, sizeof made->name, "%s", table->name);
  memcpy(made->path, path, path_size);
  made->library = share.library;
  pthread_mutex_init(&made->devices_mutex, NULL);
  made->next = backend_first();
  store_release(&newest, made);
  return WEIR_OK;
}

/* $ORIGIN is the folder of the name that dlopen is given. The libraries of a plugin that is reached through a symbolic
 * link may lie beside the link, or only beside the file. */
static weir_status open_plugin(const char *path, void **out_library) {
  char real[PATH_MAX];
  thread_error before = *error_of_thread();
  weir_status status = library_open(path, out_library);
  if (status != WEIR_UNAVAILABLE || !realpath(path, real) || !strcmp(real, path)) return status;
  error_restore(&before);
  return library_open(real, out_library);
}

static weir_status load(const char *path, const char *name, weir_plugin *table, backend **out_backend) {
  KEEP_CALLER_STATE();
  void *library = NULL;
  TRY(life_check());
  TRY(open_plugin(path, &library));
  if (!entry_of(library)) {
    library_close(library);
    return error_set(WEIR_ABI_MISMATCH, "not a Weir plugin: it does not export weir_plugin_entry");
  }
  /* From here on the file stays mapped even if it is refused, since its code has run. */
  plugin_share share;
  TRY(copies_share_plugin(path, library, &share));
  entry_function entry = entry_of(share.library);
  if (!entry) return error_set(WEIR_ABI_MISMATCH, "the file has changed since another copy of Weir loaded it");
  pthread_mutex_lock(&adding);
  weir_status status = backend_of_library(share.library) ? WEIR_OK : add(path, name, share, entry, table);
  pthread_mutex_unlock(&adding);
  TRY(status);
  backend *found = backend_of_library(share.library);
  *table = found->serialiser.plugin;
  TRY(check_declared_name(found->name, name));
  *out_backend = found;
  return WEIR_OK;
}

weir_status backend_load(const char *path, const char *name, abi_version *out_version, backend **out_backend) {
  weir_plugin table = {0};
  *out_backend = NULL;
  weir_status status = load(path, name, &table, out_backend);
  if (out_version) *out_version = (abi_version){table.abi_major, table.abi_minor};
  return status == WEIR_OK ? WEIR_OK : error_prefix(status, "%s", path);
}

weir_status backend_entry_failed(const char *entry, weir_status status) {
  return error_prefix(error_adopt_from_plugin(status), "the plugin's %s failed", entry);
}

weir_status backend_count_devices(backend *self, uint32_t *out_count) {
  KEEP_CALLER_STATE();
  *out_count = 0;
  TRY(life_check());
  if (self->lost_to_fork) {
    return error_set(WEIR_FORKED, "the parent process started this driver, which cannot survive a fork");
  }
  uint32_t count = 0;
  bool is_first = !atomic_fetch_add(&self->driver_starts, 1);
  error_forget(error_of_thread());
  weir_status status = serialiser_device_count(&self->serialiser, &count);
  if (status == WEIR_OK && count == 0) status = error_set(WEIR_UNAVAILABLE, "the driver found no device");
  if (status != WEIR_OK) {
    atomic_fetch_sub(&self->driver_starts, 1);
    return error_adopt(status);
  }
  if (is_first) libraries_guard_forks_again();
  if (count > WEIR_MAX_DEVICES) {
    return error_set(WEIR_LIMIT_EXCEEDED, "it reports %" PRIu32 " devices; the limit is %d", count, WEIR_MAX_DEVICES);
  }
  store_relaxed(&self->device_count, count);
  *out_count = count;
  return WEIR_OK;
}

static void set_capability(weir_device_info *info, uint64_t capability, bool present) {
  info->capabilities = present ? info->capabilities | capability : info->capabilities & ~capability;
}

weir_status backend_describe(backend *self, serialised_device *device, weir_device_info *out_info) {
  const weir_plugin *plugin = &self->serialiser.entries;
  *out_info = (weir_device_info){.size = sizeof *out_info, .numa_node = -1};
  TRY(life_check());
  weir_status status = UNCANCELLED(plugin->device_describe(&device->plugin, out_info));
  if (status != WEIR_OK) return backend_entry_failed("device_describe", status);

  out_info->size = sizeof *out_info;
  out_info->index = device->plugin.index;
  memcpy(out_info->backend, self->name, sizeof out_info->backend);
  out_info->name[sizeof out_info->name - 1] = '\0';
  out_info->driver_version[sizeof out_info->driver_version - 1] = '\0';
  out_info->module_format[plugin->launch ? sizeof out_info->module_format - 1 : 0] = '\0';
  if (out_info->kind > WEIR_DEVICE_ACCELERATOR) out_info->kind = WEIR_DEVICE_OTHER;
  if (out_info->capabilities & WEIR_CAP_HOST_ACCESS) out_info->capabilities |= WEIR_CAP_ADDRESSES;
  set_capability(out_info, WEIR_CAP_KERNELS, out_info->module_format[0] != '\0');
  set_capability(out_info, WEIR_CAP_NATIVE_QUEUES, plugin->queue_create != NULL);
  set_capability(out_info, WEIR_CAP_WRAP_MEMORY, plugin->wrap && (out_info->capabilities & WEIR_CAP_ADDRESSES));
  set_capability(out_info, WEIR_CAP_FORK, plugin->flags & WEIR_PLUGIN_FORK_SAFE);
  properties_normalise(out_info, load_relaxed(&self->device_count), PCI_DEVICES_FOLDER);
  atomic_fetch_or(&self->kinds_seen, 1U << out_info->kind);
  return WEIR_OK;
}

void backends_after_fork(void) {
  pthread_mutex_init(&adding, NULL);
  for (backend *each = backend_first(); each; each = each->next) {
    each->lost_to_fork = load_relaxed(&each->driver_starts) && !(each->serialiser.plugin.flags & WEIR_PLUGIN_FORK_SAFE);
    serialiser_after_fork(&each->serialiser);
    pthread_mutex_init(&each->devices_mutex, NULL);
    each->devices = (list){0};
  }
}
