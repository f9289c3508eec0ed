/* Threads that wait for something under an object's lock to change. Each waits on an event, so that its wait goes
 * through the hooks, ends at exit, and is refused in a host function, like any other. */
#ifndef RUNTIME_SLEEPERS_H
#define RUNTIME_SLEEPERS_H

#include <weir/event.h>

#include "base/clock.h"
#include "base/list.h"
#include "base/lock.h"

/* Called and returns with the lock, which lives in a slot. OK once it is worth looking again, if only at the handle;
 * else NOT_READY, WOULD_DEADLOCK, CANCELLED or INTERRUPTED, with `what` was awaited in the message. */
weir_status sleepers_wait(list *sleepers, spinlock *lock, uint64_t ticket, uint64_t deadline, const char *what);

/* With the lock: wakes those whose ticket is at most `reached`. */
void sleepers_wake(list *sleepers, uint64_t reached);

#endif
