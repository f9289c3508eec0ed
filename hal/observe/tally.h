/* What the library tells `weir check` or `weir trace`, and the only header that the command shares with it.
 *
 * The command makes a small file and names it in a variable, and each observed process maps it. So a process can still
 * say that its output was lost when the disk is full or it has no descriptor left, and what it said outlasts a crash.
 * A process holds a shared lock on the file for as long as it lives, which is how the command waits for it. */
#ifndef OBSERVE_TALLY_H
#define OBSERVE_TALLY_H

#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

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

/* The process that wrote the file, or 0 if it is no trace. */
static inline long writer_of_trace(int file) {
  char start[sizeof TRACE_OPENING + 16] = "";
  bool is_trace = pread(file, start, sizeof start - 1, 0) > 0 && !strncmp(start, TRACE_OPENING, strlen(TRACE_OPENING));
  return is_trace ? strtol(start + strlen(TRACE_OPENING), NULL, 10) : 0;
}

#endif
