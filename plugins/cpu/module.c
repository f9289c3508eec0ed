/* A module is a shared object. dlopen needs a path, so the image goes into a file in memory. */
#include <dlfcn.h>
#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <weir/cpu_kernel.h>

#include "cpu.h"

typedef struct cpu_module {
  void *library;
  int file; /* stays open, so that debuggers and profilers can read the symbols */
} cpu_module;

enum { PATH_SIZE = 256 };

/* dlopen answers a path that it has seen with the library that it had then, if that could not be unloaded, and file
 * numbers come back. So each load spells its path differently: a serial number, in bits that are "/" or "./". */
static void unique_path(int file, char out_path[PATH_SIZE]) {
  static _Atomic uint64_t loads;
  char process[32] = ""; /* a debugger would take "self" for its own process */
  ssize_t named = readlink("/proc/self", process, sizeof process - 1);
  int length = snprintf(out_path, PATH_SIZE, "/proc/%s/fd/", named > 0 ? process : "self");
  for (uint64_t serial = atomic_fetch_add(&loads, 1); serial; serial >>= 1) {
    if (serial & 1) out_path[length++] = '.';
    out_path[length++] = '/';
  }
  (void)snprintf(out_path + length, PATH_SIZE - (size_t)length, "%d", file);
}

static weir_status open_image(cpu_module *self, const char *image, size_t size) {
  self->file = memfd_create("weir-module", MFD_CLOEXEC);
  if (self->file < 0) return host->fail(errno == ENOMEM ? WEIR_OUT_OF_MEMORY : WEIR_LIMIT_EXCEEDED, "memfd_create: %m");
  for (size_t done = 0; done < size;) {
    ssize_t written = write(self->file, image + done, size - done);
    if (written < 0 && errno != EINTR) return host->fail(WEIR_OUT_OF_MEMORY, "cannot write the image to memory: %m");
    if (written > 0) done += (size_t)written;
  }
  char path[PATH_SIZE];
  unique_path(self->file, path);
  if (host->library_open(path, &self->library) == WEIR_OK) return WEIR_OK;
  return host->fail(WEIR_INVALID_ARGUMENT, "%s", host->last_error());
}

weir_status cpu_module_load(weir_plugin_device *device, const void *image, size_t size, void **out_module) {
  cpu_module *self = calloc(1, sizeof *self);
  if (!self) return host->fail(WEIR_OUT_OF_MEMORY, "no memory for a module");
  weir_status status = open_image(self, image, size);
  if (status == WEIR_OK) {
    *out_module = self;
  } else {
    cpu_module_unload(device, self);
  }
  return status;
}

weir_status cpu_module_unload(weir_plugin_device *device, void *module) {
  (void)device;
  cpu_module *self = module;
  if (self->library) host->library_close(self->library);
  if (self->file >= 0) close(self->file);
  free(self);
  return WEIR_OK;
}

weir_status cpu_module_kernel(weir_plugin_device *device, void *module, const char *name, void **out_kernel) {
  (void)device;
  char *symbol = NULL;
  if (asprintf(&symbol, "weir_cpu_export_%s", name) < 0) return host->fail(WEIR_OUT_OF_MEMORY, "no memory for a name");
  const weir_cpu_kernel *found = dlsym(((cpu_module *)module)->library, symbol);
  free(symbol);
  if (!found) return host->fail(WEIR_NOT_FOUND, "the module does not define it with WEIR_CPU_KERNEL");
  *out_kernel = (void *)found;
  return WEIR_OK;
}
