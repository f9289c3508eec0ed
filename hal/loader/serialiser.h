/* Calling a plugin the way that it declared: freely, one call at a time, or on one thread. A serialiser wraps the
 * plugin's table in another of the same type, so Weir calls every plugin alike, and a concurrent one directly. */
#ifndef LOADER_SERIALISER_H
#define LOADER_SERIALISER_H

#include <weir/plugin.h>

#include "base/park.h"
#include "base/thread.h"
#include "base/turn.h"

typedef struct serialiser {
  weir_plugin entries; /* what Weir calls, except for device_count */
  weir_plugin plugin;
  turn *turn; /* NULL for a concurrent plugin; shared with other copies of the library */

  /* One worker at a time sleeps for the turn, and the jobs of other native queues wait here without a thread. */
  spinlock line_lock;
  bool has_sleeper;
  list line;

  /* For WEIR_PLUGIN_ONE_THREAD. */
  bool has_thread;
  thread thread;
  park_word state;
  struct serialiser_request *request;
} serialiser;

/* The only kind of weir_plugin_device that may be passed to `entries`. */
typedef struct serialised_device {
  weir_plugin_device plugin;
  serialiser *serialiser;
} serialised_device;

void serialiser_init(serialiser *self, const weir_plugin *plugin, turn *shared);

static inline serialised_device serialised_device_at(serialiser *self, uint32_t index) {
  return (serialised_device){{.size = sizeof(weir_plugin_device), .index = index}, self};
}

weir_status serialiser_device_count(serialiser *self, uint32_t *out_count);

/* Joins the plugin's thread, if it has one. The next call starts another. */
void serialiser_stop(serialiser *self);
void serialiser_after_fork(serialiser *self);

#endif
