/* Callbacks. */
#include "conformance/kit/kit.h"

CASE(C3, callback_runs_once_after_the_work_it_follows, CORE) {
  SCOPED_STREAM stream = new_stream();
  SCOPED_EVENT earlier = hold_stream(stream);
  witness called, told;
  witness_call(&called, stream);
  witness_notify(&told, stream);
  SCOPED_EVENT later = hold_stream(stream);
  EXPECT_STATUS(WEIR_NOT_READY, weir_stream_sync_callbacks(stream, A_MOMENT_NS));
  EXPECT_EQUAL(0, told.runs);
  LET_GO(earlier);
  EXPECT_CALLBACK(WEIR_OK, &told);
  EXPECT(called.runs == 1 && called.turn < told.turn, "expected the callback after the host function");
  LET_GO(later);
  OK(weir_registry_release_all(WEIR_FOREVER));
  EXPECT_EQUAL(1, told.runs);
}

CASE(C3, each_callback_gets_the_status_of_its_own_work, CORE) {
  SCOPED_STREAM stream = named_stream("spillway");
  gate stuck;
  witness before, after, late;
  /* The failure happens before any of them can run. */
  gate_callbacks(&stuck, stream);
  OK(weir_stream_call(stream, do_nothing, NULL));
  witness_notify(&before, stream);
  break_stream(stream);
  witness_notify(&after, stream);
  EXPECT_FAILURE(BROKEN, stream);
  witness_notify(&late, stream);
  gate_open(&stuck);
  EXPECT_CALLBACK(WEIR_OK, &before);
  EXPECT_CALLBACK(BROKEN, &after);
  EXPECT_CALLBACK(BROKEN, &late);
  EXPECT_CONTAINS(after.message, BROKEN_MESSAGE);
  EXPECT_CONTAINS(late.message, BROKEN_MESSAGE);
  EXPECT_CONTAINS(late.message, "spillway");
}

typedef struct guarded {
  pthread_mutex_t lock;
  sem_t began, ended;
} guarded;

static void take_the_lock(weir_status status, void *arg) {
  guarded *self = arg;
  (void)status;
  sem_post(&self->began);
  pthread_mutex_lock(&self->lock);
  pthread_mutex_unlock(&self->lock);
  sem_post(&self->ended);
}

CASE(C3, caller_may_hold_a_lock_that_callbacks_want, CORE) {
  static guarded state = {.lock = PTHREAD_MUTEX_INITIALIZER};
  sem_init(&state.began, 0, 0);
  sem_init(&state.ended, 0, 0);
  SCOPED_STREAM idle = new_stream(), cancelled = new_stream();
  SCOPED_EVENT complete = new_event(), signalled = held_event(), dropped = held_event(), hold = hold_stream(cancelled);
  pthread_mutex_lock(&state.lock);
  OK(weir_stream_notify(idle, take_the_lock, &state));
  OK(weir_event_notify(complete, take_the_lock, &state));
  OK(weir_event_notify(signalled, take_the_lock, &state));
  OK(weir_event_notify(dropped, take_the_lock, &state));
  OK(weir_stream_notify(cancelled, take_the_lock, &state));
  LET_GO(signalled);
  OK(weir_event_destroy(dropped));
  OK(weir_stream_cancel(cancelled));
  for (int i = 0; i < 5; i++) semaphore_wait(&state.began);
  SCOPED_MIRROR data = new_mirror(KIB);
  mirror_fill(idle, &data, 0, KIB, 2);
  mirror_check(idle, &data);
  pthread_mutex_unlock(&state.lock);
  for (int i = 0; i < 5; i++) semaphore_wait(&state.ended);
  EXPECT_FAILURE(WEIR_CANCELLED, cancelled);
  LET_GO(hold);
}

typedef struct nesting {
  weir_stream stream;
  weir_event complete;
  witness by_stream, by_event;
} nesting;

static weir_status ask_for_more_callbacks(void *arg) {
  nesting *self = arg;
  TRY(weir_stream_notify(self->stream, witness_callback, &self->by_stream));
  TRY(weir_event_notify(self->complete, witness_callback, &self->by_event));
  /* The stream's comes after this callback, and the event's cannot have had this thread yet. */
  bool nested = self->by_stream.runs || (self->by_event.runs && pthread_equal(self->by_event.thread, pthread_self()));
  return nested ? weir_fail(WEIR_FAILED, "a callback ran inside the callback that asked for it") : WEIR_OK;
}

CASE(C3, callback_asked_for_by_a_callback_does_not_nest, CORE) {
  SCOPED_STREAM stream = new_stream();
  SCOPED_EVENT complete = new_event();
  nesting self = {.stream = stream, .complete = complete};
  witness_init(&self.by_stream);
  witness_init(&self.by_event);
  OK(run_as_callback(stream, ask_for_more_callbacks, &self));
  EXPECT_CALLBACK(WEIR_OK, &self.by_stream);
  EXPECT_CALLBACK(WEIR_OK, &self.by_event);
}

CASE(C3, stuck_callback_holds_up_only_later_callbacks, CORE) {
  SCOPED_STREAM stream = new_stream(), waiter = new_stream();
  SCOPED_MIRROR data = new_mirror(KIB);
  gate stuck;
  witness next;
  gate_callbacks(&stuck, stream);
  witness_notify(&next, stream);
  mirror_upload(stream, &data, 0, KIB);
  OK(run_as_host_function(stream, do_nothing, NULL));
  OK(weir_stream_wait_stream(waiter, stream));
  mirror_check(waiter, &data);
  EXPECT_STATUS(WEIR_NOT_READY, weir_stream_sync_callbacks(stream, A_MOMENT_NS));
  EXPECT_EQUAL(0, next.runs);
  gate_open(&stuck);
  EXPECT_CALLBACK(WEIR_OK, &next);
}

CASE(C3, callbacks_of_one_stream_run_in_order, CORE) {
  static witness told[600];
  SCOPED_STREAM stream = new_stream();
  SCOPED_BUFFER buffer = new_buffer(64);
  for (size_t i = 0; i < COUNT(told); i++) {
    if (random_below(3) == 0) OK(weir_fill(stream, buffer, 0, 64, "x", 1));
    if (i == COUNT(told) / 2) break_stream(stream);
    witness_notify(&told[i], stream);
  }
  FINISH_CALLBACKS(stream);
  for (size_t i = 0; i < COUNT(told); i++) {
    EXPECT_CALLBACK(i < COUNT(told) / 2 ? WEIR_OK : BROKEN, &told[i]);
    EXPECT_EQUAL(told[0].turn + i, told[i].turn);
  }
  EXPECT_FAILURE(BROKEN, stream);
}

CASE(C3, every_callback_of_an_event_runs, CORE) {
  static witness told[100];
  SCOPED_STREAM stream = new_stream();
  SCOPED_EVENT hold = hold_stream(stream), event = recorded_event(stream);
  gate stuck;
  gate_init(&stuck);
  for (size_t i = 0; i < COUNT(told); i++) {
    if (i == COUNT(told) / 2) OK(weir_event_notify(event, gate_callback, &stuck));
    witness_event(&told[i], event);
  }
  LET_GO(hold);
  for (size_t i = 0; i < COUNT(told); i++) EXPECT_CALLBACK(WEIR_OK, &told[i]);
  gate_open(&stuck);
  OK(weir_shutdown(WEIR_FOREVER));
  reselect_device();
}

static weir_status use_the_stream_and_wait(void *arg) {
  weir_stream own = *(weir_stream *)arg, other;
  weir_buffer buffer;
  char seen[4] = "";
  TRY(weir_buffer_alloc(target.device, WEIR_MEMORY_DEVICE, 4, &buffer));
  TRY(weir_upload(own, buffer, 0, "ebb", 4));
  TRY(weir_stream_call(own, do_nothing, NULL));
  TRY(weir_stream_sync(own, WEIR_FOREVER));
  TRY(weir_stream_create(target.device, NULL, &other));
  TRY(weir_download(other, seen, buffer, 0, 4));
  TRY(weir_stream_notify(other, ignore_status, NULL));
  TRY(weir_stream_sync_callbacks(other, WEIR_FOREVER));
  TRY(weir_buffer_release(buffer));
  TRY(weir_stream_destroy(other));
  TRY(weir_stream_destroy(own));
  TRY(weir_device_sync(target.device, WEIR_FOREVER));
  TRY(weir_device_trim(target.device));
  return strcmp(seen, "ebb") == 0 ? WEIR_OK : weir_fail(WEIR_FAILED, "a round trip in a callback lost its data");
}

CASE(C3, callback_may_call_anything, CORE) {
  weir_stream stream = new_stream();
  OK(run_as_callback(stream, use_the_stream_and_wait, &stream));
}

static weir_status wait_for_itself(void *stream) {
  REQUIRE(WEIR_WOULD_DEADLOCK, weir_stream_sync_callbacks(*(weir_stream *)stream, WEIR_FOREVER));
  REQUIRE(WEIR_WOULD_DEADLOCK, weir_registry_release_all(WEIR_FOREVER));
  REQUIRE(WEIR_WOULD_DEADLOCK, weir_shutdown(WEIR_FOREVER));
  return WEIR_OK;
}

CASE(C3, callback_cannot_wait_for_itself, CORE) {
  SCOPED_STREAM stream = new_stream();
  OK(run_as_callback(stream, wait_for_itself, &stream));
  FINISH(stream);
}

static void try_shutdown(weir_status status, void *outcome) {
  (void)status;
  witness_callback(weir_shutdown(WEIR_FOREVER), outcome);
}

CASE(C3, callbacks_without_a_stream_cannot_shut_down, CORE) {
  static char host[8];
  SCOPED_EVENT complete = new_event();
  witness by_event, by_release;
  witness_init(&by_event);
  witness_init(&by_release);
  weir_buffer buffer;
  OK(weir_event_notify(complete, try_shutdown, &by_event));
  OK(weir_buffer_wrap(target.device, WEIR_MEMORY_PINNED, host, sizeof host, try_shutdown, &by_release, &buffer));
  OK(weir_buffer_release(buffer));
  EXPECT_CALLBACK(WEIR_WOULD_DEADLOCK, &by_event);
  EXPECT_CALLBACK(WEIR_WOULD_DEADLOCK, &by_release);
  OK(weir_event_query(complete));
}

CASE(C4, only_the_callback_sync_waits_for_callbacks, CORE) {
  SCOPED_STREAM stream = new_stream();
  gate stuck;
  gate_callbacks(&stuck, stream);
  FINISH(stream);
  OK(weir_device_sync(target.device, WEIR_FOREVER));
  EXPECT_STATUS(WEIR_NOT_READY, weir_stream_sync_callbacks(stream, A_MOMENT_NS));
  gate_open(&stuck);
  FINISH_CALLBACKS(stream);
  EXPECT(stuck.passed, "expected the sync to wait until the callback had returned");
}

CASE(C4, callback_sync_waits_for_nothing_else, CORE) {
  SCOPED_STREAM stream = new_stream(), other = new_stream();
  gate stuck;
  witness told;
  gate_callbacks(&stuck, other);
  witness_notify(&told, stream);
  SCOPED_EVENT later = hold_stream(stream);
  FINISH_CALLBACKS(stream);
  EXPECT_CALLBACK(WEIR_OK, &told);
  LET_GO(later);
  gate_open(&stuck);
  FINISH_CALLBACKS(other);
}
