/* What the library tells `weir check` or `weir trace`, and the only header that the command shares with it.
 *
 * The command makes a small file and names it in a variable, and each observed process maps it. So a process can still
 * say that its output was lost when the disk is full or it has no descriptor left, and what it said outlasts a crash.
 * A process holds a shared lock on the file for as long as it lives, which is how the command waits for it. */
#ifndef OBSERVE_TALLY_H
#define OBSERVE_TALLY_H

#include <stdatomic.h>
#include <stdint.h>

#define CHECK_TALLY_VARIABLE "WEIR_CHECK_TALLY"
#define TRACE_TALLY_VARIABLE "WEIR_TRACE_TALLY"

/* Two wheels may bring two versions of the library, so this only ever grows at its end. */
typedef struct tally {
  _Atomic uint32_t started, exited; /* processes; each copy of the library in one counts */
  _Atomic uint32_t findings;
  _Atomic uint32_t forgot;    /* not 0 if the checker dropped something to bound its memory */
  _Atomic int32_t error;      /* the errno of an output that was lost, or 0 */
  _Atomic uint32_t unguarded; /* not 0 if a kernel ran without guard zones */
} tally;

/* A trace begins with this, and then the id of its process. */
#define TRACE_OPENING "[{\"ph\":\"M\",\"pid\":"
#define TRACE_ENDING "\n]\n"

#endif
