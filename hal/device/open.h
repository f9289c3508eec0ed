/* A device is opened on first use, and closed by a shutdown once nothing uses it. */
#ifndef DEVICE_OPEN_H
#define DEVICE_OPEN_H

#include "device/device.h"

/* As device_borrow, but it opens the device, and refuses one that is lost. */
weir_status device_acquire(weir_device handle, device **out_device);

/* The steps of a shutdown. A device that is selected in between gets a new handle, and stays open. */
void devices_retire_handles(void);
bool devices_retired_are_in_use(void);
void devices_close_unused(void);

#endif
