/* Writes images under temporary names, moves them into place, and finds those that are stale. */
#include "images.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../cli.h"
#include "manifest.h"
#include "outline.h"
#include "workspace.h"

#define EMBEDDED "images.h"
#define BANNER "/* Written by `weir build-kernel --embed`, for weir_module_load_embedded. */\n"

/* The images, and then the header that embeds them. */
enum { FILES = BACKENDS + 1 };

static const char *path_of(const request *asked, int file) {
  return formatted("%s.%s", asked->output, file < BACKENDS ? backends[file].format : EMBEDDED);
}

static bool is_source(const request *asked, const char *path) {
  struct stat a;
  struct stat b;
  return stat(path, &a) == 0 && stat(asked->source, &b) == 0 && a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

void images_spare_the_source(const request *asked) {
  for (int file = 0; file < FILES; file++) {
    if ((file < BACKENDS ? asked->chosen[file] : asked->embed) && is_source(asked, path_of(asked, file)))
      exit(cli_error(EXIT_USAGE, "%s would overwrite its source; give --output", path_of(asked, file)));
  }
}

static bool is_older(const char *path, const char *than) {
  struct stat a;
  struct stat b;
  if (stat(path, &a) != 0 || stat(than, &b) != 0) return false;
  return a.st_mtim.tv_sec != b.st_mtim.tv_sec ? a.st_mtim.tv_sec < b.st_mtim.tv_sec
                                              : a.st_mtim.tv_nsec < b.st_mtim.tv_nsec;
}

/* For an image that is not being built now. One without a manifest is from 0.1.0, or is the user's own work for that
 * backend. It goes only if this build would have written over it, had its compiler been there. */
static bool is_stale(const request *asked, backend target, contents image) {
  uint64_t fingerprint = 0;
  const char *path = path_of(asked, (int)target);
  if (is_source(asked, path)) return false;
  if (manifest_fingerprint(image, &fingerprint)) return fingerprint != outline_fingerprint(asked, target);
  if (!is_older(path, asked->source)) return false;
  if (!asked->chosen[target])
    cli_error(EXIT_OK, "%s is older than %s. Delete it, unless it has a source of its own", path, asked->source);
  return asked->chosen[target];
}

static const char *identifier_for(const char *output) {
  const char *base = strrchr(output, '/') ? strrchr(output, '/') + 1 : output;
  char *name = formatted("%s%s", isalpha((unsigned char)*base) ? "" : "kernels_", base);
  for (char *at = name; *at; at++) {
    if (!isalnum((unsigned char)*at)) *at = '_';
  }
  return name;
}

static contents embed(const request *asked, const contents images[BACKENDS]) {
  const char *name = identifier_for(asked->output);
  contents header = {0};
  FILE *out = cli_allocated(open_memstream(&header.bytes, &header.size));
  (void)fprintf(out, BANNER "#ifndef WEIR_IMAGES_%s\n#define WEIR_IMAGES_%s\n\n#include <weir/module.h>\n", name, name);
  for (backend each = 0; each < BACKENDS; each++) {
    if (!images[each].bytes) continue;
    (void)fprintf(out, "\nstatic const unsigned char %s_image_%s[] = {", name, backends[each].format);
    for (size_t i = 0; i < images[each].size; i++)
      (void)fprintf(out, "%s%d,", i % 32 ? "" : "\n", (unsigned char)images[each].bytes[i]);
    (void)fputs("\n};\n", out);
  }
  (void)fprintf(out, "\nstatic const weir_image %s_images[] = {\n", name);
  for (backend each = 0; each < BACKENDS; each++) {
    const char *array = formatted("%s_image_%s", name, backends[each].format);
    if (images[each].bytes) (void)fprintf(out, "    {\"%s\", %s, sizeof %s},\n", backends[each].format, array, array);
  }
  (void)fputs("    {NULL, NULL, 0},\n};\n\n#endif\n", out);
  end_writing(out, EMBEDDED);
  lasting(header.bytes);
  return header;
}

static const char *partial_paths[FILES];

static void remove_partial_files(void) {
  for (int file = 0; file < FILES; file++) {
    if (partial_paths[file]) unlink(partial_paths[file]);
  }
}

/* Beside its place, so that a rename can put it there. */
static void write_partial(const char *path, int file, contents whole) {
  struct stat facts;
  if (stat(path, &facts) == 0 && S_ISDIR(facts.st_mode)) exit(cli_error(EXIT_FAILED, "%s is a folder", path));
  partial_paths[file] = formatted("%s.%d.partial", path, (int)getpid());
  int opened = open(partial_paths[file], O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, file == CPU ? 0777 : 0666);
  FILE *out = opened < 0 ? NULL : fdopen(opened, "w");
  if (!out) exit(cli_error(EXIT_FAILED, "cannot write %s: %s", path, strerror(errno)));
  (void)fwrite(whole.bytes, 1, whole.size, out);
  end_writing(out, path);
}

void images_install(const request *asked, const char *const made[BACKENDS]) {
  contents images[BACKENDS];
  bool stale[BACKENDS];
  /* A parallel make may build each backend with a command of its own. The lock ends with the process. */
  (void)flock(open(asked->source, O_RDONLY | O_CLOEXEC), LOCK_EX);
  (void)atexit(remove_partial_files);
  for (backend each = 0; each < BACKENDS; each++) {
    images[each] = read_whole(made[each] ? made[each] : path_of(asked, (int)each));
    stale[each] = !made[each] && images[each].bytes && is_stale(asked, each, images[each]);
    if (stale[each] || is_source(asked, path_of(asked, (int)each))) images[each] = (contents){0};
    if (made[each]) write_partial(path_of(asked, (int)each), (int)each, images[each]);
  }
  contents header = read_whole(path_of(asked, BACKENDS));
  if (asked->embed || (header.bytes && !strncmp(header.bytes, BANNER, strlen(BANNER)))) {
    write_partial(path_of(asked, BACKENDS), BACKENDS, embed(asked, images));
    if (!asked->quiet) printf("%-7s %s, as %s_images\n", "C", path_of(asked, BACKENDS), identifier_for(asked->output));
  }
  for (int file = 0; file < FILES; file++) {
    const char *path = path_of(asked, file);
    bool removes = file < BACKENDS && stale[file];
    if (removes ? unlink(path) != 0 : partial_paths[file] && rename(partial_paths[file], path) != 0)
      exit(cli_error(EXIT_FAILED, "cannot %s %s: %s", removes ? "remove" : "write", path, strerror(errno)));
    if (removes && !asked->quiet)
      printf("%-7s removed %s, which was of another source or other flags\n", backends[file].name, path);
  }
}
