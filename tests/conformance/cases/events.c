/* Events: captures and holds. */
#include "conformance/kit/kit.h"

#define EXPECT_EVENT_PENDING(event) EXPECT_STATUS(WEIR_NOT_READY, weir_event_sync(event, A_MOMENT_NS))

CASE(E1, record_captures_earlier_work_only, CORE) {
  SCOPED_STREAM stream = new_stream();
  SCOPED_EVENT earlier = hold_stream(stream), event = recorded_event(stream), later = hold_stream(stream);
  EXPECT_STATUS(WEIR_NOT_READY, weir_event_query(event));
  LET_GO(earlier);
  OK(weir_event_sync(event, WEIR_FOREVER));
  EXPECT_PENDING(stream);
  LET_GO(later);
}

CASE(E1, record_on_an_idle_stream_stays_complete, CORE) {
  SCOPED_STREAM stream = new_stream();
  SCOPED_EVENT event = recorded_event(stream), later = hold_stream(stream);
  OK(weir_event_sync(event, WEIR_FOREVER));
  LET_GO(later);
}

CASE(E1, recording_again_replaces_the_capture, CORE) {
  SCOPED_STREAM held = new_stream(), idle = new_stream();
  SCOPED_EVENT hold = hold_stream(held), event = recorded_event(idle);
  OK(weir_event_sync(event, WEIR_FOREVER));
  OK(weir_event_record(event, held));
  EXPECT_EVENT_PENDING(event);
  OK(weir_event_record(event, idle));
  OK(weir_event_sync(event, WEIR_FOREVER));
  LET_GO(hold);
}

/* A stream, a thread and a callback that wait for one event. */
typedef struct waiters {
  weir_event event;
  weir_stream stream;
  background_call thread;
  witness called, told;
} waiters;

static void begin_waiting(waiters *self, weir_event event) {
  self->event = event;
  self->stream = new_stream();
  OK(weir_stream_wait_event(self->stream, event));
  witness_call(&self->called, self->stream);
  witness_event(&self->told, event);
  EXPECT_BLOCKS(&self->thread, sync_event, &self->event);
}

static void expect_still_waiting(waiters *self) {
  EXPECT_PENDING(self->stream);
  EXPECT_EQUAL(0, self->called.runs);
  EXPECT_EQUAL(0, self->told.runs);
  EXPECT_EQUAL(0, self->thread.outcome.runs);
}

static void expect_told(waiters *self, weir_status status, const char *message) {
  EXPECT_FAILURE(status, self->stream);
  EXPECT_MESSAGE(message);
  EXPECT_STATUS(status, background_join(&self->thread));
  EXPECT_MESSAGE(message);
  EXPECT_CALLBACK(status, &self->told);
  EXPECT_MESSAGE(message);
  EXPECT_EQUAL(status == WEIR_OK, self->called.runs);
  drop_stream(&self->stream);
}

CASE(E1, recording_again_frees_no_earlier_wait, CORE) {
  SCOPED_STREAM producer = new_stream(), idle = new_stream();
  SCOPED_EVENT hold = hold_stream(producer), event = recorded_event(producer);
  waiters all;
  begin_waiting(&all, event);
  OK(weir_event_record(event, idle));
  expect_still_waiting(&all);
  LET_GO(hold);
  expect_told(&all, WEIR_OK, "");
}

CASE(E1, recording_or_holding_again_lengthens_no_earlier_wait, CORE) {
  SCOPED_STREAM producer = new_stream();
  SCOPED_EVENT first = hold_stream(producer), event = recorded_event(producer);
  waiters all;
  begin_waiting(&all, event);
  SCOPED_EVENT second = hold_stream(producer);
  OK(weir_event_record(event, producer));
  OK(weir_event_hold(event));
  LET_GO(first);
  expect_told(&all, WEIR_OK, "");
  LET_GO(second);
}

CASE(E1, destroying_the_event_and_its_stream_changes_no_wait, CORE) {
  SCOPED_STREAM producer = new_stream();
  SCOPED_EVENT hold = hold_stream(producer), event = recorded_event(producer);
  waiters all;
  begin_waiting(&all, event);
  OK(weir_event_destroy(event));
  OK(weir_stream_destroy(producer));
  SCOPED_STREAM successor = new_stream();
  OK(run_as_host_function(successor, do_nothing, NULL));
  OK(weir_event_destroy(recorded_event(successor)));
  expect_still_waiting(&all);
  LET_GO(hold);
  expect_told(&all, WEIR_OK, "");
}

CASE(E1, streams_that_wait_for_each_other_do_not_deadlock, CORE) {
  SCOPED_STREAM a = new_stream(), b = new_stream();
  SCOPED_EVENT hold = hold_stream(a);
  static witness steps[100];
  for (size_t i = 0; i < COUNT(steps); i++) {
    weir_stream next = i % 2 ? b : a;
    OK(weir_stream_wait_stream(next, i % 2 ? a : b));
    OK(weir_stream_wait_stream(next, next));
    witness_call(&steps[i], next);
  }
  LET_GO(hold);
  FINISH(b);
  for (size_t i = 0; i < COUNT(steps); i++) EXPECT_EQUAL(steps[0].turn + i, steps[i].turn);
}

CASE(E2, unrecorded_event_is_complete, CORE) {
  SCOPED_STREAM stream = new_stream();
  SCOPED_EVENT plain = new_event(), timed = timing_event();
  witness told;
  OK(weir_event_query(plain));
  OK(weir_event_sync(timed, WEIR_FOREVER));
  OK(weir_stream_wait_event(stream, plain));
  OK(weir_stream_wait_event(stream, timed));
  witness_event(&told, plain);
  EXPECT_CALLBACK(WEIR_OK, &told);
  FINISH(stream);
}

CASE(E2, wait_before_the_first_record_waits_for_nothing, CORE) {
  SCOPED_STREAM stream = new_stream();
  SCOPED_EVENT event = new_event(), start = hold_stream(stream);
  OK(weir_stream_wait_event(stream, event));
  OK(weir_event_hold(event));
  LET_GO(start);
  FINISH(stream);
}

CASE(E2, new_event_inherits_nothing_from_a_destroyed_one, CORE) {
  for (int round = 0; round < 100; round++) {
    SCOPED_EVENT event = new_event();
    OK(weir_event_query(event));
    OK(weir_event_hold(event));
    if (round % 2) OK(weir_event_signal(event, WEIR_FAILED));
  }
}

CASE(E3, wait_across_devices_blocks_only_the_stream, CORE, .needs_peer = true) {
  SCOPED_STREAM producer = stream_on(target.peer);
  gate stuck;
  gate_stream(&stuck, producer);
  SCOPED_EVENT event = recorded_event(producer);
  waiters all;
  begin_waiting(&all, event);
  expect_still_waiting(&all);
  gate_fail(&stuck, BROKEN);
  expect_told(&all, BROKEN, "");
  EXPECT_FAILURE(BROKEN, producer);
}

CASE(E3, long_chain_of_waits_unwinds, CORE) {
  /* Deep enough to overflow a small stack if each wake-up called the next. */
  weir_stream previous = new_stream();
  SCOPED_EVENT hold = hold_stream(previous);
  for (int i = 0; i < (device_has(WEIR_CAP_NATIVE_QUEUES) ? 200 : 5000); i++) {
    weir_stream next = new_stream();
    OK(weir_stream_wait_stream(next, previous));
    drop_stream(&previous);
    previous = next;
  }
  EXPECT_PENDING(previous);
  LET_GO(hold);
  FINISH(previous);
  drop_stream(&previous);
}

CASE(E4, hold_is_pending_until_signalled, CORE) {
  SCOPED_EVENT hold = new_event();
  for (int round = 0; round < 2; round++) {
    waiters all;
    OK(weir_event_hold(hold));
    EXPECT_STATUS(WEIR_NOT_READY, weir_event_query(hold));
    begin_waiting(&all, hold);
    expect_still_waiting(&all);
    LET_GO(hold);
    OK(weir_event_query(hold));
    expect_told(&all, WEIR_OK, "");
  }
}

CASE(E4, waiters_get_the_signals_status_and_message, CORE) {
  SCOPED_EVENT hold = held_event();
  waiters all;
  begin_waiting(&all, hold);
  OK(weir_event_signal(hold, weir_fail(BROKEN, BROKEN_MESSAGE)));
  weir_fail(WEIR_FAILED, "something else");
  expect_told(&all, BROKEN, BROKEN_MESSAGE);
  SCOPED_STREAM late = new_stream();
  OK(weir_stream_wait_event(late, hold));
  EXPECT_FAILURE(BROKEN, late);
}

CASE(E4, not_ready_as_a_signal_counts_as_failed, CORE) {
  SCOPED_EVENT hold = held_event();
  waiters all;
  begin_waiting(&all, hold);
  OK(weir_event_signal(hold, WEIR_NOT_READY));
  expect_told(&all, WEIR_FAILED, "");
}

CASE(E4, destroying_a_hold_cancels_its_waiters, CORE) {
  weir_event hold = held_event();
  waiters all;
  begin_waiting(&all, hold);
  OK(weir_event_destroy(hold));
  expect_told(&all, WEIR_CANCELLED, "");
}

CASE(E4, recording_a_hold_cancels_its_waiters, CORE) {
  SCOPED_STREAM idle = new_stream();
  SCOPED_EVENT hold = held_event();
  waiters all;
  begin_waiting(&all, hold);
  OK(weir_event_record(hold, idle));
  expect_told(&all, WEIR_CANCELLED, "");
  OK(weir_event_sync(hold, WEIR_FOREVER));
  EXPECT_STATUS(WEIR_INVALID_ARGUMENT, weir_event_signal(hold, WEIR_OK));
}

CASE(E4, holding_again_cancels_only_the_earlier_waiters, CORE) {
  SCOPED_EVENT hold = held_event();
  waiters earlier, later;
  begin_waiting(&earlier, hold);
  OK(weir_event_hold(hold));
  begin_waiting(&later, hold);
  expect_told(&earlier, WEIR_CANCELLED, "");
  expect_still_waiting(&later);
  LET_GO(hold);
  expect_told(&later, WEIR_OK, "");
}

CASE(E4, signal_stands_when_the_event_is_reused, CORE) {
  SCOPED_STREAM stream = new_stream();
  gate stuck;
  gate_stream(&stuck, stream);
  weir_event hold = hold_stream(stream);
  LET_GO(hold);
  OK(weir_event_hold(hold));
  OK(weir_event_destroy(hold));
  gate_open(&stuck);
  FINISH(stream);
}

CASE(E4, only_a_hold_can_be_signalled, ARGUMENT) {
  SCOPED_STREAM stream = new_stream();
  SCOPED_EVENT fresh = new_event(), hold = hold_stream(stream), recorded = recorded_event(stream);
  EXPECT_STATUS(WEIR_INVALID_ARGUMENT, weir_event_signal(fresh, WEIR_OK));
  EXPECT_STATUS(WEIR_INVALID_ARGUMENT, weir_event_signal(recorded, WEIR_OK));
  EXPECT_EVENT_PENDING(recorded);
  LET_GO(hold);
  EXPECT_STATUS(WEIR_INVALID_ARGUMENT, weir_event_signal(hold, WEIR_FAILED));
  OK(weir_event_query(hold));
  FINISH(stream);
}
