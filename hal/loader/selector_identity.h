/* Naming a device in a selector by what it is, not by its place in a list: "uuid=..." and "pci=..." (B1). */
#ifndef LOADER_SELECTOR_IDENTITY_H
#define LOADER_SELECTOR_IDENTITY_H

#include <stdbool.h>
#include <weir/device.h>

typedef struct device_identity {
  enum { ANY_DEVICE, BY_UUID, BY_PCI } kind;
  uint8_t uuid[16];
  uint32_t pci[4]; /* domain, bus, device and function */
  bool any_domain;
} device_identity;

/* If one is next, reads it and moves `*rest` past it. Otherwise the kind is ANY_DEVICE. */
weir_status identity_read(const char **rest, device_identity *out_identity);

/* Fails if a UUID or a PCI address is next, without the word that must come before it. */
weir_status identity_refuse_bare(const char *at);

/* Reads a PCI address, with or without its domain. Returns what follows it, or NULL. */
const char *identity_read_pci(const char *at, uint32_t out_pci[4]);

/* A device that does not know its UUID or address matches none. */
bool identity_matches(const device_identity *self, const weir_device_info *info);

/* "UUID" or "PCI address". */
static inline const char *identity_noun(const device_identity *self) {
  return self->kind == BY_UUID ? "UUID" : "PCI address";
}

#endif
