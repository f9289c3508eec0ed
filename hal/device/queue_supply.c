/* Making, lending, recalling and destroying a device's queues. */
#include "device/queue_supply.h"

#include <inttypes.h>
#include <stdlib.h>

#include "device/driver.h"
#include "sched/wait.h"

/* ---- With the lock ---- */

static uint32_t shareable(const queue_supply *self) { return self->made - self->kept; }

static void answer_claim(queue_supply *self, queue_claim *claim, hardware_queue *answer) {
  list_remove(&self->line, &claim->link);
  claim->answer = answer;
  store_release(&claim->in_line, false);
  if (claim->waiting) {
    pool_submit(claim->waiting);
  } else {
    park_wake(&claim->in_line);
  }
}

static bool answer_first(queue_supply *self, hardware_queue *answer) {
  list_link *first = self->line.first;
  if (first) answer_claim(self, CONTAINER_OF(first, queue_claim, link), answer);
  return first;
}

static void dismiss_line_if_hopeless(queue_supply *self) {
  while (!shareable(self) && answer_first(self, NULL)) continue;
}

static void end_loan(queue_supply *self, hardware_queue *held) {
  if (held->borrower) list_remove(&self->lent, &held->link);
  held->borrower = NULL;
}

static hardware_queue *pop_idle(queue_supply *self) {
  list_link *first = list_pop(&self->idle);
  return first ? CONTAINER_OF(first, hardware_queue, link) : NULL;
}

/* ---- These are called and return with the lock, and drop it meanwhile. ---- */

static weir_status create_in_driver(device *owner, const weir_stream_desc *stream, hardware_queue *made) {
  static const weir_stream_desc own = {.size = sizeof own, .name = "weir", .role = WEIR_ROLE_TRANSFER};
  if (!stream) stream = &own;
  TRY(owner->driver->queue_create_for ? DRIVER(owner, queue_create_for, stream, &made->handle)
                                      : DRIVER(owner, queue_create, stream->priority, &made->handle));
  made->exported = made->handle;
  weir_status status =
      owner->driver->queue_native ? DRIVER(owner, queue_native, made->handle, &made->exported) : WEIR_OK;
  if (status != WEIR_OK) DRIVER_RELEASE(owner, queue_destroy, made->handle);
  return status;
}

static weir_status check_room(const device *owner, uint32_t taken) {
  uint32_t most = owner->info.max_queues;
  if (!most || taken < most) return WEIR_OK;
  return device_error(owner, error_set(WEIR_LIMIT_EXCEEDED, "it has only %" PRIu32 " queues", most));
}

static weir_status make_in_turn(device *owner, const weir_stream_desc *stream, hardware_queue **out_queue,
                                bool *out_host_refused) {
  queue_supply *self = &owner->queues;
  TRY(check_room(owner, self->made + self->making));
  self->making++;
  lock_drop(&self->lock);
  hardware_queue *made = calloc(1, sizeof *made);
  *out_host_refused = !made;
  weir_status status = made ? create_in_driver(owner, stream, made) : error_no_memory("a queue");
  if (status != WEIR_OK) free(made);
  lock_take(&self->lock);
  self->making--;
  if (status == WEIR_OK) self->made++;
  if (status == WEIR_OK) *out_queue = made;
  return status;
}

/* The turn comes first, since a thread that has it may wait for all who are making a queue. */
static weir_status make(device *owner, const weir_stream_desc *stream, hardware_queue **out_queue,
                        bool *out_host_refused) {
  turn *plugin = life_is_exiting() ? NULL : device_turn(owner);
  TRY(check_room(owner, owner->queues.made));
  lock_drop(&owner->queues.lock);
  turn_take(plugin, NEVER);
  lock_take(&owner->queues.lock);
  weir_status status = make_in_turn(owner, stream, out_queue, out_host_refused);
  turn_drop(plugin);
  return status;
}

/* OK with a new queue; or, if the device has no more, with none so long as it has `enough` to share. */
static weir_status make_or_share(device *owner, const weir_stream_desc *stream, uint32_t enough,
                                 hardware_queue **out_queue) {
  queue_supply *self = &owner->queues;
  thread_error before;
  error_copy(&before, error_of_thread());
  *out_queue = NULL;
  for (uint32_t destroyed = self->destroyed;; destroyed = self->destroyed) {
    bool host_refused = false;
    weir_status status = make(owner, stream, out_queue, &host_refused);
    /* A host without memory cannot start the worker that hands a shared queue on, so a wait might never end. */
    if (host_refused || !supply_has_no_more(status)) return status;
    bool raced = self->making; /* another thread may be getting the last one, or be refused too */
    while (self->making && shareable(self) < enough) {
      lock_drop(&self->lock);
      park_for(20 * MICROSECOND);
      lock_take(&self->lock);
    }
    bool shares = shareable(self) >= enough;
    bool has_room = destroyed != self->destroyed || (raced && self->made < owner->info.max_queues);
    if (!shares && !has_room) return self->kept ? error_prefix(status, "streams keep every queue (S13)") : status;
    error_restore(&before);
    if (shares) return WEIR_OK;
  }
}

static void destroy(device *owner, hardware_queue *ended) {
  queue_supply *self = &owner->queues;
  lock_drop(&self->lock);
  DRIVER_RELEASE(owner, queue_destroy, ended->handle);
  if (ended->marker) DRIVER_RELEASE(owner, marker_destroy, ended->marker);
  free(ended);
  lock_take(&self->lock);
  self->made--;
  self->destroyed++;
  (void)answer_first(self, NULL); /* it can now make one */
  dismiss_line_if_hopeless(self);
}

/* All are recalled, since nothing tells whose work will end first. */
static void recall_all(queue_supply *self) {
  while (self->lent.first) {
    hardware_queue *each = CONTAINER_OF(self->lent.first, hardware_queue, link);
    timeline *borrower = timeline_retain(each->borrower);
    void (*recall)(timeline *) = each->recall;
    end_loan(self, each);
    lock_drop(&self->lock);
    recall(borrower);
    timeline_release(borrower);
    lock_take(&self->lock);
  }
}

/* ---- Without it ---- */

weir_status supply_join(device *owner, const weir_stream_desc *stream, hardware_queue **out_queue) {
  queue_supply *self = &owner->queues;
  lock_take(&self->lock);
  weir_status status = make_or_share(owner, stream, 1, out_queue);
  if (status == WEIR_OK) self->sharers++;
  lock_drop(&self->lock);
  return status;
}

void supply_stop_claiming(device *owner, hardware_queue *held) {
  queue_supply *self = &owner->queues;
  lock_take(&self->lock);
  if (held && held->kept) {
    held->kept = false;
    self->kept--;
  } else {
    self->sharers--;
  }
  lock_drop(&self->lock);
}

void supply_leave(device *owner, hardware_queue *held, bool spoiled) {
  queue_supply *self = &owner->queues;
  lock_take(&self->lock);
  if (held) end_loan(self, held);
  /* A stream that had given its queue back takes an idle one with it, or those would pile up. */
  if (!held && self->idle.first != self->idle.last) held = pop_idle(self);
  if (held && (spoiled || !answer_first(self, held))) destroy(owner, held);
  lock_drop(&self->lock);
}

weir_status supply_claim(device *owner, const weir_stream_desc *stream, queue_claim *claim) {
  queue_supply *self = &owner->queues;
  lock_take(&self->lock);
  claim->answer = pop_idle(self);
  weir_status status = claim->answer ? WEIR_OK : make_or_share(owner, stream, 1, &claim->answer);
  bool lacks = status == WEIR_OK && !claim->answer && !(claim->answer = pop_idle(self));
  if (lacks && claim->withdrawn) {
    status = error_set(WEIR_CANCELLED, "its stream was cancelled");
  } else if (lacks) {
    status = WEIR_NOT_READY;
    device_retain(owner); /* the claim may be answered, and its stream end, before the last recall returns */
    list_append(&self->line, &claim->link);
    store_relaxed(&claim->in_line, true);
    recall_all(self);
  }
  lock_drop(&self->lock);
  if (status == WEIR_NOT_READY) device_release(owner);
  return status;
}

void supply_withdraw(device *owner, queue_claim *claim) {
  lock_take(&owner->queues.lock);
  claim->withdrawn = true;
  if (load_relaxed(&claim->in_line)) answer_claim(&owner->queues, claim, NULL);
  lock_drop(&owner->queues.lock);
}

void supply_restore(device *owner, queue_claim *claim) {
  lock_take(&owner->queues.lock);
  claim->withdrawn = false;
  lock_drop(&owner->queues.lock);
}

static _Thread_local struct {
  supply_pause_fn *pause;
  void *arg;
} poller;

void supply_poll_with(supply_pause_fn *pause, void *arg) {
  poller.pause = pause;
  poller.arg = arg;
}

/* A failure has its message. Unless it is an interruption, it counts only if the claim is still in line. */
static weir_status await_answer(queue_claim *claim, bool may_wait) {
  for (bool is_first = true; poller.pause && load_acquire(&claim->in_line); is_first = false)
    TRY(poller.pause(poller.arg, is_first));
  if (may_wait && !poller.pause && wait_while_set(&claim->in_line) != WEIR_OK)
    return wait_explain(WEIR_INTERRUPTED, "a queue (S13)");
  if (!load_acquire(&claim->in_line)) return WEIR_OK;
  return wait_explain(may_wait ? WEIR_CANCELLED : WEIR_WOULD_DEADLOCK, "a queue (S13)");
}

weir_status supply_await(device *owner, const weir_stream_desc *stream, bool may_wait, hardware_queue **out_queue) {
  queue_supply *self = &owner->queues;
  for (*out_queue = NULL; !*out_queue;) {
    queue_claim claim = {0};
    weir_status status = supply_claim(owner, stream, &claim);
    if (status == WEIR_NOT_READY) {
      status = await_answer(&claim, may_wait);
      lock_take(&self->lock);
      bool answered = !load_relaxed(&claim.in_line);
      if (!answered) list_remove(&self->line, &claim.link);
      lock_drop(&self->lock);
      if (answered && status != WEIR_INTERRUPTED) status = WEIR_OK;
      if (status != WEIR_OK && claim.answer) supply_give_back(owner, claim.answer, false);
    }
    TRY(status);
    *out_queue = claim.answer;
  }
  return WEIR_OK;
}

bool supply_lend(device *owner, hardware_queue *held, timeline *borrower, void (*recall)(timeline *borrower)) {
  queue_supply *self = &owner->queues;
  lock_take(&self->lock);
  bool lent = !self->line.first;
  if (lent) {
    held->borrower = borrower;
    held->recall = recall;
    list_append(&self->lent, &held->link);
  }
  lock_drop(&self->lock);
  return lent;
}

void supply_give_back(device *owner, hardware_queue *held, bool spoiled) {
  queue_supply *self = &owner->queues;
  lock_take(&self->lock);
  end_loan(self, held);
  if (spoiled) {
    destroy(owner, held);
  } else if (!answer_first(self, held)) {
    list_prepend(&self->idle, &held->link);
  }
  lock_drop(&self->lock);
}

bool supply_keep(queue_keeper *keeper, hardware_queue *held) {
  queue_supply *self = &keeper->owner->queues;
  lock_take(&self->lock);
  bool kept = held->kept = shareable(self) > 1 || self->sharers == 1;
  if (kept) {
    end_loan(self, held);
    store_release(&keeper->kept, held);
    self->kept++;
    self->sharers--;
    dismiss_line_if_hopeless(self);
  }
  lock_drop(&self->lock);
  return kept;
}

weir_status supply_add_spare(device *owner) {
  hardware_queue *spare = NULL;
  lock_take(&owner->queues.lock);
  weir_status status = make_or_share(owner, NULL, 2, &spare);
  lock_drop(&owner->queues.lock);
  if (spare) supply_give_back(owner, spare, false);
  return status;
}

void supply_close(device *owner) {
  queue_supply *self = &owner->queues;
  lock_take(&self->lock);
  while (self->idle.first) destroy(owner, pop_idle(self));
  assert(!self->made && !self->sharers && !self->line.first);
  lock_drop(&self->lock);
}
