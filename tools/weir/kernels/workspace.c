/* Makes and removes the temporary folder, and reads and writes whole files. */
#include "workspace.h"

#include <errno.h>
#include <ftw.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "../cli.h"

typedef struct kept {
  struct kept *older;
  void *memory;
} kept;

static kept *newest;

void *lasting(void *memory) {
  kept *entry = cli_allocated(malloc(sizeof *entry));
  *entry = (kept){newest, cli_allocated(memory)};
  newest = entry;
  return memory;
}

static char *folder;

static int remove_entry(const char *path, const struct stat *facts, int kind, struct FTW *place) {
  (void)facts, (void)kind, (void)place;
  (void)remove(path);
  return 0;
}

static void remove_folder(void) { nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS); }

const char *in_workspace(const char *name) {
  if (!folder) {
    const char *parent = getenv("TMPDIR");
    if (!parent || !*parent) parent = "/tmp";
    folder = formatted("%s%s/weir-kernel-XXXXXX", *parent == '/' ? "" : "./", parent);
    if (!mkdtemp(folder)) exit(cli_error(EXIT_FAILED, "cannot make a folder in %s: %s", parent, strerror(errno)));
    (void)atexit(remove_folder);
    setenv("TMPDIR", folder, 1); /* hipcc leaves folders of its own behind */
  }
  return formatted("%s/%s", folder, name);
}

contents read_whole(const char *path) {
  struct stat facts;
  FILE *file = stat(path, &facts) == 0 && S_ISREG(facts.st_mode) ? fopen(path, "re") : NULL;
  if (!file) return (contents){0};
  contents whole = {lasting(malloc((size_t)facts.st_size + 1)), 0};
  whole.size = fread(whole.bytes, 1, (size_t)facts.st_size, file);
  whole.bytes[whole.size] = '\0';
  (void)fclose(file);
  return whole;
}

FILE *begin_writing(const char *path, const char *mode) {
  FILE *file = fopen(path, mode);
  if (!file) exit(cli_error(EXIT_FAILED, "cannot write %s: %s", path, strerror(errno)));
  return file;
}

void end_writing(FILE *file, const char *path) {
  bool failed = ferror(file);
  if (fclose(file) != 0 || failed) exit(cli_error(EXIT_FAILED, "cannot write %s: %s", path, strerror(errno)));
}
