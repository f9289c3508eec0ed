/* How `weir conform` sees the library's calls of a plugin. No other program defines this function. */
#ifndef LOADER_BACKEND_WATCH_H
#define LOADER_BACKEND_WATCH_H

#include <weir/plugin.h>

/* May replace the entries of a table that has just been accepted. */
__attribute__((weak, visibility("default"))) void conform_watch_backend(weir_plugin *table);

#endif
