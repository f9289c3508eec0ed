/* Waiting for a turn, and passing it on. */
#include "base/turn.h"

#include <pthread.h>

#include "base/park.h"

/* For this long, a running thread may take the turn ahead of the first waiter, which saves a sleep for each call. */
#define SLICE (250 * MICROSECOND)

typedef struct turn_waiter {
  list_link link;
  uintptr_t thread;
  park_word woken;
} turn_waiter;

static bool is_free_for(const turn *self, uintptr_t thread) { return !self->holder || self->holder == thread; }

static void wait_in_line(turn *self, uintptr_t thread, uint64_t deadline) {
  turn_waiter own = {.thread = thread};
  if (!self->waiters.first) self->first_since = clock_now();
  list_append(&self->waiters, &own.link);
  for (bool in_time = true; in_time && !is_free_for(self, thread);) {
    store_relaxed(&own.woken, 0);
    lock_drop(&self->lock);
    in_time = park_while(&own.woken, 0, deadline);
    lock_take(&self->lock);
  }
  if (self->waiters.first == &own.link) self->first_since = clock_now();
  list_remove(&self->waiters, &own.link);
  self->slow = !is_free_for(self, thread);
}

static bool take(turn *self, uint64_t timeout) {
  uintptr_t thread = (uintptr_t)pthread_self();
  assert(lock_none_held());
  lock_take(&self->lock);
  if (!is_free_for(self, thread) && (timeout == NEVER || (timeout && !self->slow)))
    wait_in_line(self, thread, clock_after(timeout));
  bool taken = is_free_for(self, thread);
  if (taken) self->holder = thread;
  self->depth += taken;
  lock_drop(&self->lock);
  return taken;
}

void turn_sleep(turn *self) { (void)take(self, NEVER); }

static void (*around_sleep)(turn *awaited) = turn_sleep;

void turn_around_sleep(void (*sleep)(turn *awaited)) { around_sleep = sleep; }

bool turn_await(turn *self, uint64_t timeout) {
  if (timeout != NEVER) return take(self, timeout);
  if (!take(self, 0)) around_sleep(self);
  return true;
}

void turn_pass_on(turn *self) {
  park_word *to_wake = NULL;
  lock_take(&self->lock);
  assert(self->holder == (uintptr_t)pthread_self());
  if (!--self->depth) {
    turn_waiter *first = self->waiters.first ? CONTAINER_OF(self->waiters.first, turn_waiter, link) : NULL;
    self->holder = first && clock_now() - self->first_since >= SLICE ? first->thread : 0;
    self->slow = false;
    if (first && !atomic_exchange(&first->woken, 1)) to_wake = &first->woken;
  }
  lock_drop(&self->lock);
  if (to_wake) park_wake(to_wake);
}
