/* Coexisting with other copies of the library in the process, such as those of two Python wheels. */
#ifndef LOADER_COPIES_H
#define LOADER_COPIES_H

#include <weir/status.h>

#include "base/turn.h"

/* Registers this copy when it is loaded. Returns how many copies came before it. */
uint32_t copies_join(void);

typedef struct plugin_share {
  void *library; /* this copy's instance of the plugin */
  bool is_first; /* or else another copy has the instance that dlopen gives */
  turn *turn;    /* the same for every instance, since they have one driver between them */
} plugin_share;

/* A plugin keeps one host and one set of devices, so each copy needs an instance of its own. `library` is what dlopen
 * gave for `path`, and is never closed. */
weir_status copies_share_plugin(const char *path, void *library, plugin_share *out_share);

#endif
