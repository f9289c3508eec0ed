/* Choosing the device that a selector means (B1, B2). */
#ifndef LOADER_SELECT_H
#define LOADER_SELECT_H

#include "loader/backend.h"
#include "loader/selector_options.h"

typedef weir_status (*device_visitor)(backend *owner, uint32_t index, void *arg);
typedef weir_status (*device_opener)(backend *owner, uint32_t index, const selector_options *options, void *arg);

/* Calls `open` for one device after another until it returns OK, or refuses options with INVALID_ARGUMENT. The failure
 * says what was tried. */
weir_status select_device(const char *selector, device_opener open, void *arg);

/* Visits each device of each usable backend. A device that the visitor fails on is left out, unless memory ran out. */
weir_status visit_devices(device_visitor visit, void *arg);

#endif
