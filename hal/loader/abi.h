/* Agreeing on the plugin ABI: reading the table of a plugin of any version. */
#ifndef LOADER_ABI_H
#define LOADER_ABI_H

#include <stdbool.h>
#include <weir/plugin.h>

enum { BACKEND_NAME_SIZE = 32 };

/* Copies the table, with NULL for the entries that it is too old to have. A table that cannot be used is
 * ABI_MISMATCH; its version is still copied, if it has one. */
weir_status abi_read_table(const weir_plugin *offered, weir_plugin *out_table);

bool abi_is_name_character(char character);
bool abi_is_name(const char *name);

#endif
