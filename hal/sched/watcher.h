/* A thread that asks a driver about the work that somebody is waiting for, and sleeps while there is none. Drivers have
 * no wait with a timeout, and their callbacks can vanish after a fault. */
#ifndef SCHED_WATCHER_H
#define SCHED_WATCHER_H

#include "base/list.h"
#include "base/lock.h"
#include "base/park.h"
#include "base/thread.h"

typedef enum sighting { SAW_NOTHING, SAW_PROGRESS, SAW_THE_END } sighting;

typedef struct watched {
  list_link link;
  sighting (*look)(struct watched *self); /* after SAW_THE_END, the watcher does not touch it again */
} watched;

typedef struct watcher {
  spinlock lock;
  list added;
  bool stopping, asleep;
  park_word calls;
  thread thread;
} watcher;

weir_status watcher_start(watcher *self);

/* Joins the thread, once it has seen the end of everything. */
void watcher_stop(watcher *self);

void watcher_add(watcher *self, watched *added);

/* Whether the watcher of any device has something to poll. */
bool watchers_have_items(void);

/* A thread calls these before and after it asks a driver about work or waits there, so that an exit can wait for it to
 * come out. After watching_begin it must check life_is_exiting before it calls the driver. */
void watching_begin(void);
void watching_end(void);

/* Gives all such threads a moment to leave their drivers. */
void watchers_at_exit(void);
void watchers_after_fork(void);

#endif
