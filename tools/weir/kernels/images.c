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
#include "products.h"
#include "workspace.h"

#define EMBEDDED "images.h"
#define BANNER "/* Written by `weir build-kernel --embed`, for weir_module_load_embedded. */\n"

/* The files are the products' images, and then the header that embeds them. */
static const char *path_of(const request *asked, size_t file) {
  return formatted("%s.%s", asked->output, file < asked->product_count ? asked->products[file].format : EMBEDDED);
}

static bool is_source(const request *asked, const char *path) {
  struct stat a;
  struct stat b;
  return stat(path, &a) == 0 && stat(asked->source, &b) == 0 && a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

void images_spare_the_source(const request *asked) {
  for (size_t file = 0; file <= asked->product_count; file++) {
    if ((file < asked->product_count ? asked->products[file].chosen : asked->embed) &&
        is_source(asked, path_of(asked, file)))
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

/* A vendor's image was built in the language of cpu or of opencl, and its compiler may not be there to say which. */
static bool is_of_this_source(const request *asked, const product *image, uint64_t fingerprint) {
  if (!image->is_vendors) return fingerprint == outline_fingerprint(asked, image->built_in);
  return fingerprint == outline_fingerprint(asked, CPU) || fingerprint == outline_fingerprint(asked, OPENCL);
}

/* For an image that is not being built now. One without a manifest is from 0.1.0, or is the user's own work for that
 * backend. It goes only if this build would have written over it, had its compiler been there. */
static bool is_stale(const request *asked, size_t file, contents image) {
  uint64_t fingerprint = 0;
  const product *earlier = &asked->products[file];
  const char *path = path_of(asked, file);
  if (is_source(asked, path)) return false;
  if (manifest_fingerprint(image, &fingerprint)) return !is_of_this_source(asked, earlier, fingerprint);
  if (!is_older(path, asked->source)) return false;
  if (!earlier->chosen)
    cli_error(EXIT_OK, "%s is older than %s. Delete it, unless it has a source of its own", path, asked->source);
  return earlier->chosen;
}

static const char *as_identifier(char *name) {
  for (char *at = name; *at; at++) {
    if (!isalnum((unsigned char)*at)) *at = '_';
  }
  return name;
}

static const char *identifier_for(const char *output) {
  const char *base = strrchr(output, '/') ? strrchr(output, '/') + 1 : output;
  return as_identifier(formatted("%s%s", isalpha((unsigned char)*base) ? "" : "kernels_", base));
}

static const char *array_for(const request *asked, size_t file) {
  return as_identifier(formatted("%s_image_%s", identifier_for(asked->output), asked->products[file].format));
}

static contents embed(const request *asked, const contents *images) {
  const char *name = identifier_for(asked->output);
  contents header = {0};
  FILE *out = cli_allocated(open_memstream(&header.bytes, &header.size));
  (void)fprintf(out, BANNER "#ifndef WEIR_IMAGES_%s\n#define WEIR_IMAGES_%s\n\n#include <weir/module.h>\n", name, name);
  for (size_t each = 0; each < asked->product_count; each++) {
    if (!images[each].bytes) continue;
    (void)fprintf(out, "\nstatic const unsigned char %s[] = {", array_for(asked, each));
    for (size_t i = 0; i < images[each].size; i++)
      (void)fprintf(out, "%s%d,", i % 32 ? "" : "\n", (unsigned char)images[each].bytes[i]);
    (void)fputs("\n};\n", out);
  }
  (void)fprintf(out, "\nstatic const weir_image %s_images[] = {\n", name);
  for (size_t each = 0; each < asked->product_count; each++) {
    const char *array = array_for(asked, each);
    if (images[each].bytes)
      (void)fprintf(out, "    {\"%s\", %s, sizeof %s},\n", asked->products[each].format, array, array);
  }
  (void)fputs("    {NULL, NULL, 0},\n};\n\n#endif\n", out);
  end_writing(out, EMBEDDED);
  lasting(header.bytes);
  return header;
}

static const char **partial_paths;
static size_t file_count;

static void remove_partial_files(void) {
  for (size_t file = 0; file < file_count; file++) {
    if (partial_paths[file]) unlink(partial_paths[file]);
  }
}

/* Beside its place, so that a rename can put it there. */
static void write_partial(const char *path, size_t file, contents whole, mode_t mode) {
  struct stat facts;
  if (stat(path, &facts) == 0 && S_ISDIR(facts.st_mode)) exit(cli_error(EXIT_FAILED, "%s is a folder", path));
  partial_paths[file] = formatted("%s.%d.partial", path, (int)getpid());
  int opened = open(partial_paths[file], O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, mode);
  FILE *out = opened < 0 ? NULL : fdopen(opened, "w");
  if (!out) exit(cli_error(EXIT_FAILED, "cannot write %s: %s", path, strerror(errno)));
  (void)fwrite(whole.bytes, 1, whole.size, out);
  end_writing(out, path);
}

void images_install(request *asked) {
  /* A parallel make may build each backend with a command of its own. The lock ends with the process. */
  (void)flock(open(asked->source, O_RDONLY | O_CLOEXEC), LOCK_EX);
  products_add_earlier(asked);
  size_t header_file = asked->product_count;
  partial_paths = (const char **)lasting(calloc(header_file + 1, sizeof *partial_paths));
  file_count = header_file + 1;
  contents *images = lasting(calloc(file_count, sizeof *images));
  bool *stale = lasting(calloc(file_count, sizeof *stale));
  (void)atexit(remove_partial_files);
  for (size_t each = 0; each < header_file; each++) {
    const char *made = asked->products[each].made;
    images[each] = read_whole(made ? made : path_of(asked, each));
    stale[each] = !made && images[each].bytes && is_stale(asked, each, images[each]);
    if (stale[each] || is_source(asked, path_of(asked, each))) images[each] = (contents){0};
    if (made) write_partial(path_of(asked, each), each, images[each], each == CPU ? 0777 : 0666);
  }
  contents header = read_whole(path_of(asked, header_file));
  if (asked->embed || (header.bytes && !strncmp(header.bytes, BANNER, strlen(BANNER)))) {
    write_partial(path_of(asked, header_file), header_file, embed(asked, images), 0666);
    if (!asked->quiet)
      printf("%-7s %s, as %s_images\n", "C", path_of(asked, header_file), identifier_for(asked->output));
  }
  for (size_t file = 0; file < file_count; file++) {
    const char *path = path_of(asked, file);
    if (stale[file] ? unlink(path) != 0 : partial_paths[file] && rename(partial_paths[file], path) != 0)
      exit(cli_error(EXIT_FAILED, "cannot %s %s: %s", stale[file] ? "remove" : "write", path, strerror(errno)));
    if (stale[file] && !asked->quiet)
      printf("%-7s removed %s, which was of another source or other flags\n", asked->products[file].name, path);
  }
}
