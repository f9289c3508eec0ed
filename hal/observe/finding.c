/* Filters out repeated findings, formats the rest, and writes them to a file or the standard error. */
#include "observe/finding.h"

#include <fcntl.h>
#include <inttypes.h>
#include <link.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "base/life.h"
#include "base/lock.h"
#include "observe/instrument.h"
#include "observe/output.h"

enum { MOST_FINDINGS = 200 };

static spinlock lock;
static output findings;
static tally unread;
static tally *counts = &unread; /* unless `weir check` is there to read them */
static uintptr_t reported[MOST_FINDINGS][2];
static size_t reported_count;
static bool has_left_out;

weir_status findings_open(const char *path) {
  char whole[PATH_MAX];
  static tally *mapped;
  TRY(tally_map(CHECK_TALLY_VARIABLE, &mapped));
  if (mapped) counts = mapped;
  /* A process that has outlived `weir check` would write to a file that nobody reads. */
  if (!path || (!mapped && secure_getenv(CHECK_TALLY_VARIABLE))) return WEIR_OK;
  int error = output_whole_path(path, whole);
  if (!error) error = output_open(&findings, whole, O_WRONLY | O_CREAT);
  if (!error) return WEIR_OK;
  counts->error = error;
  return error_set(WEIR_INVALID_ARGUMENT, "WEIR_CHECK_FILE names %.1024s: %s", path, strerror(error));
}

void findings_begin(void) { counts->started++; }

void findings_end(void) { counts->exited++; }

void findings_note_forgetting(void) {
  if (!load_relaxed(&counts->forgot)) counts->forgot = 1;
}

void observe_unguarded(void) {
  if (!load_relaxed(&counts->unguarded)) counts->unguarded = 1;
}

void findings_after_fork(void) {
  lock_reset(&lock);
  reported_count = 0;
  has_left_out = false;
}

static bool was_reported(uintptr_t one, uintptr_t other) {
  for (size_t i = 0; i < reported_count; i++) {
    if (reported[i][0] == one && reported[i][1] == other) return true;
    if (reported[i][1] == one && reported[i][0] == other) return true;
  }
  return false;
}

bool finding_is_new(uintptr_t one, uintptr_t other) {
  lock_take(&lock);
  bool is_new = !has_left_out && !was_reported(one, other);
  bool is_too_many = is_new && reported_count == MOST_FINDINGS;
  has_left_out |= is_too_many;
  if (is_new && !is_too_many) {
    reported[reported_count][0] = one;
    reported[reported_count++][1] = other;
  }
  lock_drop(&lock);
  if (is_too_many) finding_print("there are more findings than these %d, and the rest are left out", MOST_FINDINGS);
  return is_new && !is_too_many;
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
    bool is_program = !loaded->dlpi_name[0] && readlink("/proc/thread-self/exe", program, sizeof program - 1) > 0;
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

void finding_add_operation(text *out, const char *kind, const char *name, uint64_t count, const char *stream) {
  text_add(out, "\n  %s%s%s", kind, name[0] ? " " : "", name[0] ? quoted(name, MESSAGE_SIZE).data : "");
  text_add(out, ", operation %" PRIu64 " of %s,\n    ", count, stream);
}

/* A finding that the file does not take still reaches the user. */
static void deliver(const char *finding) {
  int error = findings.is_open ? output_write(&findings, finding) : 0;
  if (error) {
    LOCAL_TEXT(complaint, MESSAGE_SIZE);
    text_add(&complaint, "weir check: cannot write %.1024s: %s\n", findings.path, strerror(error));
    counts->error = error;
    output_close(&findings);
    output_to_user(complaint.data);
  }
  if (!findings.is_open) output_to_user(finding);
}

/* In one write, so that the findings of several processes do not mix. */
void finding_print(const char *format, ...) {
  char buffer[2 * MESSAGE_SIZE];
  text whole = text_in(buffer, sizeof buffer - 1);
  va_list arguments;
  va_start(arguments, format);
  text_add(&whole, "weir check: ");
  text_add_list(&whole, format, arguments);
  va_end(arguments);
  memcpy(buffer + strlen(buffer), "\n", sizeof "\n");
  counts->findings++;
  /* A signal handler may have called exit while this thread held the lock. */
  if (!life_is_exiting()) {
    lock_take(&lock);
  } else if (!lock_try(&lock)) {
    output_to_user(buffer);
    return;
  }
  deliver(buffer);
  lock_drop(&lock);
}
