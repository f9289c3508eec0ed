/* Putting the limits and properties that a plugin gives for a device into the form that programs are promised. */
#ifndef LOADER_PROPERTIES_H
#define LOADER_PROPERTIES_H

#include <weir/device.h>

#define PCI_DEVICES_FOLDER "/sys/bus/pci/devices"

/* `info` has its index, among `device_count`. `pci_folder` has a folder for each PCI address. */
void properties_normalise(weir_device_info *info, uint32_t device_count, const char *pci_folder);

#endif
