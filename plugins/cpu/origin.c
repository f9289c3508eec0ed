/* Finds and expands $ORIGIN in a module's library search path. */
#include "origin.h"

#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "cpu.h"
#include "descriptors.h"

/* The length of the $ORIGIN or ${ORIGIN} that `text` starts with, or 0. */
static size_t token_length(const char *text) {
  static const char braced[] = "${ORIGIN}", bare[] = "$ORIGIN";
  if (strncmp(text, braced, strlen(braced)) == 0) return strlen(braced);
  if (strncmp(text, bare, strlen(bare)) != 0) return 0;
  char next = text[strlen(bare)];
  bool goes_on =
      next == '_' || (next >= '0' && next <= '9') || (next >= 'A' && next <= 'Z') || (next >= 'a' && next <= 'z');
  return goes_on ? 0 : strlen(bare);
}

/* In a set-uid program the loader has its own rules about $ORIGIN, which expanding it here would get around. */
bool origin_is_used(const elf_image *module) {
  dynamic_entry entry = image_search_path(module);
  if (!entry.d_tag || getauxval(AT_SECURE)) return false;
  for (const char *at = image_string(module, entry); *at; at++) {
    if (token_length(at)) return true;
  }
  return false;
}

static bool append_expansion(char **search_path, const char *pattern, const char *folder) {
  size_t length = *search_path ? strlen(*search_path) : 0;
  size_t room = length + strlen(":") + strlen(pattern) + 1;
  for (const char *at = pattern; *at; at++) room += token_length(at) ? strlen(folder) : 0;
  char *grown = realloc(*search_path, room);
  if (!grown) return false;
  char *end = grown + length;
  if (length) *end++ = ':';
  while (*pattern) {
    size_t token = token_length(pattern);
    if (token) end = stpcpy(end, folder);
    if (!token) *end++ = *pattern;
    pattern += token ? token : 1;
  }
  *end = '\0';
  *search_path = grown;
  return true;
}

/* A search path has no way to quote the characters that split or expand it, so such a folder goes by another name. */
static weir_status add_folder(origin *self, size_t index, const char *pattern, const char *folder, int thread) {
  char alias[PATH_MAX];
  if (strpbrk(folder, ":\n$")) {
    weir_status status = descriptor_of_folder(folder, &self->folders[index]);
    if (status != WEIR_OK) return status;
    descriptor_path(thread, self->folders[index], 0, alias);
    folder = alias;
  }
  return append_expansion(&self->search_path, pattern, folder)
             ? WEIR_OK
             : host->fail(WEIR_OUT_OF_MEMORY, "no memory for a search path");
}

weir_status origin_begin(const elf_image *module, const char *path, int thread, origin *out_origin) {
  *out_origin = (origin){.folders = {-1, -1}};
  const char *pattern = image_string(module, image_search_path(module));
  char file[PATH_MAX], folder[PATH_MAX];
  (void)snprintf(file, sizeof file, "%s", path);
  /* The libraries keep the names that they are found by, and those must outlast a chdir. */
  const char *given = dirname(file);
  if (!realpath(given, folder)) (void)snprintf(folder, sizeof folder, "%s", given);
  weir_status status = add_folder(out_origin, 0, pattern, folder, thread);
  if (status != WEIR_OK || !realpath(path, file)) return status;
  const char *target = dirname(file);
  return strcmp(target, folder) == 0 ? WEIR_OK : add_folder(out_origin, 1, pattern, target, thread);
}

void origin_end(origin *self) {
  for (size_t i = 0; i < MOST_ORIGINS; i++) {
    if (self->folders[i] >= 0) close(self->folders[i]);
  }
  free(self->search_path);
}
