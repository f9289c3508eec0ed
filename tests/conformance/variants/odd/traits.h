/* What makes a device odd. $ODD_DEVICE lists traits, as in "queued memory=16M queues=4/2". A name alone means 1, a
 * number may end in K or M, and slashes part the values for each device, of which the last holds for the rest. */
#ifndef ODD_TRAITS_H
#define ODD_TRAITS_H

#include <weir/plugin.h>

enum { MOST_DEVICES = 3 };

/* Zero is no oddity. */
#define TRAITS(X)                                                                          \
  /* Of the plugin, so the first device's value counts. */                                 \
  X(devices)    /* 2 unless it is given */                                                 \
  X(queued)     /* the queued tier */                                                      \
  X(undeclared) /* limits on memory, allocations and queues are met only as refusals */    \
  X(serial)     /* one call at a time */                                                   \
  /* Room */                                                                               \
  X(memory)  /* bytes of all kinds together */                                             \
  X(pinned)  /* bytes of pinned memory, which no plugin can declare */                     \
  X(largest) /* bytes of one allocation */                                                 \
  X(page)    /* each allocation takes a multiple of this */                                \
  X(allocations)                                                                           \
  X(queues)                                                                                \
  X(depth) /* adding to a queue waits while it has this many commands */                   \
  /* Time */                                                                               \
  X(command_us)                                                                            \
  X(call_us)                                                                               \
  X(bandwidth)      /* bytes a second */                                                   \
  X(host_bandwidth) /* the same, for copies of ordinary host memory only */                \
  X(tick_us)        /* of the markers' clock */                                            \
  X(one_engine)     /* all queues take turns, in the order of adding */                    \
  X(at_once)        /* an idle queue does work of up to this many bytes during the call */ \
  /* Kernels */                                                                            \
  X(groups) /* along each axis */                                                          \
  X(flat)   /* grids have only the x axis */                                               \
  X(group_items)                                                                           \
  X(no_scratch)                                                                            \
  X(value_bytes)                                                                           \
  X(range_alignment)                                                                       \
  X(no_kernels)                                                                            \
  /* Memory */                                                                             \
  X(no_suballocation)                                                                      \
  X(no_unified)                                                                            \
  X(no_pinned)                                                                             \
  X(opaque)                                                                                \
  X(island) /* it reaches only the devices that have the same number here */

typedef struct traits {
#define AS_FIELD(name) uint64_t name;
  TRAITS(AS_FIELD)
} traits;

extern traits traits_of[MOST_DEVICES];

/* False if $ODD_DEVICE is malformed. */
int traits_read(void);

#endif
