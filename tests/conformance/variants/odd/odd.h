/* A correct device with the traits that $ODD_DEVICE lists. The cpu plugin holds its memory and does its work. It
 * refuses whatever is past a limit, so a suite or a core that does not keep to one fails. */
#ifndef ODD_H
#define ODD_H

#include <stdbool.h>

#include "traits.h"

extern const weir_host *services;
extern const weir_plugin *cpu;

/* The cpu plugin's weir_plugin_entry. */
const weir_plugin *cpu_plugin_entry(const weir_host *host);

/* ---- device.c ---- */

void pause_for(uint64_t ns);

/* Begins each entry on an open device: takes the time of a call. */
const traits *enter(const weir_plugin_device *device);

weir_status odd_describe(weir_plugin_device *device, weir_device_info *info);
weir_status odd_alloc(weir_plugin_device *device, weir_memory memory, size_t size, void **out_handle,
                      void **out_address);
weir_status odd_free(weir_plugin_device *device, weir_memory memory, void *handle, size_t size);

/* ---- work.c ---- */

/* A copy, fill or launch, with all that its arguments pointed to. */
typedef struct work {
  enum { COPY, FILL, LAUNCH } kind;
  weir_plugin_device *device;
  weir_place dst, src;
  size_t size, pattern_size;
  uint64_t pattern;
  bool with_host;
  void *kernel;
  weir_grid grid;
  size_t arg_count;
  weir_plugin_arg args[]; /* and then the values */
} work;

/* Takes the work's time, does it, and frees it. */
weir_status work_run(work *self);

weir_status odd_copy(weir_plugin_device *device, void *queue, const weir_place *dst, const weir_place *src,
                     size_t size);
weir_status odd_fill(weir_plugin_device *device, void *queue, const weir_place *dst, size_t size, const void *pattern,
                     size_t pattern_size);
weir_status odd_launch(weir_plugin_device *device, void *queue, const weir_plugin_launch *launch);

/* ---- queues.c ---- */

/* Gives the table the entries of the queued tier. */
void queues_offer(weir_plugin *table);

/* Adds the work to a queue, which takes it over. */
weir_status queue_add_work(void *to, work *added);

#endif
