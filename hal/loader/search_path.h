/* The folders in which plugins are looked for (B3). */
#ifndef LOADER_SEARCH_PATH_H
#define LOADER_SEARCH_PATH_H

#include <limits.h>
#include <stdatomic.h>
#include <stdbool.h>

typedef struct search_path {
  const char *rest;                      /* of $WEIR_PLUGIN_PATH */
  const char *own;                       /* the next of the folders beside the library */
  _Atomic(struct added_folder *) *added; /* the link to the next that the program added */
  const char *system;                    /* the rest of the system folders */
  bool in_system;                        /* `folder` is one of them */
  char folder[PATH_MAX];
} search_path;

/* Notes where the library is, before the program can change its directory. */
void search_path_init(void);

void search_path_begin(search_path *path);

/* Moves `folder` to the next folder that exists, as an absolute path. False after the last. */
bool search_path_next(search_path *path);

#endif
