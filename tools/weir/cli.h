/* What the subcommands share: reading options, and finding the files that are installed with the command. */
#ifndef CLI_H
#define CLI_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { EXIT_OK = 0, EXIT_FAILED = 1, EXIT_USAGE = 2 };

typedef struct cli_list {
  const char *each[64];
  size_t count;
} cli_list;

typedef struct cli_option {
  const char *name;   /* without the dashes; NULL ends the array */
  bool *flag;         /* for an option without a value, */
  const char **value; /* or with one, of which the last counts, */
  const char *joint;  /* unless they add up with this between them; */
  cli_list *list;     /* or else with several that stay apart */
} cli_option;

/* Reads the options of a subcommand, and with `out_operand` at most one other word. Exits on --help or a mistake. */
void cli_parse(int argc, char **argv, const char *usage, const cli_option *options, const char **out_operand);

/* The same for options that are followed by a program and its arguments, which are returned. */
char **cli_parse_program(int argc, char **argv, const char *usage, const cli_option *options);

bool cli_is_blank(const char *text);

/* The value of an option that takes a whole number. Exits on anything else. */
uint64_t cli_number(const char *option, const char *text, uint64_t least, uint64_t most);

/* The seconds that --timeout gives. Exits on anything else. */
double cli_timeout(const char *text);

/* Prints "weir: ..." on standard error, and returns `exit_code`. */
__attribute__((format(printf, 2, 3))) int cli_error(int exit_code, const char *format, ...);

/* Returns what was just allocated, or exits if that is NULL. */
__attribute__((returns_nonnull)) void *cli_allocated(void *memory);

/* A formatted string, which the caller frees. Exits without memory. */
__attribute__((format(printf, 1, 2))) char *cli_formatted(const char *format, ...);

/* Zeroed memory that forked processes share, until munmap. Exits if there is none. */
void *cli_shared_memory(size_t size);

/* The monotonic clock. */
double cli_seconds(void);

/* Returns `exit_code`, unless the standard output could not be written. */
int cli_finish(int exit_code);

/* The path of a file under the folder that holds bin/ and lib/, or with NULL of that folder, in static memory. */
const char *cli_installed_path(const char *relative);

#endif
