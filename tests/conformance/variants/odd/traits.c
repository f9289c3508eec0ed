/* Parses $ODD_DEVICE. */
#include "traits.h"

#include <stddef.h>
#include <stdlib.h>
#include <string.h>

traits traits_of[MOST_DEVICES];

static const struct {
  const char *name;
  size_t offset;
} fields[] = {
#define AS_ROW(name) {#name, offsetof(traits, name)},
    TRAITS(AS_ROW)};

/* Returns the text after the trait, or NULL. */
static const char *read_trait(const char *text) {
  size_t length = strcspn(text, "= "), field = 0;
  while (strlen(fields[field].name) != length || strncmp(fields[field].name, text, length) != 0) {
    if (++field == sizeof fields / sizeof *fields) return NULL;
  }
  char *rest = (char *)text + length;
  uint64_t value = 1;
  for (size_t device = 0; device < MOST_DEVICES; device++) {
    if (*rest == (device ? '/' : '=')) {
      value = strtoull(rest + 1, &rest, 10);
      if (*rest == 'K' || *rest == 'M') value <<= *rest++ == 'K' ? 10 : 20;
    }
    memcpy((char *)&traits_of[device] + fields[field].offset, &value, sizeof value);
  }
  return !*rest || *rest == ' ' ? rest : NULL;
}

int traits_read(void) {
  const char *text = getenv("ODD_DEVICE");
  traits_of->devices = 2;
  if (!text) return 0;
  while (text && *(text += strspn(text, " "))) text = read_trait(text);
  return text && traits_of->devices <= MOST_DEVICES;
}
