/* weir_stream_cancel. Work is held or gated wherever it must be dropped, since what reached a driver may still run. */
#include "conformance/kit/kit.h"

CASE(S10, cancel_drops_held_work_and_its_wait, CORE) {
  SCOPED_STREAM stream = new_stream(), reader = new_stream();
  SCOPED_MIRROR data = new_mirror(KIB);
  SCOPED_EVENT hold = hold_stream(stream);
  witness called, told;
  OK(weir_fill(stream, data.buffer, 0, KIB, "x", 1));
  witness_call(&called, stream);
  witness_notify(&told, stream);
  SCOPED_EVENT after = recorded_event(stream);
  OK(weir_stream_cancel(stream));
  EXPECT_FAILURE(WEIR_CANCELLED, stream);
  EXPECT_STATUS(WEIR_CANCELLED, weir_event_sync(after, WEIR_FOREVER));
  EXPECT_CALLBACK(WEIR_CANCELLED, &told);
  LET_GO(hold);
  EXPECT_FAILURE(WEIR_CANCELLED, stream);
  EXPECT_EQUAL(0, called.runs);
  mirror_check(reader, &data);
}

CASE(S10, cancel_drops_every_wait, CORE) {
  SCOPED_STREAM stream = new_stream(), ahead = new_stream();
  gate stuck;
  gate_stream(&stuck, ahead);
  SCOPED_EVENT first = hold_stream(stream);
  OK(weir_stream_wait_stream(stream, ahead));
  SCOPED_EVENT last = hold_stream(stream);
  OK(weir_stream_cancel(stream));
  EXPECT_FAILURE(WEIR_CANCELLED, stream);
  LET_GO(first);
  LET_GO(last);
  gate_open(&stuck);
  FINISH(ahead);
}

CASE(S10, cancel_lets_a_running_host_function_finish_first, CORE) {
  SCOPED_STREAM stream = new_stream();
  gate stuck;
  witness called, told;
  gate_stream(&stuck, stream);
  witness_call(&called, stream);
  witness_notify(&told, stream);
  OK(weir_stream_cancel(stream));
  EXPECT_PENDING(stream);
  EXPECT_EQUAL(0, told.runs);
  gate_open(&stuck);
  EXPECT_FAILURE(WEIR_CANCELLED, stream);
  EXPECT_CALLBACK(WEIR_CANCELLED, &told);
  EXPECT_EQUAL(0, called.runs);
}

CASE(S10, cancel_fails_an_idle_stream_for_good, CORE) {
  SCOPED_STREAM stream = named_stream("millrace");
  OK(weir_stream_cancel(stream));
  OK(weir_stream_cancel(stream));
  EXPECT_FAILURE(WEIR_CANCELLED, stream);
  EXPECT_MESSAGE("millrace");
  witness called;
  witness_call(&called, stream);
  EXPECT_FAILURE(WEIR_CANCELLED, stream);
  EXPECT_EQUAL(0, called.runs);
  EXPECT_EQUAL(WEIR_CANCELLED, stream_info(stream).status);
}

CASE(S10, cancel_spares_work_that_was_done, CORE) {
  SCOPED_STREAM stream = new_stream(), waiter = new_stream();
  OK(weir_stream_call(stream, do_nothing, NULL));
  SCOPED_EVENT done = recorded_event(stream);
  FINISH(stream);
  OK(weir_stream_cancel(stream));
  EXPECT_FAILURE(WEIR_CANCELLED, stream);
  OK(weir_event_query(done));
  OK(weir_stream_wait_event(waiter, done));
  FINISH(waiter);
}

CASE(S10, cancel_keeps_an_earlier_failure, CORE) {
  SCOPED_STREAM stream = new_stream();
  break_stream(stream);
  EXPECT_FAILURE(BROKEN, stream);
  OK(weir_stream_cancel(stream));
  EXPECT_FAILURE(BROKEN, stream);
  EXPECT_MESSAGE(BROKEN_MESSAGE);
}

CASE(S10, cancel_reaches_waiters_but_not_fellow_waiters, CORE) {
  SCOPED_STREAM stream = new_stream(), fellow = new_stream(), waiter = new_stream();
  SCOPED_EVENT hold = hold_stream(stream);
  OK(weir_stream_wait_event(fellow, hold));
  OK(weir_stream_wait_stream(waiter, stream));
  background_call thread;
  EXPECT_BLOCKS(&thread, sync_stream, &stream);
  OK(weir_stream_cancel(stream));
  EXPECT_STATUS(WEIR_CANCELLED, background_join(&thread));
  EXPECT_FAILURE(WEIR_CANCELLED, waiter);
  EXPECT_PENDING(fellow);
  LET_GO(hold);
  FINISH(fellow);
}

static weir_status cancel_stream(void *stream) { return weir_stream_cancel(*(weir_stream *)stream); }

CASE(S10, host_function_cancels_its_own_stream, CORE) {
  SCOPED_STREAM stream = new_stream();
  SCOPED_EVENT hold = hold_stream(stream);
  witness called;
  OK(weir_stream_call(stream, cancel_stream, &stream));
  witness_call(&called, stream);
  LET_GO(hold);
  EXPECT_FAILURE(WEIR_CANCELLED, stream);
  EXPECT_EQUAL(0, called.runs);
}

static weir_status let_go(void *hold) { return weir_event_signal(*(weir_event *)hold, WEIR_OK); }

CASE(S10, cancel_racing_a_signal_runs_each_callback_once, CORE) {
  for (int round = 0; round < 200; round++) {
    SCOPED_STREAM stream = new_stream(), signaller = new_stream();
    SCOPED_EVENT hold = hold_stream(stream);
    witness called, told;
    witness_call(&called, stream);
    witness_notify(&told, stream);
    OK(weir_stream_call(signaller, let_go, &hold));
    for (uint64_t until = now_ns() + random_below(20000); now_ns() < until;) continue;
    OK(weir_stream_cancel(stream));
    EXPECT_FAILURE(WEIR_CANCELLED, stream);
    FINISH(signaller);
    FINISH_CALLBACKS(stream);
    EXPECT_EQUAL(1, told.runs);
    EXPECT(told.status == WEIR_CANCELLED || (told.status == WEIR_OK && called.runs == 1),
           "expected CANCELLED, or OK for work that ran; saw %s after %d runs", weir_status_name(told.status),
           called.runs);
  }
}
