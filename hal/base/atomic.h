/* Short names for the memory orders. A bare atomic_* call is used only where sequential consistency is needed. */
#ifndef BASE_ATOMIC_H
#define BASE_ATOMIC_H

#include <assert.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#define load_relaxed(object) atomic_load_explicit(object, memory_order_relaxed)
#define load_acquire(object) atomic_load_explicit(object, memory_order_acquire)
#define store_relaxed(object, value) atomic_store_explicit(object, value, memory_order_relaxed)
#define store_release(object, value) atomic_store_explicit(object, value, memory_order_release)

/* Makes the atomic exchange just before it a full fence, which on x86 it already is. */
static inline void fence_after_exchange(void) {
#if defined(__x86_64__) || defined(__i386__)
  atomic_signal_fence(memory_order_seq_cst);
#else
  atomic_thread_fence(memory_order_seq_cst);
#endif
}

typedef _Atomic uint32_t refcount;

static inline void ref_take(refcount *refs) { atomic_fetch_add_explicit(refs, 1, memory_order_relaxed); }

/* Takes a reference unless the count is 0. The memory must be of a kind that is never freed, such as a slot. */
static inline bool ref_take_if_alive(refcount *refs) {
  uint32_t seen = load_relaxed(refs);
  while (seen && !atomic_compare_exchange_weak(refs, &seen, seen + 1)) {
  }
  return seen != 0;
}

/* True for the last reference. */
static inline bool ref_drop(refcount *refs) {
  assert(load_relaxed(refs) > 0);
  return atomic_fetch_sub_explicit(refs, 1, memory_order_acq_rel) == 1;
}

#endif
