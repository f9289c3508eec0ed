/* One fault from beginning to end, by direct calls: a queue that meets it, one that waits for that, one that has no
 * part in it, and one on the peer. It checks all of P16 on the way. For the main thread only. */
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

typedef void workshop_body(workshop *shop, rig *peer, fault_source source);

/* Opens the target, its peer if any, and a workshop around `body`, and releases them whatever `source` has done to
 * them. The thread's current device must stay as it is, and a device that was lost must work or fail cleanly when it is
 * opened again. Where the peer has the hook too, the two change places: for a second run, or after a loss, with every
 * other seed. */
void in_workshop(fault_source source, workshop_body *body);
void in_workshop_of(size_t size, fault_source source, workshop_body *body);

#endif
