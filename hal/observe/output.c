/* Opens, checks and reopens an observer's file, and maps the tally. */
#include "observe/output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/cancel.h"
#include "base/error.h"

/* A program's own files get the lowest numbers that are free, so they seldom come this far. */
enum { HIGH_DESCRIPTOR = 512 };

int output_whole_path(const char *path, char out_path[PATH_MAX]) {
  char folder[PATH_MAX] = "";
  if (path[0] != '/' && !getcwd(folder, sizeof folder)) return errno;
  return snprintf(out_path, PATH_MAX, "%s%s%s", folder, folder[0] ? "/" : "", path) < PATH_MAX ? 0 : ENAMETOOLONG;
}

static int open_high(const char *path, int flags) {
  int low = open(path, flags | O_APPEND | O_CLOEXEC | O_NOCTTY, 0666);
  int high = low < 0 ? -1 : fcntl(low, F_DUPFD_CLOEXEC, HIGH_DESCRIPTOR);
  if (high < 0) return low;
  close(low);
  return high;
}

static bool is_same_file(const output *self, const struct stat *other) {
  return other->st_dev == self->identity.st_dev && other->st_ino == self->identity.st_ino;
}

static bool has_descriptor(const output *self, struct stat *out_state) {
  return fstat(self->file, out_state) == 0 && is_same_file(self, out_state);
}

bool output_is_in_place(const output *self) {
  struct stat named;
  return stat(self->path, &named) == 0 && is_same_file(self, &named);
}

int output_open(output *self, const char *path, int flags) {
  output_close(self);
  (void)snprintf(self->path, sizeof self->path, "%s", path);
  self->file = open_high(path, flags);
  self->is_open = self->file >= 0 && fstat(self->file, &self->identity) == 0;
  return self->is_open ? 0 : errno;
}

void output_close(output *self) {
  struct stat state;
  if (self->is_open && has_descriptor(self, &state)) close(self->file);
  self->is_open = false;
}

static int write_all(int file, const char *string) {
  for (size_t left = strlen(string); left;) {
    ssize_t written = write(file, string, left);
    if (written < 0 && errno == EINTR) continue;
    if (written <= 0) return written ? errno : EIO;
    string += written;
    left -= (size_t)written;
  }
  return 0;
}

static int add_to_file(output *self, const char *string) {
  struct stat state;
  if (!has_descriptor(self, &state)) {
    if (!output_is_in_place(self)) return ENOENT;
    /* Opening a pipe that nobody reads any more would otherwise wait for ever. */
    self->file = open_high(self->path, O_WRONLY | O_NONBLOCK);
    if (self->file < 0 || fcntl(self->file, F_SETFL, O_APPEND) != 0 || fstat(self->file, &state) != 0) return errno;
  }
  return self->identity.st_nlink && !state.st_nlink ? ENOENT : write_all(self->file, string);
}

/* The caller holds a lock, so its thread must not be cancelled in here. */
int output_write(output *self, const char *string) { return UNCANCELLED(add_to_file(self, string)); }

void output_to_user(const char *string) { (void)UNCANCELLED(write_all(STDERR_FILENO, string)); }

/* The mapping keeps the lock after the descriptor is closed. */
weir_status tally_map(const char *variable, tally **mapped) {
  const char *path = *mapped ? NULL : secure_getenv(variable);
  if (!path || !path[0]) return WEIR_OK;
  struct stat state;
  int file = open(path, O_RDWR | O_CLOEXEC);
  if (file < 0 && errno == ENOENT) return WEIR_OK;
  void *page = MAP_FAILED;
  if (file >= 0 && fstat(file, &state) == 0) {
    errno = EINVAL;
    if (state.st_size >= (off_t)sizeof(tally))
      page = mmap(NULL, sizeof(tally), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  }
  int error = errno;
  if (page != MAP_FAILED) *mapped = page;
  if (page != MAP_FAILED) (void)flock(file, LOCK_SH | LOCK_NB);
  if (file >= 0) close(file);
  if (*mapped) return WEIR_OK;
  return error_set(WEIR_INVALID_ARGUMENT, "%s names %.1024s: %s", variable, path, strerror(error));
}
