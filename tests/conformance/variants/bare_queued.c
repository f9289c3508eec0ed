/* The queued template with no flag and no optional entry, so that the suite runs on the core's fallbacks.
 * With BARE_FLAGS it takes those flags. */
#define weir_plugin_entry template_entry
#include "templates/queued.c"  // NOLINT(bugprone-suspicious-include)
#undef weir_plugin_entry

#ifndef BARE_FLAGS
#define BARE_FLAGS 0
#endif

WEIR_API const weir_plugin *weir_plugin_entry(const weir_host *services);

const weir_plugin *weir_plugin_entry(const weir_host *services) {
  static weir_plugin bare;
  bare = *template_entry(services);
  bare.flags = BARE_FLAGS;
  bare.wrap = NULL;
  bare.fill = NULL;
  bare.marker_elapsed = NULL;
  bare.queue_query = NULL;
  return &bare;
}
