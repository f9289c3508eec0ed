/* Mends a device's alignment, PCI address and peers, and finds its NUMA node. */
#include "loader/properties.h"

#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/cancel.h"
#include "loader/selector_identity.h"

static uint32_t power_of_two_from(uint32_t least) {
  uint32_t power = 1;
  while (power < least && power <= UINT32_MAX / 2) power *= 2;
  return power;
}

/* Drivers differ in letter case and in the digits of the domain, and some leave that out. */
static void normalise_pci_address(weir_device_info *info) {
  uint32_t parts[4] = {0};
  info->pci_address[sizeof info->pci_address - 1] = '\0';
  const char *end = identity_read_pci(info->pci_address, parts);
  bool valid = end && !*end && parts[2] <= 0x1f && parts[3] <= 7;
  memset(info->pci_address, 0, sizeof info->pci_address);
  if (valid) {
    (void)snprintf(info->pci_address, sizeof info->pci_address, "%04x:%02x:%02x.%x", parts[0], (uint8_t)parts[1],
                   (uint8_t)parts[2], (uint8_t)parts[3]);
  }
}

static int32_t numa_node_of(const char *pci_folder, const char *address) {
  PUT_OFF_CANCELLATION();
  char path[PATH_MAX];
  char digits[10] = "";
  (void)snprintf(path, sizeof path, "%s/%s/numa_node", pci_folder, address);
  int file = open(path, O_RDONLY | O_CLOEXEC);
  if (file < 0) return -1;
  bool is_known = read(file, digits, sizeof digits - 1) > 0 && digits[0] >= '0' && digits[0] <= '9';
  close(file);
  return is_known ? (int32_t)strtol(digits, NULL, 10) : -1;
}

/* A plugin that names no peer keeps its capability even with one device, as before there were `peers`. */
static void normalise_peers(weir_device_info *info, uint32_t device_count) {
  uint8_t peers[sizeof info->peers] = {0};
  bool names_some = memcmp(info->peers, peers, sizeof peers) != 0;
  bool reaches_all = !names_some && (info->capabilities & WEIR_CAP_PEER_COPY);
  if (names_some) info->capabilities &= ~WEIR_CAP_PEER_COPY;
  for (uint32_t other = 0; other < device_count; other++) {
    if (other == info->index || !(reaches_all || weir_device_info_reaches(info, other))) continue;
    peers[other / 8] |= (uint8_t)(1U << other % 8);
    info->capabilities |= WEIR_CAP_PEER_COPY;
  }
  memcpy(info->peers, peers, sizeof peers);
}

void properties_normalise(weir_device_info *info, uint32_t device_count, const char *pci_folder) {
  info->reserved = 0;
  info->architecture[sizeof info->architecture - 1] = '\0';
  if (info->range_alignment) info->range_alignment = power_of_two_from(info->range_alignment);
  normalise_pci_address(info);
  if (info->numa_node < 0) info->numa_node = info->pci_address[0] ? numa_node_of(pci_folder, info->pci_address) : -1;
  normalise_peers(info, device_count);
}
