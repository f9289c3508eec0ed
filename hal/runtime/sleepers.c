/* Sleeps on a held event until another thread, with the object's lock, signals it. */
#include "runtime/sleepers.h"

#include "base/error.h"
#include "base/life.h"
#include "ops/event.h"
#include "sched/wait.h"

typedef struct sleeper {
  list_link link;
  weir_event event;
  uint64_t ticket;
  bool listed;
} sleeper;

weir_status sleepers_wait(list *sleepers, spinlock *lock, uint64_t ticket, uint64_t deadline, const char *what) {
  sleeper self = {.ticket = ticket, .listed = true};
  uint64_t timeout = time_left(deadline);
  if (life_is_exiting() || !timeout) return wait_explain(life_is_exiting() ? WEIR_CANCELLED : WEIR_NOT_READY, what);
  TRY(weir_event_create(0, &self.event));
  weir_status status = event_hold_internally(self.event);
  list_append(sleepers, &self.link);
  lock_drop(lock);
  if (status == WEIR_OK) status = weir_event_sync(self.event, timeout);
  /* A cancelled hold means that nothing can end the wait. If a shutdown destroyed the event instead, look again. */
  bool hopeless = status == WEIR_CANCELLED && !call_failed(status) && weir_event_query(self.event) == WEIR_CANCELLED;
  lock_take(lock);
  if (self.listed) list_remove(sleepers, &self.link);
  (void)weir_event_destroy(self.event);
  if (status == WEIR_OUT_OF_MEMORY || status == WEIR_LIMIT_EXCEEDED) return status;
  if (status == WEIR_INTERRUPTED) return wait_explain(status, what);
  if (hopeless && self.listed) return error_set(WEIR_CANCELLED, "a release-all or shutdown ended the wait: %s", what);
  /* Anything else means that a shutdown took the event. */
  return self.listed && (status == WEIR_NOT_READY || status == WEIR_WOULD_DEADLOCK) ? wait_explain(status, what)
                                                                                    : WEIR_OK;
}

void sleepers_wake(list *sleepers, uint64_t reached) {
  for (list_link *link = sleepers->first; link;) {
    sleeper *each = CONTAINER_OF(link, sleeper, link);
    link = link->next;
    if (each->ticket > reached) continue;
    list_remove(sleepers, &each->link);
    each->listed = false;
    (void)weir_event_signal(each->event, WEIR_OK);
  }
}
