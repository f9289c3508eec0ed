/* Parses UUIDs and PCI addresses as the vendors' tools print them, and compares them with a device's. */
#include "loader/selector_identity.h"

#include "loader/selector_text.h"

/* Each reader returns what follows, or NULL. */

static const char *read_uuid(const char *at, uint8_t out_uuid[16]) {
  const char *bare = skip_word(at, "gpu-"); /* nvidia-smi's prefixes */
  if (!bare) bare = skip_word(at, "mig-");
  if (bare) at = bare;
  for (int digit = 0; digit < 32; digit++, at++) {
    if (digit && *at == '-') at++;
    if (hex_digit(*at) < 0) return NULL;
    out_uuid[digit / 2] = (uint8_t)(out_uuid[digit / 2] << 4 | hex_digit(*at));
  }
  return hex_digit(*at) < 0 ? at : NULL;
}

static const char *read_hex(const char *at, int most_digits, uint32_t *out_number) {
  int digits = 0;
  for (*out_number = 0; hex_digit(at[digits]) >= 0; digits++) {
    if (digits == most_digits) return NULL;
    *out_number = *out_number << 4 | (uint32_t)hex_digit(at[digits]);
  }
  return digits ? at + digits : NULL;
}

/* From the part `first` on: lspci leaves out a domain of zero. */
static const char *read_pci_parts(const char *at, int first, uint32_t out_pci[4]) {
  static const int digits[] = {8, 2, 2, 1};
  out_pci[0] = 0;
  for (int part = first; at && part < 4; part++) {
    if (part > first && *at++ != (part == 3 ? '.' : ':')) return NULL;
    at = read_hex(at, digits[part], &out_pci[part]);
  }
  return at;
}

const char *identity_read_pci(const char *at, uint32_t out_pci[4]) {
  const char *end = read_pci_parts(at, 0, out_pci);
  return end ? end : read_pci_parts(at, 1, out_pci);
}

static const char *skip_key(const char *at, const char *key) {
  at = skip_word(at, key);
  return at ? skip_word(at, "=") : NULL;
}

weir_status identity_read(const char **rest, device_identity *out_identity) {
  const char *uuid = skip_key(*rest, "uuid");
  const char *pci = skip_key(*rest, "pci");
  *out_identity = (device_identity){.kind = uuid ? BY_UUID : pci ? BY_PCI : ANY_DEVICE};
  if (uuid && !(*rest = read_uuid(uuid, out_identity->uuid))) return malformed("a UUID of 32 hexadecimal digits", uuid);
  if (pci && !(*rest = identity_read_pci(pci, out_identity->pci)))
    return malformed("a PCI address such as 0000:3b:00.0", pci);
  uint32_t parts[4];
  out_identity->any_domain = pci && !read_pci_parts(pci, 0, parts);
  return WEIR_OK;
}

weir_status identity_refuse_bare(const char *at) {
  device_identity bare = {0};
  const char *after_uuid = read_uuid(at, bare.uuid);
  if (identity_read_pci(at, bare.pci)) return malformed("\"pci=\" before the address", at);
  bool is_index = after_uuid == at + strspn(at, "0123456789");
  return after_uuid && !is_index ? malformed("\"uuid=\" before the UUID", at) : WEIR_OK;
}

bool identity_matches(const device_identity *self, const weir_device_info *info) {
  static const uint8_t unknown[sizeof info->uuid];
  if (self->kind == ANY_DEVICE) return true;
  if (self->kind == BY_UUID)
    return !memcmp(self->uuid, info->uuid, sizeof unknown) && memcmp(self->uuid, unknown, sizeof unknown) != 0;
  uint32_t pci[4];
  if (!identity_read_pci(info->pci_address, pci)) return false;
  if (self->any_domain) pci[0] = self->pci[0];
  return !memcmp(pci, self->pci, sizeof pci);
}
