/* Keeping pthread_cancel from ending a thread inside the library, where it may hold a lock or a reference (H1). The
 * library's own waits are no cancellation points, but file I/O, drivers and the program's callbacks may have some. */
#ifndef BASE_CANCEL_H
#define BASE_CANCEL_H

#include <pthread.h>

static inline int cancel_put_off(void) {
  int before; /* set by the call, which cannot fail */
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &before);
  return before;
}

static inline void cancel_restore(const int *before) { pthread_setcancelstate(*before, NULL); }

/* Disables cancellation to the end of the enclosing block. A request waits for the next cancellation point after it. */
#define PUT_OFF_CANCELLATION() \
  __attribute__((cleanup(cancel_restore), unused)) const int cancel_state_ = cancel_put_off()

/* Evaluates one expression with cancellation disabled, and has its value. */
#define UNCANCELLED(expression) \
  __extension__({               \
    PUT_OFF_CANCELLATION();     \
    (expression);               \
  })

#endif
