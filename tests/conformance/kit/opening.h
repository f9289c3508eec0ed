/* Opening a device of the plugin under test. Every opening goes through here, so that each has the user's options. */
#ifndef CONFORMANCE_KIT_OPENING_H
#define CONFORMANCE_KIT_OPENING_H

#include "conformance/case.h"

void write_selector(char out_selector[SELECTOR_ROOM], const char *backend, uint32_t index);

/* Selects that device of the target's backend. */
weir_status select_sibling(uint32_t index, weir_device *out_device);

/* Calls device_open or device_open_with, as the core would. */
weir_status open_directly(weir_plugin_device *device);

#endif
