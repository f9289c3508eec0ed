/* A lock for long sections: the turn to call a plugin that takes one call at a time. Its waiters sleep, and none
 * starves. The thread that has it may take it again. All zero is free, and NULL is a turn that every thread has. */
#ifndef BASE_TURN_H
#define BASE_TURN_H

#include "base/list.h"
#include "base/lock.h"

typedef struct turn {
  spinlock lock; /* guards the rest */
  bool slow;     /* a waiter has given up on the present holder, so others with a time limit need not try */
  uint32_t depth;
  uintptr_t holder;
  list waiters;
  uint64_t first_since; /* when the first waiter became the first */
} turn;

/* Sets a function that is called in place of turn_sleep when a thread must wait with no time limit. */
void turn_around_sleep(void (*sleep)(turn *awaited));
void turn_sleep(turn *self);

bool turn_await(turn *self, uint64_t timeout);
void turn_pass_on(turn *self);

/* False if the timeout, which may be 0 or NEVER, passed first. */
static inline bool turn_take(turn *self, uint64_t timeout) { return LIKELY(!self) || turn_await(self, timeout); }

static inline void turn_drop(turn *self) {
  if (UNLIKELY(self)) turn_pass_on(self);
}

#endif
