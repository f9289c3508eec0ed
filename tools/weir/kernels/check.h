/* Asking weir-check-kernel about a source. It is a program of its own, so that only it needs libclang. */
#ifndef KERNELS_CHECK_H
#define KERNELS_CHECK_H

#include "names.h"

/* Exits if the source is refused. Otherwise gives the lines that tools/check/main.c describes; "" if it is unchecked.
 */
const char *check_source(const request *asked);

/* The names that it declares for this backend. */
name_set check_names(const request *asked, const char *report, backend target);

bool check_opencl(const request *asked, const char *image);

#endif
