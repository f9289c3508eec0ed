/* Running a compiler, with no shell in between. */
#ifndef COMMAND_LINE_H
#define COMMAND_LINE_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

enum { MOST_WORDS = 256 };

/* All zero is empty. */
typedef struct command_line {
  const char *words[MOST_WORDS + 1];
  size_t count;
  char *owned[MOST_WORDS];
  size_t owned_count;
  const char *output, *errors; /* files that take these in place of the command's own */
} command_line;

/* Adds each string as one word. */
#define LINE_ADD(line, ...) line_add(line, (const char *const[]){__VA_ARGS__, NULL})
void line_add(command_line *line, const char *const *words);

/* Adds the parts of `list` between `separators`, each after `prefix`. */
void line_add_list(command_line *line, const char *prefix, const char *list, const char *separators);

typedef enum run_result { RUN_OK, RUN_FAILED, RUN_NOT_FOUND } run_result;

typedef struct started_command {
  pid_t process;
  int error; /* of starting it, or 0 */
} started_command;

/* From now on, an interrupt or a request to end takes effect when the running command is over, and goes through exit.
 * So temporary files are removed, and images are not left half in place. */
void line_put_off_signals(void);

/* Starts it, and empties it. A silent one prints only into its files. */
started_command line_start(command_line *line, bool silent);
run_result line_finish(started_command started);

static inline run_result line_run(command_line *line, bool silent) { return line_finish(line_start(line, silent)); }

#endif
