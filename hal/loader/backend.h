/* A loaded plugin. Backends are only ever added, so a pointer to one is good for the life of the process (B5). */
#ifndef LOADER_BACKEND_H
#define LOADER_BACKEND_H

#include "base/list.h"
#include "loader/abi.h"
#include "loader/serialiser.h"

typedef struct backend {
  serialiser serialiser;
  char name[BACKEND_NAME_SIZE];
  void *library;
  struct backend *next;

  _Atomic uint64_t driver_starts; /* calls of device_count that have not failed */
  _Atomic uint32_t kinds_seen;    /* a bit for each kind of device, for ranking it in a forked child */
  _Atomic uint32_t device_count;  /* as last counted */
  bool lost_to_fork;

  /* Used only by hal/device. */
  pthread_mutex_t devices_mutex;
  list devices;
  bool guards_exit;

  char path[];
} backend;

typedef struct abi_version {
  uint32_t major, minor;
} abi_version;

/* `host` is what every plugin is given. */
void backends_init(const weir_host *host);

backend *backend_first(void);
backend *backend_named(const char *name);

/* Loads the file, or finds it loaded. With `name`, the plugin must declare that name. `out_version` may be NULL. */
weir_status backend_load(const char *path, const char *name, abi_version *out_version, backend **out_backend);

/* Starts the driver. No device at all is UNAVAILABLE. */
weir_status backend_count_devices(backend *self, uint32_t *out_count);

weir_status backend_describe(backend *self, serialised_device *device, weir_device_info *out_info);

/* Gives the failure of a plugin's entry a message that names it. */
weir_status backend_entry_failed(const char *entry, weir_status status);

void backends_after_fork(void);

#endif
