/* Finding the images of the demo's and the suite's kernels for a device. */
#ifndef SHIPPED_KERNELS_H
#define SHIPPED_KERNELS_H

#include <weir/device.h>

/* The path of kernels/BACKEND/NAME.FORMAT beside the device's plugin, or else of Weir's own kernels/NAME.FORMAT, in
 * static memory; or NULL. `plugin` is the file of that plugin, or NULL for the one that the search path has. */
const char *shipped_kernels(const char *name, const weir_device_info *info, const char *plugin);

#endif
