/* How a wait for other ranks spins, then sleeps, and ends. */
#include "comm/patience.h"

#include <sched.h>

#include "device/queue_supply.h"
#include "sched/spin.h"

/* A wait that keeps its core polls this often between looks at the clock. A small collective is done before the first.
 */
enum { QUICK_POLLS = 32 };

/* MPI moves data only while it is polled. So a wait keeps its core for about the time of one piece, unless other jobs
 * want the worker; it yields, since the awaited rank may be waiting for this core. */
#define BUSY_TIME (2 * MILLISECOND)

weir_status patience_may_go_on(const patience *self) {
  const failure *cancellation = self->owner ? load_acquire(&self->owner->cancellation) : NULL;
  TRY(comm_check_usable(self->comm));
  TRY(device_check_usable(self->comm->resource.device));
  return cancellation ? error_set(cancellation->status, "%s", cancellation->message) : WEIR_OK;
}

static weir_status reason_to_stop(const patience *self, uint64_t waited) {
  TRY(patience_may_go_on(self));
  if (waited < self->comm->timeout) return WEIR_OK;
  return error_set(WEIR_TIMED_OUT, "timed out after %g s in which nothing moved; another rank is late, stuck or gone",
                   (double)self->comm->timeout / (double)SECOND);
}

weir_status patience_pause(patience *self) {
  TRY(life_check());
  if (self->polls < QUICK_POLLS) {
    self->polls++;
    return WEIR_OK;
  }
  uint64_t now = clock_now();
  if (!self->still_since) self->still_since = now;
  uint64_t waited = now - self->still_since;
  TRY(reason_to_stop(self, waited));
  if (waited < SPIN_TIME || (waited < BUSY_TIME && !pool_has_ready_jobs())) {
    (void)sched_yield();
    self->polls = 0;
  } else if (self->scope) {
    if (wait_nap(self->scope, spin_poll_interval(waited)) != WEIR_OK)
      return wait_explain(WEIR_INTERRUPTED, "another rank has yet to answer");
  } else {
    park_for(spin_poll_interval(waited));
  }
  return life_check();
}

static weir_status pause_for_queue(void *waiting, bool is_first) {
  if (is_first) patience_renew(waiting);
  weir_status status = patience_pause(waiting);
  return status == WEIR_OK ? WEIR_OK : error_prefix(status, "waiting for a queue of the device (S13)");
}

void patience_cover_queues(patience *self) { supply_poll_with(self ? pause_for_queue : NULL, self); }
