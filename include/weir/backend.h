/* Backends: the plugins that Weir can find, and why one does not work. */
#ifndef WEIR_BACKEND_H
#define WEIR_BACKEND_H

#include <weir/device.h>
#include <weir/status.h>

WEIR_BEGIN_DECLS

/* Loads the plugin file at `path` under the name that it declares, ahead of any in the search path (B3). Loading a
 * file again is OK. It stays loaded for the life of the process, and its driver is not opened yet.
 * Fails with NOT_FOUND (no such file), ABI_MISMATCH (broken, foreign, incomplete or too new), UNAVAILABLE (it cannot
 * be read, or a library that it links is missing) or INVALID_ARGUMENT (another file has its name). */
WEIR_API weir_status weir_plugin_load(const char *path);

/* Adds a folder to the search path for the life of the process, after the library's own and before the system's (B3).
 * It loads nothing, and adding a folder again is OK. Fails with NOT_FOUND if there is no such folder. */
WEIR_API weir_status weir_plugin_add_folder(const char *folder);

/* How many devices the backend `name` has. Loads that plugin and its driver, and no other (B4).
 * Fails with NOT_FOUND, or the status of the backend (B2). */
WEIR_API weir_status weir_backend_count_devices(const char *name, uint32_t *out_count);

/* Filled by the library. The strings are never NULL, and are valid during the visit only. */
typedef struct weir_backend_info {
  size_t size;
  const char *name;
  const char *path;
  const char *reason;            /* why it is unusable, or "" */
  uint32_t abi_major, abi_minor; /* of the plugin ABI that it was built for; zero if unknown */
  weir_status status;            /* OK if it has a device */
  uint32_t device_count;
} weir_backend_info;

/* Visits every plugin file in the search path or given to weir_plugin_load, usable or not, in order of name.
 * Loads each one and its driver, which can take seconds. `visit` may call Weir. */
WEIR_API weir_status weir_backend_list(void (*visit)(const weir_backend_info *info, void *arg), void *arg);

/* Visits the same files, but loads nothing. With weir_backend_probe, a program can then try each in a process of its
 * own, where a driver that crashes, hangs or clashes with another harms no other. */
WEIR_API weir_status weir_backend_scan(void (*visit)(const char *name, const char *path, void *arg), void *arg);

/* Loads the file that weir_backend_scan gave as `path`, and its driver, and no other. Visits each device, which is
 * not opened, and then the backend, usable or not. If a device cannot be described, the backend's `reason` says why.
 * `visit_device` may be NULL. Fails with NOT_FOUND for any other path. */
WEIR_API weir_status weir_backend_probe(const char *path, void (*visit)(const weir_backend_info *info, void *arg),
                                        void (*visit_device)(const weir_device_info *info, void *arg), void *arg);

WEIR_END_DECLS

#endif
