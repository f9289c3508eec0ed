/* Making an image with a vendor's compiler. docs/shipping.md gives the protocol. */
#ifndef KERNELS_VENDOR_H
#define KERNELS_VENDOR_H

#include "command_line.h"
#include "request.h"

/* As compile_image. With RUN_NOT_FOUND, `*out_absence` is the compiler's account of what is missing. */
run_result vendor_compile(const request *asked, const char *report, const product *wanted, const char *path,
                          const char **out_absence);

#endif
