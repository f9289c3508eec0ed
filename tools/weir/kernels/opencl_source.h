/* The image for `opencl` is source, which the driver compiles when it is loaded. */
#ifndef KERNELS_OPENCL_SOURCE_H
#define KERNELS_OPENCL_SOURCE_H

#include "command_line.h"
#include "names.h"

/* Writes it to `path`. `report` is from check_source. */
run_result opencl_write_source(const request *asked, const char *report, const name_set *names, const char *path);

#endif
