/* Finding plugins: one by name, or all that there are. A refused file is tried afresh each time, so its reason is
 * always the present one. */
#ifndef LOADER_CATALOG_H
#define LOADER_CATALOG_H

#include "base/text.h"
#include "loader/backend.h"

typedef struct catalog_entry {
  char *name, *path;
  const char *hidden_by; /* the path of an earlier entry of this name */
  bool given;            /* it was given to weir_plugin_load, so its file may have any name */
  size_t order;
} catalog_entry;

/* In order of name, and then of precedence. */
typedef struct catalog {
  catalog_entry *entries;
  size_t count;
} catalog;

/* Loads nothing. The caller frees the catalog, also after a failure. */
weir_status catalog_scan(catalog *out_catalog);
void catalog_free(catalog *all);

/* `out_version` may be NULL. */
weir_status catalog_load(const catalog_entry *entry, abi_version *out_version, backend **out_backend);

/* Loads the plugin `name` and no other (B4). */
weir_status catalog_find(const char *name, backend **out_backend);

/* Adds the names of the backends that exist, and where they were looked for. */
void catalog_describe(text *out);

#endif
