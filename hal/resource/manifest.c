/* Finding an image's manifest, and parsing it. */
#include "resource/manifest.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"

#define START "\n// weir-manifest "
#define END "\n// weir-end"
#define TRAILER END "\n// weir-image "

/* The words of the manifest, one after another. A mistake sets `bad`, and reading goes on harmlessly. */
typedef struct reader {
  char *rest;
  bool bad;
} reader;

static const char *next_word(reader *self) {
  const char *word = strtok_r(self->rest, "/ \r\n", &self->rest);
  if (!self->rest) self->rest = (char *)""; /* as musl leaves it at the end */
  self->bad |= !word;
  return word ? word : "";
}

static uint64_t next_number(reader *self, uint64_t most) {
  char *end = NULL;
  const char *word = next_word(self);
  uint64_t number = strtoull(word, &end, 10);
  self->bad |= !isdigit((unsigned char)*word) || *end || number > most;
  return number;
}

static void read_parameter(reader *from, parameter *out) {
  static const char *const kinds[] = {"value", "buffer", "restrict", "optional"};
  const char *kind = next_word(from);
  out->kind = PARAMETER_VALUE;
  while (out->kind < PARAMETER_OPTIONAL && strcmp(kinds[out->kind], kind) != 0) out->kind++;
  out->name = next_word(from);
  out->size = next_number(from, out->kind == PARAMETER_VALUE ? UINT32_MAX : 0);
  from->bad |= strcmp(kinds[out->kind], kind) != 0 || (out->kind == PARAMETER_VALUE && !out->size);
}

static void read_signature(reader *from, signature *out, parameter *room, size_t room_count) {
  out->name = next_word(from);
  out->has_shape = next_number(from, 1);
  for (int axis = 0; axis < 3; axis++) out->shape[axis] = (uint32_t)next_number(from, UINT32_MAX);
  for (int axis = 0; axis < 3; axis++) out->max_groups[axis] = next_number(from, 1) ? 1 : UINT32_MAX;
  out->max_items = next_number(from, UINT32_MAX);
  if (!out->max_items) out->max_items = UINT64_MAX;
  out->parameters = room;
  out->parameter_count = next_number(from, MIN(room_count, WEIR_MAX_ARGS));
  for (size_t i = 0; i < out->parameter_count && !from->bad; i++) {
    read_parameter(from, &room[i]);
    out->has_restrict |= room[i].kind == PARAMETER_RESTRICT;
  }
}

static int by_name(const void *first, const void *second) {
  return strcmp(((const signature *)first)->name, ((const signature *)second)->name);
}

static weir_status damaged(void) { return error_set(WEIR_INVALID_ARGUMENT, "the image's manifest is damaged"); }

static weir_status read_text(manifest *self) {
  size_t lines = 1;
  for (const char *at = self->text; (at = strchr(at, '\n')); at++) lines++;
  self->signatures = calloc(lines, sizeof *self->signatures);
  self->parameters = calloc(lines, sizeof *self->parameters);
  if (!self->signatures || !self->parameters) return error_no_memory("the image's manifest");
  reader from = {self->text, false};
  if (next_number(&from, UINT32_MAX) != 1)
    return error_set(WEIR_UNSUPPORTED, "the image was built by a newer Weir than this library");
  next_word(&from); /* the fingerprint of the source, which is the command's business */
  self->ending = next_number(&from, 1) ? "_weir_" : "";
  size_t count = next_number(&from, lines);
  for (size_t used = 0; self->count < count && !from.bad; self->count++) {
    from.bad |= strcmp(next_word(&from), "kernel") != 0;
    read_signature(&from, &self->signatures[self->count], self->parameters + used, lines - used);
    used += self->signatures[self->count].parameter_count;
  }
  if (from.bad) return damaged();
  qsort(self->signatures, self->count, sizeof *self->signatures, by_name);
  return WEIR_OK;
}

weir_status manifest_read(const char *image, size_t size, manifest *out) {
  *out = (manifest){0};
  const char *start = image;
  /* A module that has this library linked in also has the bare words, with no version after them. */
  do {
    if (!(start = memmem(start, size - (size_t)(start - image), START, strlen(START)))) return WEIR_OK;
    start += strlen(START);
  } while (!isdigit((unsigned char)*start));
  const char *end = strstr(start, END);
  if (!end) return damaged();
  return (out->text = strndup(start, (size_t)(end - start))) ? read_text(out) : error_no_memory("the image's manifest");
}

size_t manifest_bare_size(const char *image, size_t size) {
  size_t tail = MIN(size, 80);
  const char *trailer = memmem(image + size - tail, tail, TRAILER, strlen(TRAILER));
  const char *number = trailer ? strchr(trailer + strlen(TRAILER), ' ') : NULL;
  unsigned long long bare = number ? strtoull(number, NULL, 10) : 0;
  return bare && bare < size && !strncmp(image + bare, START, strlen(START)) ? (size_t)bare : size;
}

void manifest_free(manifest *self) {
  free(self->text);
  free(self->signatures);
  free(self->parameters);
  *self = (manifest){0};
}

const signature *manifest_find(const manifest *self, const char *name) {
  return self->count ? bsearch(&(signature){.name = name}, self->signatures, self->count, sizeof(signature), by_name)
                     : NULL;
}
