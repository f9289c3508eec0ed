/* A temporary folder for what the compilers read and write, and whole files. Each call exits if it fails. */
#ifndef KERNELS_WORKSPACE_H
#define KERNELS_WORKSPACE_H

#include <stddef.h>
#include <stdio.h>

#include "../cli.h"

/* Returns what was just allocated, and keeps it until the exit. */
__attribute__((returns_nonnull)) void *lasting(void *memory);

/* A formatted string that lasts until the exit. */
#define formatted(...) ((char *)lasting(cli_formatted(__VA_ARGS__)))

/* The path of `name` in the folder, which is made at the first call and removed at the exit. */
const char *in_workspace(const char *name);

typedef struct contents {
  char *bytes; /* followed by a NUL, and kept until the exit; NULL if the file cannot be read */
  size_t size;
} contents;

contents read_whole(const char *path);

/* `mode` is that of fopen. */
FILE *begin_writing(const char *path, const char *mode);
void end_writing(FILE *file, const char *path);

#endif
