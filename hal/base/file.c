/* Opens regular files and reads them whole, with a message for each way that can fail. */
#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"

weir_status file_open(const char *path, weir_status if_irregular, int *out_file, size_t *out_size) {
  struct stat facts;
  int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
  if (file < 0) {
    weir_status status = errno == ENOENT || errno == ENOTDIR ? WEIR_NOT_FOUND : WEIR_UNAVAILABLE;
    return error_set(status, "cannot open the file: %s", strerror(errno));
  }
  if (fstat(file, &facts) != 0 || !S_ISREG(facts.st_mode)) {
    close(file);
    return error_set(if_irregular, "not a regular file");
  }
  *out_file = file;
  *out_size = (size_t)facts.st_size;
  return WEIR_OK;
}

static weir_status read_all(int file, char *contents, size_t size) {
  for (size_t done = 0; done < size;) {
    ssize_t got = read(file, contents + done, size - done);
    if (got == 0) return error_set(WEIR_UNAVAILABLE, "the file shrank while it was read");
    if (got > 0) {
      done += (size_t)got;
    } else if (errno != EINTR) {
      return error_set(WEIR_UNAVAILABLE, "cannot read the file: %s", strerror(errno));
    }
  }
  contents[size] = '\0';
  return WEIR_OK;
}

weir_status file_read(const char *path, size_t limit, char **out_contents, size_t *out_size) {
  int file = -1;
  TRY(file_open(path, WEIR_INVALID_ARGUMENT, &file, out_size));
  char *contents = *out_size <= limit ? malloc(*out_size + 1) : NULL;
  weir_status status = contents            ? read_all(file, contents, *out_size)
                       : *out_size > limit ? error_set(WEIR_LIMIT_EXCEEDED, "the file is larger than %zu bytes", limit)
                                           : error_no_memory("the contents of the file");
  close(file);
  if (status != WEIR_OK) free(contents);
  *out_contents = status == WEIR_OK ? contents : NULL;
  return status;
}
