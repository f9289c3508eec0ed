/* Loading and releasing modules, and looking up their kernels. */
#include "resource/module.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <weir/module.h>

#include "base/caller.h"
#include "base/file.h"
#include "device/driver.h"
#include "device/extension.h"
#include "device/open.h"

slot_table module_table = SLOT_TABLE(module, KIND_MODULE, WEIR_MAX_MODULES, RANK_OBJECT);
slot_table kernel_table = SLOT_TABLE(kernel, KIND_KERNEL, WEIR_MAX_KERNELS, RANK_NONE);

static module *module_of_disposal(deferred_work *disposal) { return CONTAINER_OF(disposal, module, resource.disposal); }

static void unload(deferred_work *disposal, worker *runner) {
  (void)runner;
  module *self = module_of_disposal(disposal);
  DRIVER_RELEASE(self->resource.device, module_unload, self->native);
}

static void free_kernel(kernel *self) {
  free(self->name);
  slot_give_back(&kernel_table, &self->slot);
}

static void give_back(deferred_work *disposal) {
  module *self = module_of_disposal(disposal);
  device *owner = self->resource.device;
  for (kernel *each = NULL; (each = self->newest_kernel);) {
    self->newest_kernel = each->older;
    free_kernel(each);
  }
  manifest_free(&self->manifest);
  slot_give_back(&module_table, &self->resource.slot);
  device_release(owner);
}

static void on_stale(resource *released) {
  for (kernel *each = ((module *)(void *)released)->newest_kernel; each; each = each->older)
    store_relaxed(&each->slot.id, 0);
}

static const release_steps module_release_steps = {.on_stale = on_stale};

/* Where an image is: in the file at `path`, among those that are `embedded`, or else in memory. */
typedef struct source {
  const char *path;
  const weir_image *embedded;
  const void *image;
  size_t size;
} source;

typedef struct image {
  char *bytes; /* with a NUL after them */
  size_t size;
  char path[PATH_MAX]; /* empty for one from memory */
} image;

/* The extension is tried first, since a program often has the bare name of its kernels. */
static weir_status read_file(const char *path, const char *format, image *out) {
  bool fits = (size_t)snprintf(out->path, sizeof out->path, "%s.%s", path, format) < sizeof out->path;
  if (fits && access(out->path, F_OK) == 0) return file_read(out->path, WEIR_MAX_MODULE_BYTES, &out->bytes, &out->size);
  (void)snprintf(out->path, sizeof out->path, "%s", path);
  weir_status status = file_read(path, WEIR_MAX_MODULE_BYTES, &out->bytes, &out->size);
  return status == WEIR_NOT_FOUND ? error_prefix(status, "neither as it is nor with .%s after it", format) : status;
}

static weir_status choose_embedded(const char *format, source *from) {
  for (const weir_image *each = from->embedded; each->format; each++) {
    if (strcmp(each->format, format) != 0) continue;
    *from = (source){.image = each->bytes, .size = each->length};
    return each->bytes ? WEIR_OK : error_null("the image's bytes");
  }
  return error_set(WEIR_NOT_FOUND, "none of the images is in the device's format, %s", format);
}

static weir_status read_image(const device *owner, source from, image *out) {
  if (from.path) return read_file(from.path, owner->info.module_format, out);
  if (from.embedded) TRY(choose_embedded(owner->info.module_format, &from));
  if (from.size > WEIR_MAX_MODULE_BYTES) {
    return error_set(WEIR_LIMIT_EXCEEDED, "the image is larger than %zu bytes", WEIR_MAX_MODULE_BYTES);
  }
  if (!(out->bytes = malloc(from.size + 1))) return error_no_memory("a copy of the image");
  if (from.size) memcpy(out->bytes, from.image, from.size);
  out->bytes[from.size] = '\0';
  out->size = from.size;
  return WEIR_OK;
}

static weir_status give_to_driver(device *owner, const image *read, void **out_native) {
  if (!read->size) return error_set(WEIR_INVALID_ARGUMENT, "the image is empty");
  if (read->path[0] && owner->driver->module_load_file)
    return DRIVER(owner, module_load_file, read->bytes, read->size, read->path, out_native);
  return DRIVER(owner, module_load, read->bytes, read->size, out_native);
}

static weir_status load_image(device *owner, source from, module *into) {
  KEEP_CALLER_STATE();
  image read = {0};
  TRY(read_image(owner, from, &read));
  weir_status status = manifest_read(read.bytes, read.size, &into->manifest);
  read.size = manifest_bare_size(read.bytes, read.size);
  read.bytes[read.size] = '\0';
  if (status == WEIR_OK) status = give_to_driver(owner, &read, &into->native);
  free(read.bytes);
  return status;
}

static weir_status load(weir_device handle, source from, const char *parameter, weir_module *out_module) {
  device *owner = NULL;
  module *self = NULL;
  TRY(clear_output(out_module));
  if (!from.image && !from.path && !from.embedded) return error_null(parameter);
  TRY(device_acquire(handle, &owner));
  weir_status status = device_require(owner, WEIR_CAP_KERNELS, "kernels");
  if (status == WEIR_OK) status = SLOT_TAKE(&module_table, &self);
  if (status != WEIR_OK) {
    device_release(owner);
    return status;
  }
  resource_init(&self->resource, owner, handle.id);
  self->resource.disposal = (deferred_work){.kind = DEFERRED_FREE, .run = unload, .done = give_back};
  self->native = NULL;
  self->kernels = (tree){0};
  self->manifest = (manifest){0};
  status = load_image(owner, from, self);
  if (status != WEIR_OK) {
    give_back(&self->resource.disposal);
    return from.path ? error_prefix(status, "%.1024s", from.path) : status;
  }
  out_module->id = slot_publish(&module_table, &self->resource.slot);
  return WEIR_OK;
}

weir_status weir_module_load(weir_device device, const void *image, size_t size, weir_module *out_module) {
  return API(load(device, (source){.image = image, .size = size}, "image", out_module));
}

weir_status weir_module_load_file(weir_device device, const char *path, weir_module *out_module) {
  return API(load(device, (source){.path = path}, "path", out_module));
}

weir_status weir_module_load_embedded(weir_device device, const weir_image *images, weir_module *out_module) {
  return API(load(device, (source){.embedded = images}, "images", out_module));
}

weir_status weir_module_release(weir_module module) {
  return API(resource_release(&module_table, module.id, &module_release_steps));
}

static weir_status get_native(weir_module handle, void **out_native) {
  module *self = NULL;
  TRY(clear_output(out_native));
  TRY(SLOT_LOCK(&module_table, handle, &self));
  ref_take(&self->resource.refs);
  lock_drop(&self->resource.slot.lock);
  weir_status status = device_native_handle(self->resource.device, WEIR_NATIVE_MODULE, self->native, out_native);
  resource_let_go(&self->resource, NULL);
  return status;
}

weir_status weir_module_native(weir_module module, void **out_native) { return API(get_native(module, out_native)); }

void modules_release_orphans(void) { resources_release_orphans(&module_table, &module_release_steps); }

/* With the module's lock. Gives the kernel, or the key under which to add it: the first free one from its hash. */
static kernel *find_kernel(module *self, const char *name, uint64_t *out_key) {
  uint64_t hash = UINT64_C(0xcbf29ce484222325); /* FNV-1a */
  for (const char *at = name; *at; at++) hash = (hash ^ (unsigned char)*at) * UINT64_C(0x100000001b3);
  for (*out_key = hash >> 1;; ++*out_key) {
    tree_node *node = tree_find(&self->kernels, *out_key);
    kernel *found = node ? CONTAINER_OF(node, kernel, node) : NULL;
    if (!found || !strcmp(found->name, name)) return found;
  }
}

/* Publishes `made`, unless another thread was first or the module is gone. Returns the handle, or 0. */
static uint64_t add_kernel(module *self, uint64_t module_id, kernel *made) {
  uint64_t id = 0;
  lock_take(&self->resource.slot.lock);
  bool live = load_relaxed(&self->resource.slot.id) == module_id;
  kernel *twin = live ? find_kernel(self, made->name, &made->node.start) : NULL;
  if (twin) {
    id = load_relaxed(&twin->slot.id);
  } else if (live) {
    made->node.end = made->node.start + 1;
    tree_insert(&self->kernels, &made->node);
    made->older = self->newest_kernel;
    self->newest_kernel = made;
    store_relaxed(&made->module_id, module_id);
    id = slot_publish(&kernel_table, &made->slot);
  }
  lock_drop(&self->resource.slot.lock);
  if (twin || !live) free_kernel(made);
  return id;
}

/* A kernel that the manifest does not list may be in the backend's own language, and then has its bare name. */
static weir_status ask_driver(module *self, kernel *made) {
  device *owner = self->resource.device;
  bool has_ending = self->manifest.ending && *self->manifest.ending;
  if (!has_ending || !made->signature) {
    weir_status status = DRIVER(owner, module_kernel, self->native, made->name, &made->native);
    if (!has_ending || status != WEIR_NOT_FOUND) return status;
  }
  char *symbol = NULL;
  if (asprintf(&symbol, "%s%s", made->name, self->manifest.ending) < 0) return error_no_memory("the name");
  weir_status status = DRIVER(owner, module_kernel, self->native, symbol, &made->native);
  free(symbol);
  return status;
}

static weir_status resolve_kernel(module *self, uint64_t module_id, const char *name, weir_kernel *out_kernel) {
  kernel *made = NULL;
  TRY(life_check());
  TRY(SLOT_TAKE(&kernel_table, &made));
  made->native = NULL;
  made->name = strdup(name);
  made->signature = manifest_find(&self->manifest, name);
  weir_status status = made->name ? ask_driver(self, made) : error_no_memory("the name");
  if (status != WEIR_OK) {
    free_kernel(made);
    return error_prefix(status, "kernel %.256s of module 0x%" PRIx64, name, module_id);
  }
  out_kernel->id = add_kernel(self, module_id, made);
  return out_kernel->id ? WEIR_OK : slot_error(&module_table, module_id);
}

static weir_status get_kernel(weir_module handle, const char *name, weir_kernel *out_kernel) {
  uint64_t key = 0;
  module *self = NULL;
  TRY(clear_output(out_kernel));
  if (!name) return error_null("name");
  TRY(SLOT_LOCK(&module_table, handle, &self));
  kernel *known = find_kernel(self, name, &key);
  if (known) {
    out_kernel->id = load_relaxed(&known->slot.id);
  } else {
    ref_take(&self->resource.refs);
  }
  lock_drop(&self->resource.slot.lock);
  if (known) return WEIR_OK;
  weir_status status = resolve_kernel(self, handle.id, name, out_kernel);
  resource_let_go(&self->resource, NULL);
  return status;
}

weir_status weir_module_kernel(weir_module module, const char *name, weir_kernel *out_kernel) {
  return API(get_kernel(module, name, out_kernel));
}
