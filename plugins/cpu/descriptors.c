/* Makes descriptors for bytes in memory and for folders, and their paths under /proc. */
#include "descriptors.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cpu.h"

static weir_status status_of_errno(void) {
  if (errno == ENOMEM) return WEIR_OUT_OF_MEMORY;
  return errno == EMFILE || errno == ENFILE ? WEIR_LIMIT_EXCEEDED : WEIR_UNAVAILABLE;
}

weir_status descriptor_of_bytes(const char *label, const void *bytes, size_t size, int *out_file) {
  *out_file = -1;
  int file = memfd_create(label, MFD_CLOEXEC);
  if (file < 0) return host->fail(status_of_errno(), "memfd_create: %m");
  for (size_t done = 0; done < size;) {
    ssize_t written = write(file, (const char *)bytes + done, size - done);
    if (written > 0) done += (size_t)written;
    if (written >= 0 || errno == EINTR) continue;
    weir_status status = host->fail(WEIR_OUT_OF_MEMORY, "cannot write the image to memory: %m");
    close(file);
    return status;
  }
  *out_file = file;
  return WEIR_OK;
}

weir_status descriptor_of_folder(const char *path, int *out_folder) {
  *out_folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
  return *out_folder >= 0 ? WEIR_OK : host->fail(status_of_errno(), "cannot open %s: %m", path);
}

/* dlopen answers a path that it has seen with the library that it had then, and file numbers come back. So the path
 * spells out the file's inode, in bits that are "/" or "./".
 *
 * Debuggers and backtraces open that path long after the file is closed, when its number may be a pipe of the
 * program's. So it leads through `thread`, which is closed too, and then leads nowhere. */
void descriptor_path(int thread, int file, size_t least_length, char out_path[PATH_MAX]) {
  struct stat facts = {0};
  char process[48] = ""; /* a debugger would take "self" for its own process */
  ssize_t named = readlink("/proc/thread-self", process, sizeof process - 1);
  size_t length =
      (size_t)snprintf(out_path, PATH_MAX, "/proc/%s/fd/%d/fd/", named > 0 ? process : "thread-self", thread);
  fstat(file, &facts);
  for (uint64_t bits = facts.st_ino; bits; bits >>= 1) {
    if (bits & 1) out_path[length++] = '.';
    out_path[length++] = '/';
  }
  while (length < least_length && length < PATH_MAX - 16) out_path[length++] = '/';
  (void)snprintf(out_path + length, PATH_MAX - length, "%d", file);
}
