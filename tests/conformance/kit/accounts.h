/* Reads a device's accounts of its memory without filling it, and finds an account that drifts. Other processes may
 * use the device too, so no exact value is ever expected. */
#ifndef CONFORMANCE_KIT_ACCOUNTS_H
#define CONFORMANCE_KIT_ACCOUNTS_H

#include "conformance/kit/direct.h"

/* Whether device memory is plain address space of this process, which costs nothing until it is written. */
bool allocations_are_untouched(rig *on);

/* The second is the largest allocation that succeeds, which shows a count that the plugin keeps to itself. It is read
 * only where allocations are untouched. */
typedef enum gauge { FREE_BYTES, CEILING, GAUGES } gauge;

typedef struct accounts {
  rig *on;
  bool has[GAUGES];
  uint64_t ceiling;
} accounts;

accounts accounts_of(rig *on);
int64_t read_gauge(accounts *self, gauge which);

/* Repeats `cycle` in windows of doubling length. Fails if a gauge moves in step with them, and not in pauses of the
 * same length. `what` completes "expected ... to leave". */
void expect_no_drift(accounts *self, const char *what, void (*cycle)(void *arg), void *arg);

extern const char *const gauge_names[GAUGES];

#endif
