/* Adds the user's options to a selector, or decodes them for a direct call of the plugin. */
#include "conformance/kit/opening.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#include "conformance/kit/direct.h"

void write_selector(char out_selector[SELECTOR_ROOM], const char *backend, uint32_t index) {
  (void)snprintf(out_selector, SELECTOR_ROOM, "%s:%u%s%s", backend, index, target.options ? "?" : "",
                 target.options ? target.options : "");
}

weir_status select_sibling(uint32_t index, weir_device *out_device) {
  char selector[SELECTOR_ROOM];
  write_selector(selector, target.info.backend, index);
  return weir_device_select(selector, out_device);
}

/* In place (B1). The library has accepted the text, so it is well formed. */
static const char *decoded(char *word, bool is_key) {
  char *end = word + strlen(word);
  while (isspace((unsigned char)*word)) word++;
  while (end > word && isspace((unsigned char)end[-1])) end--;
  char *out = word;
  for (const char *at = word; at < end; out++) {
    bool is_escape = *at == '%';
    *out = (char)(is_escape ? strtol((char[]){at[1], at[2], 0}, NULL, 16) : is_key ? tolower(*at) : *at);
    at += is_escape ? 3 : 1;
  }
  *out = '\0';
  return word;
}

weir_status open_directly(weir_plugin_device *device) {
  if (!target.options && target.plugin.device_open) return ENTRY(device_open, device);
  if (!target.plugin.device_open_with) return WEIR_OK;
  char words[SELECTOR_ROOM];
  weir_plugin_option options[SELECTOR_ROOM / sizeof "k="];
  size_t count = 0;
  (void)snprintf(words, sizeof words, "%s", target.options ? target.options : "");
  for (char *rest = target.options ? words : NULL, *value = NULL; (value = strsep(&rest, "&")); count++) {
    options[count].key = decoded(strsep(&value, "="), true);
    options[count].value = value ? decoded(value, false) : "";
  }
  return ENTRY(device_open_with, device, options, count);
}
