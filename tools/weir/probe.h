/* Loading a backend in a process of its own, since its driver may crash, hang, or keep another from loading. */
#ifndef PROBE_H
#define PROBE_H

#include <stdbool.h>
#include <weir/backend.h>

typedef struct probed_backend {
  weir_backend_info info;
  bool broke_down; /* its process did not come to an answer */
  size_t device_count;
  weir_device_info devices[WEIR_MAX_DEVICES];
  char reason[4096];
} probed_backend;

/* For a file that weir_backend_scan gave. The result lasts until the next call. This process must have one thread. */
const probed_backend *probe_backend(const char *name, const char *path, double timeout_seconds);

#endif
