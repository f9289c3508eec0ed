/* The cpu plugin's table, under a name that leaves weir_plugin_entry to the odd device. */
#define weir_plugin_entry cpu_plugin_entry
#include "cpu/plugin.c"  // NOLINT(bugprone-suspicious-include)
