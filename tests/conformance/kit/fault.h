/* The ways to make work fail on the device, and which of them this one has (P16). */
#ifndef CONFORMANCE_KIT_FAULT_H
#define CONFORMANCE_KIT_FAULT_H

#include "conformance/case.h"

typedef enum fault_source { HOOK_FAILS_WORK, HOOK_LOSES_DEVICE, KERNEL_FAULTS, FAULT_SOURCES } fault_source;

typedef enum fault_effect {
  FAULT_IMPOSSIBLE, /* there is no such hook or kernel, or it ends the process through no fault of the plugin's */
  FAULT_UNNOTICED,
  FAULT_FAILS_WORK,
  FAULT_LOSES_DEVICE,
} fault_effect;

/* Set before each case that cites P16. */
extern fault_effect fault_effects[FAULT_SOURCES];
extern bool peer_has_the_hook; /* with all that the target's can do */

bool fault_is_reported(fault_source source);
bool fault_loses_device(fault_source source);

/* Ends the case unless that source makes work fail: as skipped if another one stands in for it, or else as untested. */
void need_fault(fault_source source);

/* The same for whichever source has that effect. */
fault_source need_fault_that(fault_effect effect);

/* What the hook is asked for. */
weir_fault fault_of(fault_source source);

/* Whether `status` is right for work that this source made fail, and how to say what would be. */
bool fault_explains(fault_source source, weir_status status);
const char *fault_status_name(fault_source source);

/* The argument of the test kernel `fault`, in words. Where addresses are narrower, it wraps to the buffer itself. */
#define FAR_AWAY (UINT64_C(1) << 44)

#endif
