/* A lock for short sections, whose release is a plain store. All zero is unlocked. */
#ifndef BASE_LOCK_H
#define BASE_LOCK_H

#include "base/atomic.h"
#include "base/compiler.h"

typedef struct spinlock {
  _Atomic uint32_t taken;
} spinlock;

void lock_contended(spinlock *lock);

static inline bool lock_try(spinlock *lock) { return !atomic_exchange_explicit(&lock->taken, 1, memory_order_acquire); }

static inline void lock_take(spinlock *lock) {
  if (UNLIKELY(!lock_try(lock))) lock_contended(lock);
}

static inline void lock_drop(spinlock *lock) { store_release(&lock->taken, 0); }

#endif
