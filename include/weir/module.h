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

/* The kernel `name`, or NOT_FOUND. The handle belongs to the module, and one name always gives the same one. */
WEIR_API weir_status weir_module_kernel(weir_module module, const char *name, weir_kernel *out_kernel);

/* Returns at once, and makes the module's kernels stale. Launches that are queued still run (K3). */
WEIR_API weir_status weir_module_release(weir_module module);

WEIR_END_DECLS

#endif
