/* The images that a source may have: those of Weir's backends, and those of vendors' compilers. */
#ifndef KERNELS_PRODUCTS_H
#define KERNELS_PRODUCTS_H

#include "request.h"

/* Lists them in the request, and chooses those that `names` has, or all with NULL. Exits on a name that is unknown. */
void products_choose(request *asked, const char *names);

/* Adds the vendors' images that lie at the output, and whose compilers are not in reach now. */
void products_add_earlier(request *asked);

#endif
