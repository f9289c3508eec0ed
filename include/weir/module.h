/* Modules: compiled kernels, loaded on one device. They need WEIR_CAP_KERNELS, and are UNSUPPORTED without. */
#ifndef WEIR_MODULE_H
#define WEIR_MODULE_H

#include <weir/status.h>

WEIR_BEGIN_DECLS

#define WEIR_MAX_MODULES 65536
#define WEIR_MAX_KERNELS 1048576
#define WEIR_MAX_MODULE_BYTES ((size_t)1 << 31)

/* Loads an image in the device's module_format, which is not needed afterwards. The caller releases the module.
 * Blocks while the driver compiles. A bad image is INVALID_ARGUMENT, with the driver's log in the message (K1). */
WEIR_API weir_status weir_module_load(weir_device device, const void *image, size_t size, weir_module *out_module);

/* The same for a file: `path` with a dot and the device's module_format after it, as `weir build-kernel` writes them,
 * or else `path` itself. Fails with NOT_FOUND if there is neither. */
WEIR_API weir_status weir_module_load_file(weir_device device, const char *path, weir_module *out_module);

/* One of the images that `weir build-kernel --embed` writes as C. An array of them ends with a NULL format. */
typedef struct weir_image {
  const char *format;
  const void *bytes;
  size_t length;
} weir_image;

/* The same for the one of `images` that is in the device's module_format. Fails with NOT_FOUND if none is. */
WEIR_API weir_status weir_module_load_embedded(weir_device device, const weir_image *images, weir_module *out_module);

/* The kernel `name`, or NOT_FOUND. The handle belongs to the module, and one name always gives the same one. */
WEIR_API weir_status weir_module_kernel(weir_module module, const char *name, weir_kernel *out_kernel);

typedef struct weir_kernel_info {
  size_t size;
  uint64_t max_group_items; /* the product of a group's three sizes */
  uint32_t max_group_size[3];
  uint32_t suggested_group_size[3]; /* the shape of a WEIR_SHAPED_KERNEL; for others, a good size along x */
} weir_kernel_info;

/* The groups that the kernel can have on its device, which may be smaller than the device's largest (K6). */
WEIR_API weir_status weir_kernel_get_info(weir_kernel kernel, weir_kernel_info *out_info);

/* The driver's own module and kernel, which stay Weir's, until the module is released (B9).
 * Each fails with UNSUPPORTED if the plugin does not give them out. */
WEIR_API weir_status weir_module_native(weir_module module, void **out_native);
WEIR_API weir_status weir_kernel_native(weir_kernel kernel, void **out_native);

/* Returns at once, and makes the module's kernels stale. Launches that are queued still run (K3). */
WEIR_API weir_status weir_module_release(weir_module module);

WEIR_END_DECLS

#endif
