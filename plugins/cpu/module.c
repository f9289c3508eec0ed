/* A module is a shared object, and its kernels are symbols of that. */
#include <dlfcn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <weir/cpu_kernel.h>

#include "cpu.h"
#include "faults.h"
#include "loading.h"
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

weir_status cpu_module_load_file(weir_plugin_device *device, const void *image, size_t size, const char *path,
                                 void **out_module) {
  cpu_module *self = calloc(1, sizeof *self);
  if (!self) return host->fail(WEIR_OUT_OF_MEMORY, "no memory for a module");
  weir_status status = load_image(image, size, path, &self->library);
  if (status == WEIR_OK) status = statics_watch(self->library, &self->statics);
  if (status == WEIR_OK) {
    *out_module = self;
  } else {
    cpu_module_unload(device, self);
  }
  return status;
}

weir_status cpu_module_load(weir_plugin_device *device, const void *image, size_t size, void **out_module) {
  return cpu_module_load_file(device, image, size, NULL, out_module);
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
  (void)queue;
  RETURN_IF_FAULT(device);
  return kernel->statics ? statics_launch(kernel->statics, launch) : cpu_launch(launch, NULL);
}

/* A device is its index, a module what dlopen gave, and a kernel its weir_cpu_kernel. */
weir_status cpu_native_handle(weir_plugin_device *device, weir_native_kind kind, void *object, void **out_native) {
  switch (kind) {
    case WEIR_NATIVE_DEVICE:
      return *out_native = (void *)(uintptr_t)device->index, WEIR_OK;  // NOLINT(performance-no-int-to-ptr)
    case WEIR_NATIVE_CONTEXT:
      return *out_native = NULL, WEIR_OK;
    case WEIR_NATIVE_MODULE:
      return *out_native = ((cpu_module *)object)->library, WEIR_OK;
    case WEIR_NATIVE_KERNEL:
      return *out_native = &((cpu_kernel *)object)->exported, WEIR_OK;
    default:
      return host->fail(WEIR_UNSUPPORTED, "it has no native handle of kind %u", kind);
  }
}
