/* One fault from beginning to end, by direct calls: a queue that meets it, one that waits for that, one that has no
 * part in it, and one on the peer, as far as there are queues. It checks all of P16 on the way. For the main thread
 * only. */
#ifndef CONFORMANCE_KIT_MISHAP_H
#define CONFORMANCE_KIT_MISHAP_H

#include "conformance/kit/workshop.h"

/* How the end of the failed work is first looked for. A driver tells of an error only once, whoever asks. */
typedef enum inquiry {
  BY_QUERY,
  BY_WAIT,
  BY_QUEUE_QUERY,
  BY_THREADS,
  BY_LATER_MARKER,
  BY_WAITER,
  BY_PEER,
  INQUIRIES,
} inquiry;

typedef enum position { AT_START, IN_MIDDLE, AT_END, POSITIONS } position;

typedef struct mishap {
  fault_source source;
  chore kind;
  size_t size;
  position among_busy_work;
  inquiry first;
} mishap;

/* Draws the lesser circumstances at random. Returns false, with no fault, if the device has no such work. */
bool mishap_play(workshop *shop, rig *peer, mishap plan);

#endif
