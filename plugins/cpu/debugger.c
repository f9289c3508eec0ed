/* Detects an attached debugger, and gives a loaded module a name under which it finds the symbols. */
#include "debugger.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* dlopen compares names as text, so with this before it the module is no answer to a dlopen of its real path. */
static const char mark[] = "/././";

/* A debugger may tell libraries apart by name alone, so each spells out a serial number, in bits that are "/" or "./".
 */
char *debugger_name_for(const char *path) {
  static _Atomic uint64_t serial;
  char bits[2 * 64 + 1] = "", *end = bits, *name = NULL;
  for (uint64_t left = serial++; left; left >>= 1) end = stpcpy(end, left & 1 ? "./" : "/");
  char *real = realpath(path, NULL);
  if (real && asprintf(&name, "%s%s%s", mark, bits, real + 1) < 0) name = NULL;
  free(real);
  return name;
}

bool debugger_gave_name(const char *name) { return strncmp(name, mark, strlen(mark)) == 0; }

/* Other threads may be reading the name. Written in order, it always has an end, and has the mark before the rest. */
static void rename_object(struct link_map *object, const char *name) {
  char *next = object->l_name;
  for (const char *at = name; *at; at++) __atomic_store_n(next++, *at, __ATOMIC_RELEASE);
  __atomic_store_n(next, '\0', __ATOMIC_RELEASE);
}

enum { TEXT_SIZE = 1024 };

static const char *read_start_of(const char *path, char out_text[TEXT_SIZE]) {
  int file = open(path, O_RDONLY | O_CLOEXEC);
  ssize_t length = file >= 0 ? read(file, out_text, TEXT_SIZE - 1) : 0;
  out_text[length > 0 ? length : 0] = '\0';
  if (file >= 0) close(file);
  return out_text;
}

/* The process that is tracing this thread, or 0. */
static long find_tracer(void) {
  static const char field[] = "\nTracerPid:";
  char text[TEXT_SIZE];
  const char *found = strstr(read_start_of("/proc/thread-self/status", text), field);
  return found ? strtol(found + strlen(field), NULL, 10) : 0;
}

static bool is_gdb(long process) {
  char path[48], text[TEXT_SIZE];
  (void)snprintf(path, sizeof path, "/proc/%ld/comm", process);
  return strcmp(read_start_of(path, text), "gdb\n") == 0;
}

#if defined(__aarch64__)
static const unsigned char breakpoint[] = {0x00, 0x00, 0x20, 0xd4};
#else
static const unsigned char breakpoint[] = {0xcc};
#endif

static bool differs_only_by_breakpoints(const code *self, const elf_image *module) {
  for (size_t at = 0; at + sizeof breakpoint <= self->length; at += sizeof breakpoint) {
    if (memcmp(self->start + at, module->bytes + self->offset + at, sizeof breakpoint) != 0 &&
        memcmp(self->start + at, breakpoint, sizeof breakpoint) != 0)
      return false;
  }
  return true;
}

/* gdb takes a new name for a new library, and sets its breakpoints again without removing the old ones. It would keep
 * those as the original code, which then crashes. Dropping the changed pages brings back those of the copy. */
static bool remove_breakpoints(const struct link_map *object, const elf_image *module) {
  code each;
  for (size_t i = 0; i < module->header.e_phnum; i++) {
    segment_header segment = image_segment(module, i);
    if (segment.p_type != PT_LOAD || !(segment.p_flags & PF_X)) continue;
    if (!image_code(module, i, object, &each) || !differs_only_by_breakpoints(&each, module)) return false;
  }
  for (size_t i = 0; i < module->header.e_phnum; i++) {
    if (image_code(module, i, object, &each) && madvise(each.start, each.length, MADV_DONTNEED) != 0) return false;
  }
  return true;
}

/* Another debugger that saw the load has the symbols already, and there is no telling what a new name would do to it.
 */
bool debugger_announce(struct link_map *object, const elf_image *module, const char *name) {
  if (strlen(object->l_name) < strlen(name)) return false;
  long tracer = find_tracer();
  if (tracer && !(is_gdb(tracer) && remove_breakpoints(object, module))) return false;
  rename_object(object, name);
  return tracer != 0;
}
