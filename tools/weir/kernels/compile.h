/* Making the image for one backend. */
#ifndef KERNELS_COMPILE_H
#define KERNELS_COMPILE_H

#include "command_line.h"
#include "request.h"

/* Writes it to `path`, which is in the workspace. `report` is from check_source. */
run_result compile_image(const request *asked, const char *report, backend target, const char *path);

#endif
