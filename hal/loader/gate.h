/* Calling a plugin the way that it declared: freely, one call at a time, or on one thread. A gate wraps the plugin's
 * table in another of the same type, so the core calls every plugin alike, and a concurrent one directly. */
#ifndef LOADER_GATE_H
#define LOADER_GATE_H

#include <weir/plugin.h>

#include "base/park.h"
#include "base/thread.h"

typedef struct gate {
  weir_plugin entries; /* what the core calls, except for device_count */
  weir_plugin plugin;
  pthread_mutex_t *turn; /* shared with other copies of the library */

  /* For WEIR_PLUGIN_ONE_THREAD. */
  bool has_thread;
  thread thread;
  park_word state;
  struct gate_request *request;
} gate;

/* The only kind of weir_plugin_device that may be passed to `entries`. */
typedef struct gate_device {
  weir_plugin_device plugin;
  gate *gate;
} gate_device;

void gate_init(gate *self, const weir_plugin *plugin, pthread_mutex_t *turn);

static inline bool gate_is_direct(const gate *self) {
  return (self->plugin.flags & (WEIR_PLUGIN_CONCURRENT | WEIR_PLUGIN_ONE_THREAD)) == WEIR_PLUGIN_CONCURRENT;
}

static inline gate_device gate_device_at(gate *self, uint32_t index) {
  return (gate_device){{.size = sizeof(weir_plugin_device), .index = index}, self};
}

weir_status gate_device_count(gate *self, uint32_t *out_count);

/* Joins the plugin's thread, if it has one. The next call starts another. */
void gate_stop(gate *self);
void gate_after_fork(gate *self);

#endif
