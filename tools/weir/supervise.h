/* Running a program for `weir check` or `weir trace`, to the end of all that it starts, and saying how it ended. */
#ifndef SUPERVISE_H
#define SUPERVISE_H

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>

#include "../../hal/observe/tally.h"

typedef struct temporary {
  int file;
  char path[PATH_MAX];
} temporary;

/* Makes a file that begins with `size` zeros, and names it in the variable. It has said why if it returns false. */
bool temporary_make(temporary *self, const char *variable, size_t size);

/* False if something else has removed it. It stays open. */
bool temporary_remove(const temporary *self);

typedef struct run {
  const char *command; /* "check" or "trace" */
  char **program;
  const char *tally_variable;

  int exit_code;
  int signal;       /* that ended the program, or 0 */
  int stray_signal; /* that ended a process which the program had left running, or 0 */
  bool interrupted; /* before those processes had ended */
  bool tally_lost;
  tally counts;
} run;

/* Fills in the second part. It has said why if it returns false, and the program has not run. */
bool run_supervised(run *self);

/* Prints "weir COMMAND: ..." on the standard error. */
__attribute__((format(printf, 2, 3))) void run_say(const run *self, const char *format, ...);

/* Says what went wrong with the run, if anything. False if the command cannot vouch for its output. */
bool run_report(const run *self);

#endif
