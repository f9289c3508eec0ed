/* Opening and closing the devices of a case that provokes faults. */
#ifndef CONFORMANCE_KIT_FAULT_RIGS_H
#define CONFORMANCE_KIT_FAULT_RIGS_H

#include "conformance/kit/workshop.h"

typedef void workshop_body(workshop *shop, rig *peer, fault_source source);

/* Opens the target, its peer if any, and a workshop around `body`, and releases them whatever `source` has done to
 * them. The thread's current device must stay as it is, and a device that was lost must work or fail cleanly when it is
 * opened again. Where the peer has the hook too, the two change places: for a second run, or after a loss, with every
 * other seed. `body` may give up a side lane for good. */
void in_workshop(fault_source source, workshop_body *body);
void in_workshop_of(size_t size, fault_source source, workshop_body *body);

#endif
