/* Claiming a queue for a stream, and giving it up. */
#include "device/side_queue.h"
#include "native/issue.h"
#include "sched/wait.h"

/* A queue must run dry before it changes hands, so shorter turns would leave the device idle more often. */
enum { OPERATIONS_IN_A_TURN = 256 };

static weir_stream_desc desc_of(const stream *owner) {
  return (weir_stream_desc){.size = sizeof(weir_stream_desc),
                            .name = owner->name ? owner->name : "",
                            .priority = owner->priority,
                            .role = owner->role,
                            .flags = owner->flags,
                            .max_pending = owner->max_pending};
}

static bool is_kept(const lease *own) { return load_relaxed(&own->keeper.kept); }

static bool has_spoiled_its_queue(native_queue *self) {
  bool has_failed = timeline_has_failed(&self->stream->timeline) || timeline_has_failed(&self->submitted);
  return atomic_exchange(&self->lease.spoiled, false) || has_failed;
}

/* ---- Giving a queue up ---- */

bool lease_give_up_if_recalled(native_queue *self) {
  lease *own = &self->lease;
  assert(lock_is_held(&self->stream->slot.lock));
  if (LIKELY(!own->recalled) || life_is_exiting()) return false;
  own->left = own->held;
  own->held = NULL;
  own->recalled = false;
  own->leaving = true;
  /* Only an operation that was held halfway leaves a marker open. */
  own->unplaced = self->open;
  own->lost_waits |= self->open && self->open->wait_count;
  self->open = NULL;
  timeline_retain(&self->stream->timeline);
  device_retain(self->device);
  return true;
}

static void give_back(deferred_work *handing_on, worker *runner) {
  (void)runner;
  native_queue *self = CONTAINER_OF(handing_on, native_queue, lease.handing_on);
  lease *own = &self->lease;
  bool spoiled = has_spoiled_its_queue(self);
  if (own->unplaced) {
    spoiled |= driver_drain_queue(self->device, own->left->handle, WEIR_OK) != WEIR_OK;
    for (uint32_t i = 0; i < own->unplaced->wait_count; i++) marker_release(own->unplaced->waits[i].marker);
    marker_release(own->unplaced);
  }
  supply_give_back(self->device, own->left, spoiled);
}

static void go_on(deferred_work *handing_on) {
  native_queue *self = CONTAINER_OF(handing_on, native_queue, lease.handing_on);
  stream *owner = self->stream;
  lock_take(&owner->slot.lock);
  bool waits = self->lease.waits_to_go;
  self->lease.leaving = self->lease.waits_to_go = false;
  lock_drop(&owner->slot.lock);
  if (waits) pool_submit(&owner->work.job);
  device_release(self->device);
  stream_release(owner);
}

static void work_finished(waiter *fired, worker *waker) {
  deferred_start(&CONTAINER_OF(fired, lease, finished)->handing_on, waker);
}

void lease_hand_on(native_queue *self) {
  point end = {&self->stream->timeline, load_acquire(&self->marked.reached)};
  if (point_poll(end) || !timeline_watch(end, &self->lease.finished)) work_finished(&self->lease.finished, NULL);
}

static void recall(timeline *borrower) {
  stream *owner = stream_of_timeline(borrower);
  native_queue *self = owner->native;
  lease *own = &self->lease;
  job *woken = NULL;
  bool given_up = false;
  lock_take(&owner->slot.lock);
  if (own->held && !is_kept(own) && !own->is_over) {
    own->recalled = true;
    store_relaxed(&own->unsure, true);
    given_up = own->resting && lease_give_up_if_recalled(self);
    /* This takes a caller that is in the driver through native_rest, and an idle stream gets a worker for that. */
    if (!own->resting) self->marker_owed = true;
    if (!own->resting) woken = queue_schedule(&owner->work);
  }
  lock_drop(&owner->slot.lock);
  if (given_up) lease_hand_on(self);
  if (woken) pool_submit(woken);
}

void lease_rest(native_queue *self) {
  native_burst_ends(self);
  lock_take(&self->stream->slot.lock);
  self->lease.resting = true;
  bool given_up = lease_give_up_if_recalled(self);
  lock_drop(&self->stream->slot.lock);
  if (given_up) lease_hand_on(self);
}

/* ---- Getting one ---- */

static void hold(native_queue *self, hardware_queue *given) {
  self->lease.held = given;
  self->handle = given->handle;
  self->exported = given->exported;
}

static void accept(native_queue *self, hardware_queue *given) {
  lease *own = &self->lease;
  stream *owner = self->stream;
  own->until = load_relaxed(&self->submitted.reached) + OPERATIONS_IN_A_TURN;
  lock_take(&owner->slot.lock);
  bool needed = !own->held; /* or else lease_keep has found one meanwhile */
  if (needed) {
    hold(self, given);
    own->recalled = !supply_lend(self->device, given, &owner->timeline, recall);
    store_release(&own->unsure, own->recalled);
    /* A new stream is idle, and has no submitter to see the recall. */
    if (own->recalled) self->marker_owed = true;
  }
  if (owner->work.scheduled) {
    lock_drop(&owner->slot.lock);
  } else {
    native_unlock(self);
  }
  if (!needed) supply_give_back(self->device, given, false);
}

bool lease_resume(native_queue *self) {
  lease *own = &self->lease;
  if (UNLIKELY(own->claiming)) {
    own->claiming = false;
    if (own->claim.answer) accept(self, own->claim.answer);
    return true;
  }
  if (LIKELY(!own->resting)) return true;
  lock_take(&self->stream->slot.lock);
  bool restarts = own->lost_waits;
  own->resting = own->lost_waits = false;
  lock_drop(&self->stream->slot.lock);
  if (restarts) self->stream->waits_done = 0;
  if (self->open) native_burst_begins(self);
  return !restarts;
}

static weir_status claim(native_queue *self) {
  lease *own = &self->lease;
  weir_stream_desc desc = desc_of(self->stream);
  own->claiming = true;
  weir_status status = supply_claim(self->device, &desc, &own->claim);
  if (status == WEIR_NOT_READY) return status;
  (void)lease_resume(self);
  if (status == WEIR_OK) return WEIR_OK;
  native_take_up_failures(self); /* so that a cancellation is the stream's failure */
  lock_take(&self->stream->slot.lock);
  bool found = own->held; /* by lease_keep, which may be why no other is left */
  return stream_unlock(self->stream, found && supply_has_no_more(status) ? WEIR_OK : status);
}

void lease_withdraw(timeline *line) {
  native_queue *self = stream_of_timeline(line)->native;
  if (!self->wrapped) supply_withdraw(self->device, &self->lease.claim);
}

void lease_recover(native_queue *self) {
  lease *own = &self->lease;
  if (self->wrapped) return;
  supply_restore(self->device, &own->claim);
  if (own->held || own->leaving) atomic_store(&own->spoiled, true);
  if (!own->held || is_kept(own)) return;
  own->recalled = true;
  own->until = 0;
  store_relaxed(&own->unsure, true);
}

weir_status lease_secure(native_queue *self) {
  lease *own = &self->lease;
  stream *owner = self->stream;
  const worker *runner = worker_of_thread();
  if (!runner || runner->current != &owner->work.job) return WEIR_NOT_READY;
  bool is_due = native_turn_is_over(self);
  native_mark(self);
  lock_take(&owner->slot.lock);
  bool given_up = is_due && lease_give_up_if_recalled(self);
  bool has_one = own->held;
  /* Work on another queue must not overtake what is still on the last. */
  bool waits = own->waits_to_go = own->leaving;
  lock_drop(&owner->slot.lock);
  if (given_up) lease_hand_on(self);
  return has_one ? WEIR_OK : waits ? WEIR_NOT_READY : claim(self);
}

/* ---- Keeping one ---- */

/* With the stream's lock. `*spare` becomes NULL if it is used. */
static bool try_to_keep(native_queue *self, hardware_queue **spare) {
  lease *own = &self->lease;
  hardware_queue *chosen = own->held ? own->held : *spare;
  if (!supply_keep(&own->keeper, chosen)) return false;
  if (chosen == *spare) hold(self, chosen);
  if (chosen == *spare) *spare = NULL;
  own->recalled = false;
  store_release(&own->unsure, false);
  return true;
}

static weir_status await_last_queue(native_queue *self) {
  wait_scope scope = {.timeout = WEIR_FOREVER};
  weir_status status = wait_for(&scope, (point){&self->stream->timeline, load_acquire(&self->marked.reached)});
  if (status == WEIR_OK) status = wait_for(&scope, deferred_started(DEFERRED_FREE));
  wait_end(&scope);
  return status == WEIR_OK ? WEIR_OK : wait_explain(status, "a queue (S13)");
}

static weir_status add_spare(native_queue *self) {
  weir_status status = supply_add_spare(self->device);
  if (!supply_has_no_more(status)) return status;
  return error_prefix(WEIR_LIMIT_EXCEEDED, "it cannot keep the last queue, which other streams share");
}

weir_status lease_keep(native_queue *self) {
  lease *own = &self->lease;
  stream *owner = self->stream;
  weir_stream_desc desc = desc_of(owner);
  hardware_queue *spare = NULL;
  weir_status status = WEIR_OK;
  while (status == WEIR_OK && (spare || (!is_kept(own) && !own->is_over))) {
    bool leaving = own->leaving;
    bool wanted = !is_kept(own) && !own->is_over && !leaving;
    bool refused = wanted && (own->held || spare) && !try_to_keep(self, &spare);
    bool lacks = wanted && !own->held && !refused;
    lock_drop(&owner->slot.lock);
    if (spare) supply_give_back(self->device, spare, false);
    spare = NULL;
    if (leaving) status = await_last_queue(self);
    if (refused) status = add_spare(self);
    if (lacks) status = supply_await(self->device, &desc, !wait_would_deadlock(), &spare);
    lock_take(&owner->slot.lock);
  }
  return status;
}

/* ---- Its start and end ---- */

weir_status lease_begin(native_queue *self, stream *owner) {
  weir_stream_desc desc = desc_of(owner);
  hardware_queue *made = NULL;
  weir_status status = supply_join(self->device, &desc, &made);
  self->lease = (lease){.unsure = true,
                        .keeper.owner = self->device,
                        .claiming = true,
                        .claim = {.waiting = &owner->work.job, .answer = made},
                        .finished.fire = work_finished,
                        .handing_on = {.kind = DEFERRED_FREE, .run = give_back, .done = go_on}};
  return status;
}

void lease_wind_up(native_queue *self) {
  assert(lock_is_held(&self->stream->slot.lock));
  if (!self->wrapped && !self->lease.is_over) supply_stop_claiming(self->device, self->lease.held);
  self->lease.is_over = true;
}

void lease_end(native_queue *self) { supply_leave(self->device, self->lease.held, has_spoiled_its_queue(self)); }
