/* Sleeping and waking with Linux futexes. */
#include "base/park.h"

#include <errno.h>
#include <limits.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"

/* From futex(2). A libc need not come with the kernel's headers. */
enum { FUTEX_WAKE_PRIVATE = 1 | 128, FUTEX_WAIT_BITSET_PRIVATE = 9 | 128, FUTEX_ANY_BIT = -1 };

bool park_while(park_word *word, uint32_t value, uint64_t deadline) {
  struct timespec until = {(time_t)(deadline / SECOND), (long)(deadline % SECOND)};
  while (load_acquire(word) == value) {
    long result = syscall(SYS_futex, word, FUTEX_WAIT_BITSET_PRIVATE, value, deadline == NEVER ? NULL : &until, NULL,
                          FUTEX_ANY_BIT);
    if (result < 0 && errno == ETIMEDOUT) return load_acquire(word) != value;
  }
  return true;
}

void park_wake(park_word *word) { syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0); }

void park_for(uint64_t duration) {
  park_word never_set = 0;
  park_while(&never_set, 0, clock_after(duration));
}

void park_punctually(void) { prctl(PR_SET_TIMERSLACK, (unsigned long)MICROSECOND); }
