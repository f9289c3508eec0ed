/* What a device has room and time for: its declared limits, and where it declares none, what it gave when it was asked.
 * The runner measures this once, in a process of its own, so a plugin that loses slots as a case goes on still fails.
 */
#ifndef CONFORMANCE_KIT_ROOM_H
#define CONFORMANCE_KIT_ROOM_H

#include "conformance/case.h"

/* A limit that is not declared is looked for up to these. */
enum { PROBED_BYTES = 256 << 20, PROBED_HOST_BYTES = 64 << 20, PROBED_ALLOCATIONS = 4400, PROBED_QUEUES = 80 };

/* A device that is quicker than these is never scaled for speed, so that load cannot weaken a case on it. */
enum { SLOW_CALL_NS = 100000, SLOW_COMMAND_NS = 250000, SLOW_MEBIBYTE_NS = 4000000 };

/* The longest copy of busy work, where there is room for it. */
enum { LONGEST_BUSY_COPY = 128 << 20 };

/* Zero stands for no known limit, and for no time. */
typedef struct device_room {
  uint64_t bytes;            /* of the kind of memory that it has least of */
  uint64_t allocation_bytes; /* of one allocation */
  uint64_t allocations, queues;
  uint64_t command_ns;        /* of a small copy among many, or of an alloc or free if that is slower */
  uint64_t mebibyte_ns;       /* of a large copy, in its slowest direction */
  uint64_t inner_mebibyte_ns; /* of a large copy within the device */
  uint64_t call_ns;           /* of adding a small copy to a queue */
  bool outruns_host;          /* its longest copy is over in the time of a few calls, so no backlog need build up */
} device_room;

/* Of the target, and of its peer if it has one. Set before each case. */
extern device_room rooms[2];

/* Calls the plugin directly. Writes as it goes, so what it found is kept if the plugin then crashes. */
void rooms_measure(device_room out_rooms[2]);

#endif
