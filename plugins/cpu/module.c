/* A module is a shared object. dlopen needs a path, so the image goes into a file in memory. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <weir/cpu_kernel.h>

#include "cpu.h"
#include "statics.h"

typedef struct cpu_kernel {
  weir_cpu_kernel exported; /* first, since launch.c sees only this */
  statics *statics;
  struct cpu_kernel *next;
} cpu_kernel;

typedef struct cpu_module {
  void *library;
  statics *statics; /* NULL unless it has destructors */
  _Atomic(cpu_kernel *) kernels;
} cpu_module;

enum { PATH_SIZE = 256 };

/* dlopen answers a path that it has seen with the library that it had then, and file numbers come back. So the path
 * spells out the file's inode, in bits that are "/" or "./".
 *
 * Debuggers and backtraces open that path long after the file is closed, when its number may be a pipe of the
 * program's. So it leads through `folder`, which is closed too, and then leads nowhere. */
static void unique_path(int folder, int file, char out_path[PATH_SIZE]) {
  struct stat facts = {0};
  char process[48] = ""; /* a debugger would take "self" for its own process */
  ssize_t named = readlink("/proc/thread-self", process, sizeof process - 1);
  int length = snprintf(out_path, PATH_SIZE, "/proc/%s/fd/%d/fd/", named > 0 ? process : "thread-self", folder);
  fstat(file, &facts);
  for (uint64_t bits = facts.st_ino; bits; bits >>= 1) {
    if (bits & 1) out_path[length++] = '.';
    out_path[length++] = '/';
  }
  (void)snprintf(out_path + length, PATH_SIZE - (size_t)length, "%d", file);
}

static weir_status no_file(const char *call) {
  weir_status status = errno == EMFILE || errno == ENFILE ? WEIR_LIMIT_EXCEEDED : WEIR_UNAVAILABLE;
  return host->fail(errno == ENOMEM ? WEIR_OUT_OF_MEMORY : status, "%s: %m", call);
}

static weir_status open_through(int file, const char *image, size_t size, void **out_library) {
  for (size_t done = 0; done < size;) {
    ssize_t written = write(file, image + done, size - done);
    if (written < 0 && errno != EINTR) return host->fail(WEIR_OUT_OF_MEMORY, "cannot write the image to memory: %m");
    if (written > 0) done += (size_t)written;
  }
  int folder = open("/proc/thread-self", O_PATH | O_DIRECTORY | O_CLOEXEC);
  if (folder < 0) return no_file("cannot open /proc/thread-self");
  char path[PATH_SIZE];
  unique_path(folder, file, path);
  weir_status status = host->library_open(path, out_library);
  close(folder);
  return status == WEIR_OK ? WEIR_OK : host->fail(WEIR_INVALID_ARGUMENT, "%s", host->last_error());
}

static weir_status open_image(const char *image, size_t size, void **out_library) {
  int file = memfd_create("weir-module", MFD_CLOEXEC);
  if (file < 0) return no_file("memfd_create");
  weir_status status = open_through(file, image, size, out_library);
  close(file);
  return status;
}

weir_status cpu_module_load(weir_plugin_device *device, const void *image, size_t size, void **out_module) {
  cpu_module *self = calloc(1, sizeof *self);
  if (!self) return host->fail(WEIR_OUT_OF_MEMORY, "no memory for a module");
  weir_status status = open_image(image, size, &self->library);
  if (status == WEIR_OK) status = statics_watch(self->library, &self->statics);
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
  if (self->statics) statics_close(self->statics, self->library);
  if (self->library && !self->statics) host->library_close(self->library);
  for (cpu_kernel *each = self->kernels, *next = NULL; each; each = next) {
    next = each->next;
    free(each);
  }
  free(self);
  return WEIR_OK;
}

weir_status cpu_module_kernel(weir_plugin_device *device, void *module, const char *name, void **out_kernel) {
  (void)device;
  cpu_module *self = module;
  char *symbol = NULL;
  if (asprintf(&symbol, "weir_cpu_export_%s", name) < 0) return host->fail(WEIR_OUT_OF_MEMORY, "no memory for a name");
  const weir_cpu_kernel *found = dlsym(self->library, symbol);
  free(symbol);
  if (!found) return host->fail(WEIR_NOT_FOUND, "the module does not define it with WEIR_CPU_KERNEL");
  cpu_kernel *made = malloc(sizeof *made);
  if (!made) return host->fail(WEIR_OUT_OF_MEMORY, "no memory for a kernel");
  *made = (cpu_kernel){.statics = self->statics};
  memcpy(&made->exported, found, found->size < sizeof *found ? found->size : sizeof *found);
  made->next = atomic_exchange(&self->kernels, made);
  *out_kernel = made;
  return WEIR_OK;
}

weir_status cpu_module_launch(weir_plugin_device *device, void *queue, const weir_plugin_launch *launch) {
  const cpu_kernel *kernel = launch->kernel;
  (void)device, (void)queue;
  return kernel->statics ? statics_launch(kernel->statics, launch) : cpu_launch(launch, NULL);
}
