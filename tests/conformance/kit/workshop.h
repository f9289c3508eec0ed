/* Memory and kernels for each kind of work that can be made to fail, by direct calls. Nothing here asserts, since the
 * device may be lost at any step. */
#ifndef CONFORMANCE_KIT_WORKSHOP_H
#define CONFORMANCE_KIT_WORKSHOP_H

#include "conformance/kit/direct.h"
#include "conformance/kit/fault.h"

typedef enum chore {
  CHORE_COPY,
  CHORE_FILL,
  CHORE_LAUNCH,
  CHORE_FROM_PINNED,
  CHORE_TO_PINNED,
  CHORE_FROM_PEER,
  CHORE_TO_PEER,
  CHORE_STRIDED_COPY,
  CHORE_STRIDED_FILL,
  CHORE_UPLOAD,
  CHORE_DOWNLOAD,
  CHORE_STRIDED_UPLOAD,
  CHORE_STRIDED_DOWNLOAD,
  CHORES,
} chore;

const char *chore_name(chore kind);

/* Enough for a few chores to keep a device busy. */
enum { USUAL_WORKSHOP_SIZE = 2 << 20 };

typedef struct workshop {
  rig *on;
  size_t size;               /* of the largest chore */
  block device, pinned, far; /* `device` has two halves of that size; one that is missing has a size of 0 */
  uint8_t *host;
  void *module, *iota, *fault; /* `fault` is NULL in a module of release 0.1.0 */
} workshop;

/* `peer` may be NULL. Close it whatever this returns. */
weir_status workshop_open(workshop *self, rig *on, rig *peer, size_t size, bool with_kernels);

/* Releases everything, and gives the first failure. */
weir_status workshop_close(workshop *self);

/* Whether the core would give this only to an idle queue. */
bool chore_needs_idle_queue(chore kind);

/* `size` is a multiple of 32. UNSUPPORTED for a kind that the device does not have, or that it declines. */
weir_status workshop_do(workshop *self, lane queue, chore kind, size_t size);

/* Adds that work so that it fails, and gives what its entry returned. With KERNEL_FAULTS it is always a launch, which
 * sets the first word of `device` to 1 if it runs to its end and there is a `fault`. */
weir_status workshop_spoil(workshop *self, lane queue, fault_source source, chore kind, size_t size);

/* As lane_finish, but its marker is destroyed after a failure too. */
weir_status lane_outcome(lane self);

/* Calls the fault hook. UNSUPPORTED if there is none. */
weir_status rig_fail_next(rig *self, weir_fault fault);

#endif
