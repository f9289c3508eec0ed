#include "observe/finding.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <stdint.h>
#include <string.h>
#include <unistd.h>

#include "base/cancel.h"
#include "base/error.h"

enum { MOST_FINDINGS = 200 };

static int file = STDERR_FILENO;

weir_status findings_open(const char *path) {
  int opened = path && file == STDERR_FILENO ? open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666) : file;
  if (opened < 0)
    return error_set(WEIR_INVALID_ARGUMENT, "WEIR_CHECK_FILE names %.1024s: %s", path, errno_describe(errno).words);
  file = opened;
  return WEIR_OK;
}

bool finding_is_new(const void *site, const void *other_site) {
  static const void *reported[MOST_FINDINGS][2];
  static size_t count;
  for (size_t i = 0; i < count; i++) {
    if (reported[i][0] == site && reported[i][1] == other_site) return false;
    if (reported[i][1] == site && reported[i][0] == other_site) return false;
  }
  if (count == MOST_FINDINGS) return false;
  reported[count][0] = site;
  reported[count++][1] = other_site;
  return true;
}

typedef struct lookup {
  uintptr_t address;
  text *out;
} lookup;

static int add_if_inside(struct dl_phdr_info *loaded, size_t size, void *arg) {
  (void)size;
  const lookup *wanted = arg;
  uintptr_t offset = wanted->address - loaded->dlpi_addr;
  for (size_t i = 0; i < loaded->dlpi_phnum; i++) {
    const ElfW(Phdr) *segment = &loaded->dlpi_phdr[i];
    if (segment->p_type != PT_LOAD || offset - segment->p_vaddr >= segment->p_memsz) continue;
    char program[PATH_MAX] = "";
    bool is_program = !loaded->dlpi_name[0] && readlink("/proc/self/exe", program, sizeof program - 1) > 0;
    text_add(wanted->out, "at ");
    text_add_line(wanted->out, is_program ? program : loaded->dlpi_name);
    text_add(wanted->out, "+0x%zx", (size_t)offset);
    return 1;
  }
  return 0;
}

void finding_add_site(text *out, const void *site) {
  lookup wanted = {(uintptr_t)site - 1, out}; /* a return address is past its call */
  if (!dl_iterate_phdr(add_if_inside, &wanted)) text_add(out, "at %p", site);
}

/* In one write, so that the findings of several processes do not mix. */
void finding_print(const char *format, ...) {
  char buffer[2 * MESSAGE_SIZE];
  text whole = text_in(buffer, sizeof buffer);
  va_list arguments;
  va_start(arguments, format);
  text_add(&whole, "weir check: ");
  text_add_list(&whole, format, arguments);
  text_add(&whole, "\n");
  va_end(arguments);
  while (UNCANCELLED(write(file, buffer, strlen(buffer))) < 0 && errno == EINTR) continue;
}
