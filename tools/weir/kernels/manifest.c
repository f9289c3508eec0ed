/* Builds a manifest's text from a source's kernels, and reads an image's fingerprint back. */
#include "manifest.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "../cli.h"

#define START "\n// weir-manifest 1 "
#define TRAILER "// weir-image %s "

/* A line of the listing, such as `.ascii "weir_value count $4"`. */
typedef struct entry {
  const char *kind, *name;
  unsigned long numbers[3];
} entry;

static bool read_entry(char *line, entry *out) {
  char *rest = strstr(line, ".ascii") ? strstr(line, "\"weir_") : NULL;
  if (!rest) return false;
  rest += strlen("\"weir_");
  *out = (entry){.kind = strsep(&rest, " ")};
  out->name = strsep(&rest, " ");
  for (int i = 0; rest && i < 3; i++) out->numbers[i] = strtoul(rest + strcspn(rest, "0123456789"), &rest, 10);
  return rest != NULL;
}

/* What the check found: a bit for each axis along which a group has one item, the same for a grid that has one group,
 * and the most items. */
static void read_limits(const char *report, const char *kernel, unsigned long out[3]) {
  const char *start = formatted("\nkernel %s ", kernel);
  char *at = strstr(report, start);
  if (at) at += strlen(start);
  for (int i = 0; i < 3; i++) out[i] = at ? strtoul(at, &at, 10) : 0;
}

static void write_kernel(FILE *out, const entry *kernel, size_t parameter_count, const char *report) {
  unsigned long limits[3];
  bool has_shape = kernel->numbers[0];
  read_limits(report, kernel->name, limits);
  (void)fprintf(out, "// kernel %s %d", kernel->name, has_shape);
  for (int axis = 0; axis < 3; axis++)
    (void)fprintf(out, " %lu", has_shape ? kernel->numbers[axis] : limits[0] >> axis & 1);
  for (int axis = 0; axis < 3; axis++) (void)fprintf(out, " %lu", limits[1] >> axis & 1);
  (void)fprintf(out, " %lu %zu\n", limits[2], parameter_count);
  for (const entry *each = kernel + 1; each <= kernel + parameter_count; each++) {
    const char *kind = strcmp(each->kind, "exclusive") ? each->kind : "restrict";
    (void)fprintf(out, "//   %s %s %lu\n", kind, each->name, each->numbers[0]);
  }
}

static bool is_kernel(const entry *self) { return !strcmp(self->kind, "kernel"); }

const char *manifest_text(const char *listing, const char *report, uint64_t fingerprint, bool ends_symbols) {
  char *rest = formatted("%s", listing ? listing : "");
  entry *entries = lasting(calloc(strlen(rest) / strlen(".ascii \"weir_") + 1, sizeof *entries));
  size_t count = 0;
  size_t kernels = 0;
  for (char *line = NULL; (line = strsep(&rest, "\n"));) {
    if (read_entry(line, &entries[count])) kernels += is_kernel(&entries[count++]);
  }
  char *text = NULL;
  size_t size = 0;
  FILE *out = cli_allocated(open_memstream(&text, &size));
  (void)fprintf(out, START "%016" PRIx64 " %d %zu\n", fingerprint, ends_symbols, kernels);
  for (size_t first = 0, end = 0; first < count; first = end) {
    for (end = first + 1; end < count && !is_kernel(&entries[end]);) end++;
    if (is_kernel(&entries[first])) write_kernel(out, &entries[first], end - first - 1, report);
  }
  (void)fputs("// weir-end\n", out);
  end_writing(out, "the manifest");
  return lasting(text);
}

bool manifest_fingerprint(contents image, uint64_t *out_fingerprint) {
  const char *start = memmem(image.bytes, image.size, START, strlen(START));
  if (start) *out_fingerprint = strtoull(start + strlen(START), NULL, 16);
  return start != NULL;
}

void manifest_append_with_trailer(const char *path, const char *manifest, const char *format, size_t size) {
  FILE *file = begin_writing(path, "ae");
  (void)fprintf(file, "%s" TRAILER "%zu\n", manifest, format, size);
  end_writing(file, path);
}

/* Only the end is read, since any file may lie beside the images, however large. */
bool manifest_has_trailer(const char *path, const char *format) {
  char end[64];
  struct stat facts;
  FILE *file = stat(path, &facts) == 0 && S_ISREG(facts.st_mode) ? fopen(path, "re") : NULL;
  if (!file) return false;
  bool was_read = fseek(file, -(long)sizeof end, SEEK_END) == 0 && fread(end, sizeof end, 1, file);
  (void)fclose(file);
  const char *trailer = formatted("\n" TRAILER, format);
  return was_read && memmem(end, sizeof end, trailer, strlen(trailer));
}
