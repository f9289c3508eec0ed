/* Host functions and tasks. */
#include "conformance/kit/kit.h"

CASE(C1, host_function_never_runs_on_a_callers_thread, CORE) {
  SCOPED_STREAM stream = new_stream();
  /* Queueing on an idle stream, signalling and syncing are each a temptation to run it in place. */
  for (int round = 0; round < 60; round++) {
    SCOPED_EVENT hold = round % 2 ? hold_stream(stream) : new_event();
    witness called;
    witness_call(&called, stream);
    if (round % 2) LET_GO(hold);
    FINISH(stream);
    EXPECT_EQUAL(1, called.runs);
    EXPECT(!pthread_equal(called.thread, pthread_self()), "expected a host function on a thread of the library");
  }
}

CASE(C1, host_function_holds_up_later_device_work, CORE) {
  SCOPED_STREAM stream = new_stream(), reader = new_stream();
  SCOPED_MIRROR data = new_mirror(KIB);
  gate stuck;
  gate_stream(&stuck, stream);
  OK(weir_fill(stream, data.buffer, 0, KIB, "x", 1));
  EXPECT_PENDING(stream);
  mirror_check(reader, &data);
  gate_open(&stuck);
  memset(data.model, 'x', KIB);
  mirror_check(stream, &data);
}

static void ignore_line(const char *line, void *unused) {
  (void)line;
  (void)unused;
}

CASE(C1, stuck_host_function_holds_no_lock, CORE) {
  SCOPED_STREAM stream = new_stream(), other = new_stream();
  SCOPED_BUFFER buffer = new_buffer(64);
  gate stuck;
  gate_init(&stuck);
  weir_arg touched = weir_arg_buffer(buffer, WEIR_WRITE);
  weir_task task = {
      .size = sizeof task, .host_fn = gate_host_fn, .arg = &stuck, .buffers = &touched, .buffer_count = 1};
  OK(weir_stream_submit(stream, &task));
  gate_await(&stuck);
  OK(weir_stream_call(stream, do_nothing, NULL));
  OK(weir_event_destroy(recorded_event(stream)));
  OK(weir_buffer_release(buffer_on(stream, 64)));
  OK(weir_stream_wait_buffer(other, buffer, WEIR_READ));
  OK(weir_registry_dump(ignore_line, NULL));
  OK(weir_buffer_release(buffer));
  OK(weir_device_trim(target.device));
  OK(weir_stream_destroy(stream));
  gate_open(&stuck);
  FINISH(other);
}

CASE(C1, any_status_but_ok_fails_the_stream, CORE) {
  static const weir_status statuses[] = {WEIR_INVALID_ARGUMENT, WEIR_STALE_HANDLE, WEIR_UNSUPPORTED,
                                         WEIR_OUT_OF_MEMORY,    WEIR_CANCELLED,    WEIR_FAILED};
  for (size_t i = 0; i < COUNT(statuses); i++) {
    SCOPED_STREAM stream = new_stream();
    failure cause = {statuses[i], "the paddle is jammed"};
    OK(weir_stream_call(stream, fail_with, &cause));
    EXPECT_FAILURE(statuses[i], stream);
    EXPECT_MESSAGE(cause.message);
  }
}

typedef struct scene {
  weir_stream own, other;
  weir_event hold, event;
  mirror *data;
  atomic_int count;
} scene;

static weir_status queue_on_both_streams(void *arg) {
  scene *self = arg;
  TRY(weir_fill(self->own, self->data->buffer, 0, self->data->size, "h", 1));
  TRY(weir_event_record(self->event, self->own));
  REQUIRE(WEIR_NOT_READY, weir_event_query(self->event));
  TRY(weir_stream_wait_event(self->other, self->event));
  return weir_stream_call(self->other, count_call, &self->count);
}

CASE(C2, host_function_queues_and_records, CORE) {
  SCOPED_STREAM own = new_stream(), other = new_stream();
  SCOPED_EVENT event = new_event();
  SCOPED_MIRROR data = new_mirror(KIB);
  scene self = {.own = own, .other = other, .event = event, .data = &data};
  OK(run_as_host_function(own, queue_on_both_streams, &self));
  memset(data.model, 'h', KIB);
  mirror_check(other, &data);
  EXPECT_EQUAL(1, self.count);
}

static weir_status queue_self_again(void *arg) {
  scene *self = arg;
  if (++self->count == 2000) return weir_event_signal(self->hold, WEIR_OK);
  return weir_stream_call(self->own, queue_self_again, self);
}

CASE(C2, host_function_queues_itself_and_signals, CORE) {
  SCOPED_STREAM own = new_stream(), other = new_stream();
  SCOPED_EVENT hold = hold_stream(other);
  scene self = {.own = own, .hold = hold};
  OK(weir_stream_call(own, queue_self_again, &self));
  FINISH(other);
  EXPECT_EQUAL(2000, self.count);
  FINISH(own);
}

static weir_status release_everything(void *arg) {
  scene *self = arg;
  TRY(weir_buffer_release(self->data->buffer));
  TRY(weir_event_destroy(self->event));
  TRY(weir_stream_destroy(self->own));
  REQUIRE(WEIR_STALE_HANDLE, weir_stream_query(self->own));
  return WEIR_OK;
}

CASE(C2, host_function_destroys_what_its_stream_still_uses, CORE) {
  weir_stream own = new_stream();
  SCOPED_MIRROR data = new_mirror(KIB);
  SCOPED_BYTES *seen = zeroed_bytes(KIB);
  SCOPED_EVENT start = hold_stream(own);
  scene self = {.own = own, .data = &data};
  witness told;
  OK(weir_stream_call(own, release_everything, &self));
  OK(weir_download(own, seen, data.buffer, 0, KIB));
  self.event = recorded_event(own);
  witness_event(&told, self.event);
  LET_GO(start);
  EXPECT_CALLBACK(WEIR_OK, &told);
  expect_bytes(data.model, seen, KIB, "a download from a buffer that a host function released");
}

static weir_status try_blocking_waits(void *arg) {
  scene *self = arg;
  REQUIRE(WEIR_WOULD_DEADLOCK, weir_stream_sync(self->own, WEIR_FOREVER));
  REQUIRE(WEIR_WOULD_DEADLOCK, weir_stream_sync(self->other, WEIR_FOREVER));
  REQUIRE(WEIR_WOULD_DEADLOCK, weir_stream_sync(self->other, A_MOMENT_NS));
  REQUIRE(WEIR_WOULD_DEADLOCK, weir_stream_flush(self->other, WEIR_FOREVER));
  REQUIRE(WEIR_WOULD_DEADLOCK, weir_stream_sync_callbacks(self->other, WEIR_FOREVER));
  REQUIRE(WEIR_WOULD_DEADLOCK, weir_event_sync(self->hold, WEIR_FOREVER));
  REQUIRE(WEIR_WOULD_DEADLOCK, weir_device_sync(target.device, WEIR_FOREVER));
  REQUIRE(WEIR_WOULD_DEADLOCK, weir_registry_release_all(WEIR_FOREVER));
  REQUIRE(WEIR_WOULD_DEADLOCK, weir_shutdown(WEIR_FOREVER));
  return WEIR_OK;
}

CASE(C2, waits_that_would_block_are_refused, CORE) {
  SCOPED_STREAM own = new_stream(), other = new_stream();
  SCOPED_EVENT hold = hold_stream(other);
  OK(weir_stream_call(other, do_nothing, NULL));
  OK(weir_stream_notify(other, ignore_status, NULL));
  scene self = {.own = own, .other = other, .hold = hold};
  OK(run_as_host_function(own, try_blocking_waits, &self));
  FINISH(own);
  LET_GO(hold);
  FINISH(other);
}

static weir_status try_waits_that_do_not_block(void *arg) {
  scene *self = arg;
  REQUIRE(WEIR_NOT_READY, weir_stream_query(self->own));
  REQUIRE(WEIR_NOT_READY, weir_event_sync(self->hold, 0));
  TRY(weir_stream_sync(self->other, WEIR_FOREVER));
  return weir_event_sync(self->event, WEIR_FOREVER);
}

CASE(C2, queries_and_finished_waits_are_allowed, CORE) {
  SCOPED_STREAM own = new_stream(), other = new_stream();
  OK(weir_stream_call(other, do_nothing, NULL));
  SCOPED_EVENT hold = held_event(), done = recorded_event(other);
  FINISH(other);
  scene self = {.own = own, .other = other, .hold = hold, .event = done};
  OK(run_as_host_function(own, try_waits_that_do_not_block, &self));
}

typedef struct job {
  witness body, cleanup;
  weir_status result;
} job;

static weir_status job_body(void *arg) {
  job *self = arg;
  weir_status result = self->result;
  witness_host_fn(&self->body);
  return result == WEIR_OK ? WEIR_OK : weir_fail(result, BROKEN_MESSAGE);
}

static void job_cleanup(weir_status status, void *arg) { witness_callback(status, &((job *)arg)->cleanup); }

/* Wipes the task and its name afterwards, as neither is needed after the call. */
static void submit_job(job *self, weir_stream stream, weir_status result) {
  char name[] = "dredging";
  witness_init(&self->body);
  witness_init(&self->cleanup);
  self->result = result;
  weir_task task = {.size = sizeof task, .name = name, .host_fn = job_body, .cleanup = job_cleanup, .arg = self};
  OK(weir_stream_submit(stream, &task));
  explicit_bzero(name, sizeof name);
  explicit_bzero(&task, sizeof task);
}

CASE(C5, cleanup_follows_its_task_in_callback_order, CORE) {
  SCOPED_STREAM stream = new_stream();
  gate stuck;
  job work;
  witness later;
  gate_callbacks(&stuck, stream);
  submit_job(&work, stream, WEIR_OK);
  witness_notify(&later, stream);
  FINISH(stream);
  EXPECT_EQUAL(1, work.body.runs);
  EXPECT_EQUAL(0, work.cleanup.runs);
  gate_open(&stuck);
  FINISH_CALLBACKS(stream);
  EXPECT_CALLBACK(WEIR_OK, &work.cleanup);
  EXPECT(work.cleanup.turn < later.turn, "expected a cleanup to run before a later callback");
}

CASE(C5, cleanup_gets_the_failure_of_its_task, CORE) {
  SCOPED_STREAM stream = new_stream();
  SCOPED_EVENT hold = hold_stream(stream);
  job work;
  submit_job(&work, stream, BROKEN);
  LET_GO(hold);
  EXPECT_CALLBACK(BROKEN, &work.cleanup);
  EXPECT_MESSAGE(BROKEN_MESSAGE);
  EXPECT_FAILURE(BROKEN, stream);
  EXPECT_MESSAGE("dredging");
}

CASE(C5, cleanup_runs_when_its_task_is_skipped, CORE) {
  SCOPED_STREAM failed = new_stream(), cancelled = new_stream();
  SCOPED_EVENT hold = hold_stream(cancelled);
  job after_failure, dropped;
  break_stream(failed);
  submit_job(&after_failure, failed, WEIR_OK);
  submit_job(&dropped, cancelled, WEIR_OK);
  OK(weir_stream_cancel(cancelled));
  EXPECT_CALLBACK(BROKEN, &after_failure.cleanup);
  EXPECT_CALLBACK(WEIR_CANCELLED, &dropped.cleanup);
  EXPECT_FAILURE(BROKEN, failed);
  EXPECT_FAILURE(WEIR_CANCELLED, cancelled);
  EXPECT_EQUAL(0, after_failure.body.runs + dropped.body.runs);
  LET_GO(hold);
}

static weir_status count_native_call(void *native_stream, void *counter) {
  (void)native_stream;
  return count_call(counter);
}

CASE(C5, native_tasks_are_unsupported_unless_declared, CORE, .lacks = WEIR_CAP_NATIVE_QUEUES) {
  SCOPED_STREAM stream = new_stream();
  atomic_int runs = 0;
  weir_task task = {.size = sizeof task, .native_fn = count_native_call, .cleanup = count_callback, .arg = &runs};
  EXPECT_STATUS(WEIR_UNSUPPORTED, weir_stream_submit(stream, &task));
  FINISH(stream);
  FINISH_CALLBACKS(stream);
  EXPECT_EQUAL(0, runs);
}

CASE(C5, task_needs_exactly_one_function, ARGUMENT) {
  SCOPED_STREAM stream = new_stream();
  atomic_int runs = 0;
  weir_task task = {.size = sizeof task, .cleanup = count_callback, .arg = &runs};
  EXPECT_STATUS(WEIR_INVALID_ARGUMENT, weir_stream_submit(stream, &task));
  task.host_fn = count_call;
  task.native_fn = count_native_call;
  EXPECT_STATUS(WEIR_INVALID_ARGUMENT, weir_stream_submit(stream, &task));
  FINISH(stream);
  FINISH_CALLBACKS(stream);
  EXPECT_EQUAL(0, runs);
}
