/* Opens an image with dlopen, through a stub first where its search path uses $ORIGIN. */
#include "loading.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cpu.h"
#include "debugger.h"
#include "descriptors.h"
#include "origin.h"
#include "profiler.h"
#include "stub.h"

typedef struct copy {
  int thread, file;
  char path[PATH_MAX];
} copy;

/* The loader's message may start with the path of the copy, which is long and tells the user nothing. */
static weir_status open_library(const copy *self, const char *path, void **out_library) {
  if (host->library_open(path, out_library) == WEIR_OK) return WEIR_OK;
  const char *message = host->last_error();
  const char *named = strstr(message, self->path);
  if (!named) return host->fail(WEIR_INVALID_ARGUMENT, "%s", message);
  return host->fail(WEIR_INVALID_ARGUMENT, "%.*sthe module%s", (int)(named - message), message,
                    named + strlen(self->path));
}

static weir_status open_stub(const copy *self, const elf_image *module, const char *search_path, void **out_stub) {
  size_t size = 0;
  int file = -1;
  void *bytes = stub_make(module, self->path, search_path, &size);
  if (!bytes) return host->fail(WEIR_OUT_OF_MEMORY, "no memory for a module");
  weir_status status = descriptor_of_bytes("weir-stub", bytes, size, &file);
  free(bytes);
  if (status != WEIR_OK) return status;
  char path[PATH_MAX];
  descriptor_path(self->thread, file, 0, path);
  status = open_library(self, path, out_stub);
  close(file);
  return status;
}

/* The stub loads the copy, and opening the copy then keeps it and its libraries once the stub is gone. */
static weir_status open_with_origin(const copy *self, const elf_image *module, const char *path, void **out_library) {
  origin found;
  void *stub = NULL;
  weir_status status = origin_begin(module, path, self->thread, &found);
  if (status == WEIR_OK) status = open_stub(self, module, found.search_path, &stub);
  if (status == WEIR_OK) status = open_library(self, self->path, out_library);
  if (stub) host->library_close(stub);
  origin_end(&found);
  return status;
}

/* gdb reads the loader's list again when any library comes and goes. */
static void announce(const copy *self, const elf_image *module, const char *name, void *library) {
  struct link_map *object = NULL;
  void *stub = NULL;
  if (dlinfo(library, RTLD_DI_LINKMAP, (void *)&object) != 0) return;
  bool must_tell_gdb = debugger_announce(object, module, name);
  profiler_announce(object, module, self->file, name);
  if (must_tell_gdb && open_stub(self, module, "", &stub) == WEIR_OK) host->library_close(stub);
}

static weir_status open_from_file(copy *self, const elf_image *module, const char *path, void **out_library) {
  char *name = debugger_name_for(path);
  descriptor_path(self->thread, self->file, name ? strlen(name) : 0, self->path);
  weir_status status = origin_is_used(module) ? open_with_origin(self, module, path, out_library)
                                              : open_library(self, self->path, out_library);
  if (status == WEIR_OK && name) announce(self, module, name, *out_library);
  free(name);
  return status;
}

/* An image that cannot be read here goes straight to library_open, which says what is wrong with it. */
static weir_status open_copy(copy *self, const void *bytes, size_t size, const char *path, void **out_library) {
  elf_image module;
  if (path && image_read(bytes, size, &module)) return open_from_file(self, &module, path, out_library);
  descriptor_path(self->thread, self->file, 0, self->path);
  return open_library(self, self->path, out_library);
}

weir_status load_image(const void *bytes, size_t size, const char *path, void **out_library) {
  copy self = {.thread = -1};
  weir_status status = descriptor_of_bytes("weir-module", bytes, size, &self.file);
  if (status == WEIR_OK) status = descriptor_of_folder("/proc/thread-self", &self.thread);
  if (status == WEIR_OK) status = open_copy(&self, bytes, size, path, out_library);
  if (self.thread >= 0) close(self.thread);
  if (self.file >= 0) close(self.file);
  return status;
}
