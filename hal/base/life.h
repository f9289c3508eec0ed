/* Where the process is in its life: running, exiting, or begun anew in a forked child. */
#ifndef BASE_LIFE_H
#define BASE_LIFE_H

#include <weir/status.h>

#include "base/atomic.h"
#include "base/compiler.h"

/* `epoch` changes at exit and in a forked child, and a thread of the library that sees the change stops for good. It is
 * read for every operation, so it has a cache line to itself. */
extern struct life {
  _Alignas(CACHE_LINE) _Atomic uint32_t epoch;
  atomic_bool exiting;
} life INTERNAL;

static inline bool life_is_exiting(void) { return atomic_load(&life.exiting); }

/* CANCELLED once the process is exiting, when no driver may be called (R4). */
weir_status life_check(void);

#endif
