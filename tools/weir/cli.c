/* Parses the subcommands' options, reports usage errors, and locates installed files. */
#include "cli.h"

#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

int cli_error(int exit_code, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  (void)fflush(stdout);
  (void)fputs("weir: ", stderr);
  (void)vfprintf(stderr, format, arguments);
  (void)fputc('\n', stderr);
  va_end(arguments);
  return exit_code;
}

bool cli_is_blank(const char *text) { return !text[strspn(text, " \t\r\n")]; }

uint64_t cli_number(const char *option, const char *text, uint64_t least, uint64_t most) {
  char *end = NULL;
  errno = 0;
  uint64_t value = strtoull(text, &end, strcasestr(text, "0x") ? 16 : 10);
  if (!errno && end != text && cli_is_blank(end) && !strchr(text, '-') && value >= least && value <= most) return value;
  exit(cli_error(EXIT_USAGE, "--%s takes a whole number from %" PRIu64 " to %" PRIu64 ", not '%s'", option, least, most,
                 text));
}

double cli_timeout(const char *text) {
  enum { LONGEST = 86400 };
  char *end = NULL;
  double value = strtod(text, &end);
  if (end != text && cli_is_blank(end + (*end == 's')) && value >= 0.001 && value <= LONGEST) return value;
  exit(cli_error(EXIT_USAGE, "--timeout takes seconds from 0.001 to %d, not '%s'", LONGEST, text));
}

void *cli_allocated(void *memory) {
  if (!memory) exit(cli_error(EXIT_FAILED, "no memory"));
  return memory;
}

char *cli_formatted(const char *format, ...) {
  char *text = NULL;
  va_list arguments;
  va_start(arguments, format);
  int length = vasprintf(&text, format, arguments);
  va_end(arguments);
  return cli_allocated(length < 0 ? NULL : text);
}

void *cli_shared_memory(size_t size) {
  void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  return cli_allocated(memory == MAP_FAILED ? NULL : memory);
}

double cli_seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

int cli_finish(int exit_code) {
  return fflush(stdout) == 0 && !ferror(stdout) ? exit_code : cli_error(EXIT_FAILED, "cannot write the output");
}

static _Noreturn void refuse(const char *command, const char *problem, const char *word) {
  exit(cli_error(EXIT_USAGE, "%s '%s'; see 'weir %s --help'", problem, word, command));
}

static const char *joined(const char *first, const char *joint, const char *second) {
  static char *kept[64]; /* for a sanitizer to see */
  static size_t count;
  if (!joint || !first || cli_is_blank(first)) return second;
  if (cli_is_blank(second)) return first;
  char **text = &kept[count++ % (sizeof kept / sizeof kept[0])];
  return cli_allocated(asprintf(text, "%s%s%s", first, joint, second) < 0 ? NULL : *text);
}

static void read_options(int argc, char **argv, const char *usage, const cli_option *options, const char *letters) {
  enum { MOST_OPTIONS = 24, FIRST_OPTION = 256 };
  struct option known[MOST_OPTIONS + 2] = {{"help", no_argument, NULL, 'h'}};
  for (int i = 0; i < MOST_OPTIONS && options[i].name; i++) {
    known[i + 1] =
        (struct option){options[i].name, options[i].flag ? no_argument : required_argument, NULL, FIRST_OPTION + i};
  }
  for (int found = 0; (found = getopt_long(argc, argv, letters, known, NULL)) != -1;) {
    if (found == 'h') exit(fputs(usage, stdout) < 0 || fflush(stdout) != 0 ? EXIT_FAILED : EXIT_OK);
    if (found == ':') refuse(argv[0], "a value must follow", argv[optind - 1]);
    if (found == '?')
      refuse(argv[0], "unknown option",
             optopt > 0 && optopt < FIRST_OPTION ? (char[]){'-', (char)optopt, 0} : argv[optind - 1]);
    const cli_option *option = &options[found == 'o' ? 0 : found - FIRST_OPTION];
    if (option->flag) {
      *option->flag = true;
    } else if (option->value) {
      *option->value = joined(*option->value, option->joint, optarg);
    } else if (option->list) {
      if (option->list->count == sizeof option->list->each / sizeof option->list->each[0])
        refuse(argv[0], "there are too many of the option", option->name);
      option->list->each[option->list->count++] = optarg;
    }
  }
}

/* The first option has the short form -o if it is `output`. */
static bool has_output(const cli_option *options) { return options[0].name && !strcmp(options[0].name, "output"); }

char **cli_parse_program(int argc, char **argv, const char *usage, const cli_option *options) {
  read_options(argc, argv, usage, options, has_output(options) ? "+:ho:" : "+:h");
  if (optind == argc) exit(cli_error(EXIT_USAGE, "name a program to run; see 'weir %s --help'", argv[0]));
  return argv + optind;
}

void cli_parse(int argc, char **argv, const char *usage, const cli_option *options, const char **out_operand) {
  read_options(argc, argv, usage, options, has_output(options) ? ":ho:" : ":h");
  if (out_operand && optind < argc) *out_operand = argv[optind++];
  if (optind < argc) refuse(argv[0], "unexpected argument", argv[optind]);
}

const char *cli_installed_path(const char *relative) {
  static char path[2 * PATH_MAX];
  char root[PATH_MAX];
  if (!realpath("/proc/self/exe", root)) return relative ? relative : ".";
  for (int level = 0; level < 2 && strrchr(root, '/'); level++) *strrchr(root, '/') = '\0';
  (void)snprintf(path, sizeof path, "%s%s%s", root, relative ? "/" : "", relative ? relative : "");
  return path;
}
