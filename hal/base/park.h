/* Putting a thread to sleep on a word, and waking it. */
#ifndef BASE_PARK_H
#define BASE_PARK_H

#include "base/atomic.h"

typedef _Atomic uint32_t park_word;

/* Sleeps while the word holds `value`. False if the deadline came first. Signals make no difference. */
bool park_while(park_word *word, uint32_t value, uint64_t deadline);

/* Wakes the word's sleepers after a change. If it has been freed by now, a thread at worst wakes in vain. */
void park_wake(park_word *word);

/* Changes the word, and wakes its sleepers. */
static inline void park_set(park_word *word, uint32_t value) {
  store_release(word, value);
  park_wake(word);
}

void park_for(uint64_t duration);

/* Has this thread's sleeps end on time. Linux otherwise lets each run 50 µs over. */
void park_punctually(void);

#endif
