/* Release-all and shutdown cancel a hold only when no queued work can signal it any more (R2). */
#include "conformance/kit/kit.h"

/* Host code that waits at a gate, or for a hold, and then signals. */
typedef struct signaller {
  gate door;
  weir_event awaited, signalled;
  weir_status wait_status;
} signaller;

static weir_status signal_after_gate(void *arg) {
  signaller *self = arg;
  TRY(gate_host_fn(&self->door));
  return weir_event_signal(self->signalled, WEIR_OK);
}

static void call_back_after_gate(weir_status status, void *arg) { (void)status, (void)signal_after_gate(arg); }

static void hand_on_to_an_event(weir_status status, void *arg) {
  (void)status, (void)weir_event_notify(((signaller *)arg)->awaited, call_back_after_gate, arg);
}

static void signal_after_hold(weir_status status, void *arg) {
  signaller *self = arg;
  (void)status;
  self->wait_status = weir_event_sync(self->awaited, WEIR_FOREVER);
  (void)weir_event_signal(self->signalled, WEIR_OK);
}

enum { BY_HOST_FUNCTION, BY_CALLBACK, BY_EVENT_CALLBACK, BY_LATER_CALLBACK, BY_EXECUTOR, WAYS };

static void queue_signaller(int way, signaller *self, weir_executor executor) {
  weir_operation operation = {.size = sizeof operation, .launch = signal_after_gate, .arg = self};
  gate_init(&self->door);
  if (way == BY_HOST_FUNCTION) OK(weir_stream_call(new_stream(), signal_after_gate, self));
  if (way == BY_CALLBACK) OK(weir_stream_notify(new_stream(), call_back_after_gate, self));
  if (way == BY_EVENT_CALLBACK) OK(weir_event_notify(self->awaited, call_back_after_gate, self));
  if (way == BY_LATER_CALLBACK) OK(weir_stream_notify(new_stream(), hand_on_to_an_event, self));
  if (way == BY_EXECUTOR) OK(weir_executor_push(executor, &operation, NULL));
  gate_await(&self->door);
}

CASE(R2, hold_that_queued_work_may_signal_is_left_to_it, CORE) {
  weir_executor executor;
  OK(weir_executor_create(NULL, &executor));
  for (int way = 0; way < 2 * WAYS; way++) {
    weir_status (*tear_down)(uint64_t timeout) = way < WAYS ? weir_registry_release_all : weir_shutdown;
    weir_stream saver = new_stream();
    SCOPED_EVENT complete = new_event(), loaded = hold_stream(saver);
    signaller loader = {.awaited = complete, .signalled = loaded};
    witness saved;
    witness_call(&saved, saver);
    queue_signaller(way % WAYS, &loader, executor);
    EXPECT_STATUS(WEIR_NOT_READY, tear_down(A_MOMENT_NS));
    EXPECT(weir_event_query(loaded) == WEIR_NOT_READY, "expected the hold to be left for signaller %d", way);
    gate_open(&loader.door);
    OK(tear_down(WEIR_FOREVER));
    EXPECT_EQUAL(1, saved.runs);
    if (way >= WAYS) reselect_device();
  }
  OK(weir_executor_destroy(executor));
}

CASE(R2, callback_that_waits_for_a_hold_is_freed_first, CORE) {
  weir_stream saver = new_stream(), sleeper = new_stream();
  SCOPED_EVENT never = held_event(), loaded = hold_stream(saver);
  signaller loader = {.awaited = never, .signalled = loaded};
  witness saved;
  witness_call(&saved, saver);
  OK(weir_stream_notify(sleeper, signal_after_hold, &loader));
  OK(weir_registry_release_all(WEIR_FOREVER));
  EXPECT_STATUS(WEIR_CANCELLED, loader.wait_status);
  EXPECT_EQUAL(1, saved.runs);
}

CASE(R2, callback_behind_a_cancelled_hold_may_still_signal_another, CORE) {
  weir_stream saver = new_stream(), held = new_stream();
  SCOPED_EVENT complete = new_event(), loaded = hold_stream(saver), never = hold_stream(held);
  signaller loader = {.awaited = complete, .signalled = loaded};
  witness saved;
  witness_call(&saved, saver);
  OK(weir_stream_notify(held, signal_after_hold, &loader));
  OK(weir_registry_release_all(WEIR_FOREVER));
  EXPECT_STATUS(WEIR_CANCELLED, weir_event_query(never));
  EXPECT_EQUAL(1, saved.runs);
}

CASE(R3, only_shutdown_ends_the_wait_of_an_events_callback, CORE) {
  weir_event complete = new_event(), never = held_event();
  signaller sleeper = {.awaited = never, .signalled = held_event()};
  OK(weir_event_notify(complete, signal_after_hold, &sleeper));
  OK(weir_registry_release_all(WEIR_FOREVER));
  EXPECT_STATUS(WEIR_NOT_READY, weir_event_query(never));
  OK(weir_shutdown(WEIR_FOREVER));
  EXPECT_STATUS(WEIR_CANCELLED, sleeper.wait_status);
  reselect_device();
}

typedef struct permit_seeker {
  weir_state state;
  weir_status status;
} permit_seeker;

static void seek_permit(weir_status status, void *arg) {
  permit_seeker *self = arg;
  (void)status;
  self->status = weir_state_acquire_permit(self->state, WEIR_FOREVER);
}

CASE(R2, callback_that_waits_for_a_permit_in_vain_is_freed, CORE) {
  permit_seeker seeker = {0};
  OK(weir_state_create(target.device, &(weir_state_desc){.size = sizeof(weir_state_desc), .max_in_flight = 1},
                       &seeker.state));
  OK(weir_state_acquire_permit(seeker.state, 0));
  OK(weir_state_execute(seeker.state, seek_permit, &seeker));
  OK(weir_registry_release_all(WEIR_FOREVER));
  EXPECT_STATUS(WEIR_CANCELLED, seeker.status);
  OK(weir_state_destroy(seeker.state, WEIR_FOREVER));
}
