/* A file that an observer writes to. It lives in a program that may close its descriptor, give that number to a file of
 * its own, or change its folder. */
#ifndef OBSERVE_OUTPUT_H
#define OBSERVE_OUTPUT_H

#include <limits.h>
#include <stdbool.h>
#include <sys/stat.h>
#include <weir/types.h>

#include "observe/tally.h"

typedef struct output {
  bool is_open;
  int file;
  struct stat identity;
  char path[PATH_MAX];
} output;

/* A function here that returns an int gives 0 or an errno. */

/* Makes the path absolute. */
int output_whole_path(const char *path, char out_path[PATH_MAX]);

/* Opens the file for appending. `path` is absolute, and `flags` are those of open. */
int output_open(output *self, const char *path, int flags);
void output_close(output *self);

/* Whether the path still names the file. */
bool output_is_in_place(const output *self);

/* One caller at a time. A file that has been removed fails, since nobody could read it. */
int output_write(output *self, const char *string);

/* Writes to the standard error. */
void output_to_user(const char *string);

/* Maps the tally that the variable names, unless `*mapped` is set. It stays NULL if no command is there to read it. */
weir_status tally_map(const char *variable, tally **mapped);

#endif
