/* A short program that reaches every entry of a plugin through the library, those that fail included, and checks its
 * results. It asserts nothing, so it runs on any thread and in a forked child. */
#ifndef CONFORMANCE_KIT_TOUR_H
#define CONFORMANCE_KIT_TOUR_H

#include "conformance/case.h"

/* Its data follows from `seed`. Modules take long to load, so they are a tour of their own. */
weir_status tour_device(weir_device device, uint64_t seed);
weir_status tour_awkward_copies(
    weir_device device); /* large, and at odd addresses: drivers have other paths for those */
weir_status tour_kernels(weir_device device, uint64_t seed);
weir_status tour_bad_image(weir_device device);

#endif
