/* A module, and the kernels that have been looked up in it. */
#ifndef RESOURCE_MODULE_H
#define RESOURCE_MODULE_H

#include "resource/manifest.h"
#include "resource/use.h"

typedef struct module {
  resource resource;
  void *native;
  manifest manifest;
  /* Under the lock, until the module is released. */
  tree kernels; /* by a hash of the name */
  struct kernel *newest_kernel;
} module;

/* Stale once its module is, and reused only after that is unloaded. */
typedef struct kernel {
  slot slot;
  _Atomic uint64_t module_id;
  void *native;
  char *name;
  const signature *signature; /* in the module's manifest, or NULL */
  tree_node node;
  struct kernel *older;
} kernel;

extern slot_table module_table INTERNAL, kernel_table INTERNAL;

void modules_release_orphans(void);

#endif
