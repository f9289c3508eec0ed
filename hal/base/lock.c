/* Waiting for a lock that is taken, and the list of held locks for assertions. */
#include "base/lock.h"

#include <sched.h>

#include "base/thread.h"

/* For the first naps, the holder is taken to have lost its core. After them it is likelier to be blocked. */
enum { SPINS = 200, YIELDS = 20, HOPEFUL_NAPS = 200 };

/* Nobody wakes a waiter, so it backs off. It ends up asleep, since a yield does not let a lower priority run. */
COLD bool lock_contended(spinlock *lock, uint64_t deadline) {
  uint64_t nap = 10 * MICROSECOND;
  for (uint64_t attempt = 0; load_relaxed(&lock->taken) || !lock_try(lock); attempt++) {
    if (attempt < SPINS) {
      cpu_relax();
    } else if (!time_left(deadline)) {
      return false;
    } else if (attempt < SPINS + YIELDS) {
      sched_yield();
    } else {
      thread_set_held_up(attempt < SPINS + YIELDS + HOPEFUL_NAPS);
      park_for(nap);
      thread_set_held_up(false);
      nap = MIN(2 * nap, MILLISECOND);
    }
  }
  return true;
}

#ifndef NDEBUG
static _Thread_local const spinlock *held[16];
static _Thread_local size_t held_count;

static size_t index_of(const spinlock *lock) {
  size_t index = 0;
  while (index < held_count && held[index] != lock) index++;
  return index;
}

bool lock_note_taken(const spinlock *lock) {
  if (load_relaxed(&lock->rank) != RANK_LONG) held[held_count++] = lock;
  return held_count < COUNT_OF(held);
}

bool lock_note_dropped(const spinlock *lock) {
  size_t index = index_of(lock);
  if (index == held_count) return load_relaxed(&lock->rank) == RANK_LONG && load_relaxed(&lock->taken);
  held[index] = held[--held_count];
  return true;
}

bool lock_is_in_order(const spinlock *lock) {
  for (size_t i = 0; i < held_count; i++) {
    if (held[i] == lock ||
        (load_relaxed(&lock->rank) != RANK_NONE && load_relaxed(&held[i]->rank) >= load_relaxed(&lock->rank)))
      return false;
  }
  return true;
}

bool lock_is_held(const spinlock *lock) { return index_of(lock) < held_count; }
bool lock_none_held(void) { return !held_count; }
#endif
