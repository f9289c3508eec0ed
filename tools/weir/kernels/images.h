/* Putting images in their places, so that all of one name are of one source. Each call exits if it fails. */
#ifndef KERNELS_IMAGES_H
#define KERNELS_IMAGES_H

#include "request.h"

/* Refuses a request that would write over its own source. */
void images_spare_the_source(const request *asked);

/* Installs the products that were made, and removes those that are stale. */
void images_install(request *asked);

#endif
