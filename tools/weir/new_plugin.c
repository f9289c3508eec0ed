/* `weir new-plugin`: writes a folder with a working plugin. */
#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli.h"
#include "commands.h"

enum { LONGEST_NAME = 31 };

/* The templates are part of the command, so they cannot be missing or of another version. */
#define EMBED(symbol, file)                                                                   \
  __asm__(".pushsection .rodata\n" #symbol ": .incbin \"" file "\"\n.byte 0\n.popsection\n"); \
  __attribute__((visibility("hidden"))) extern const char(symbol)[]

EMBED(blocking_template, "tools/templates/blocking.c");
EMBED(queued_template, "tools/templates/queued.c");
EMBED(makefile_template, "tools/templates/Makefile.in");
EMBED(pyproject_template, "tools/templates/pyproject.toml.in");
EMBED(hook_template, "tools/templates/hatch_build.py");

static const char usage[] =
    "Usage: weir new-plugin NAME [--queued]\n\n"
    "Writes the new folder NAME, with a working plugin for a simulated device and a Makefile.\n"
    "`pip install ./NAME` installs it for the Python package and its command.\n"
    "NAME is up to 31 letters, digits, _ and -, and is written in lower case.\n\n"
    "  --queued   for a driver with queues and events of its own, in place of blocking calls\n";

/* NULL if the name will do. */
static const char *read_name(const char *typed, char out_name[LONGEST_NAME + 1]) {
  typed += strspn(typed, " \t");
  size_t length = strlen(typed);
  while (length && strchr("/ \t\r\n", typed[length - 1])) length--;
  if (!length || length > LONGEST_NAME) return "it must have 1 to 31 characters";
  for (size_t i = 0; i < length; i++) {
    out_name[i] = (char)tolower((unsigned char)typed[i]);
    if (!isalnum((unsigned char)typed[i]) && !strchr("_-", typed[i]))
      return "it may have only letters, digits, _ and -";
  }
  out_name[length] = '\0';
  if (out_name[0] == '-') return "it may not begin with -";
  bool reserved = !strcmp(out_name, "auto") || !strcmp(out_name, "gpu") || !strcmp(out_name, "rocm");
  return reserved ? "it means something else in a selector" : NULL;
}

/* As the value of a make variable. The empty $() keeps a backslash from escaping what follows it. */
static void print_for_make(FILE *out, const char *text) {
  for (; *text; text++) {
    const char *escaped = *text == '$' ? "$$" : *text == '#' ? "\\#" : *text == '\\' ? "\\$()" : NULL;
    (void)(escaped ? fputs(escaped, out) : fputc(*text, out));
  }
}

static bool take(const char **text, const char *token) {
  bool found = !strncmp(*text, token, strlen(token));
  *text += found ? strlen(token) : 0;
  return found;
}

static bool write_file(const char *path, const char *template, const char *name, const char *prefix) {
  FILE *out = fopen(path, "wxe");
  if (!out) return false;
  while (*template) {
    if (take(&template, "example")) {
      (void)fputs(name, out);
    } else if (take(&template, "@IDENTIFIER@")) {
      for (const char *letter = name; *letter; letter++) (void)fputc(*letter == '-' ? '_' : *letter, out);
    } else if (take(&template, "@PREFIX@")) {
      print_for_make(out, prefix);
    } else {
      (void)fputc(*template ++, out);
    }
  }
  return !(ferror(out) | fclose(out));
}

static int write_folder(const char *name, bool queued, const char *prefix) {
  enum { FILES = 4 };
  char source[LONGEST_NAME + 3];
  char paths[FILES][2 * LONGEST_NAME + 8];
  (void)snprintf(source, sizeof source, "%s.c", name);
  const char *const names[FILES] = {source, "Makefile", "pyproject.toml", "hatch_build.py"};
  const char *const templates[FILES] = {queued ? queued_template : blocking_template, makefile_template,
                                        pyproject_template, hook_template};
  if (mkdir(name, 0777) != 0) {
    return cli_error(EXIT_FAILED, "cannot make the folder %s: %s", name,
                     errno == EEXIST ? "it exists already, and is left as it is" : strerror(errno));
  }
  for (int i = 0; i < FILES; i++) {
    (void)snprintf(paths[i], sizeof paths[i], "%s/%s", name, names[i]);
    if (write_file(paths[i], templates[i], name, prefix)) continue;
    int exit_code = cli_error(EXIT_FAILED, "cannot write in the folder %s: %s", name, strerror(errno));
    for (; i >= 0; i--) unlink(paths[i]);
    rmdir(name);
    return exit_code;
  }
  printf("Wrote %s, %s, and two files for pip. To build and test it:\n  make -C %s conform\n", paths[0], paths[1],
         name);
  return EXIT_OK;
}

int command_new_plugin(int argc, char **argv) {
  bool queued = false;
  const char *typed = NULL;
  char name[LONGEST_NAME + 1];
  cli_parse(argc, argv, usage, (cli_option[]){{"queued", .flag = &queued}, {0}}, &typed);
  if (!typed) return cli_error(EXIT_USAGE, "the plugin needs a name; see 'weir new-plugin --help'");
  const char *problem = read_name(typed, name);
  if (problem) return cli_error(EXIT_USAGE, "'%s' cannot be a plugin's name: %s", typed, problem);
  const char *prefix = cli_installed_path(NULL);
  if (strpbrk(prefix, "\r\n"))
    return cli_error(EXIT_FAILED, "a Makefile cannot name Weir's folder, which has a line break");
  return write_folder(name, queued, prefix);
}
