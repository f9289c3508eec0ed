/* Host code that submits to a stream's native queue. */
#include "conformance/kit/native.h"

/* A native task that copies, as a vendor's library would, straight to the queue that it is given. */
typedef struct submission {
  weir_stream direct;
  weir_buffer dst, src;
  size_t size;
  void *native;
  weir_status status;
  atomic_int runs;
  witness cleaned;
} submission;

static weir_status submit_copy(void *native, void *arg) {
  submission *self = arg;
  self->native = native;
  self->runs++;
  if (self->size) TRY(weir_copy(self->direct, self->dst, 0, self->src, 0, self->size));
  if (self->size) TRY(weir_stream_flush(self->direct, 0));
  return self->status == WEIR_OK ? WEIR_OK : weir_fail(self->status, BROKEN_MESSAGE);
}

static void note_cleanup(weir_status status, void *arg) { witness_callback(status, &((submission *)arg)->cleaned); }

static void submit(weir_stream stream, submission *self) {
  witness_init(&self->cleaned);
  weir_task task = {
      .size = sizeof task, .name = "dredger", .native_fn = submit_copy, .cleanup = note_cleanup, .arg = self};
  OK(weir_stream_submit(stream, &task));
}

static submission copy_of(weir_stream direct, mirror *dst, const mirror *src) {
  memcpy(dst->model, src->model, src->size);
  return (submission){.direct = direct, .dst = dst->buffer, .src = src->buffer, .size = src->size};
}

CASE(C5, native_task_submits_in_its_turn_without_waiting_for_the_device, CORE, NATIVE) {
  need_queues(1);
  need_any_thread();
  SCOPED_STREAM stream = new_stream(), direct = wrapper_of(stream);
  for (trial t = trial_begin(); trial_next(&t);) {
    trial_occupy(&t, stream);
    mirror_copy_all(stream, &t.middle, &t.source);
    submission task = copy_of(direct, &t.result, &t.middle);
    submit(stream, &task);
    mirror_copy_all(stream, &t.source, &t.result);
    FLUSH(stream);
    trial_confirm(&t);
    EXPECT_EQUAL(1, task.runs);
    EXPECT(task.native == native_of(stream), "expected a native task to get its stream's native queue");
    EXPECT_CALLBACK(WEIR_OK, &task.cleaned);
    expect_result(&t);
    mirror_check(stream, &t.source);
  }
}

CASE(C5, native_task_waits_behind_a_hold, CORE, NATIVE) {
  need_queues(1);
  need_any_thread();
  SCOPED_STREAM stream = new_stream(), direct = wrapper_of(stream);
  SCOPED_MIRROR first = new_mirror(KIB), second = new_mirror(KIB);
  SCOPED_EVENT hold = hold_stream(stream);
  mirror_fill(stream, &first, 0, KIB, 8);
  submission task = copy_of(direct, &second, &first);
  submit(stream, &task);
  mirror_fill(stream, &first, 0, KIB, 8);
  EXPECT_PENDING(stream);
  EXPECT_EQUAL(0, task.runs);
  LET_GO(hold);
  mirror_check(stream, &second);
  EXPECT_CALLBACK(WEIR_OK, &task.cleaned);
}

CASE(C5, failed_native_task_is_told_after_what_it_submitted, CORE, NATIVE) {
  need_queues(1);
  need_any_thread();
  for (trial t = trial_begin(); trial_next(&t);) {
    SCOPED_STREAM stream = new_stream(), direct = wrapper_of(stream);
    trial_occupy(&t, stream);
    submission task = copy_of(direct, &t.result, &t.source), skipped = {0};
    task.status = BROKEN;
    submit(stream, &task);
    submit(stream, &skipped);
    trial_confirm(&t);
    EXPECT_FAILURE(BROKEN, stream);
    EXPECT_MESSAGE(BROKEN_MESSAGE);
    EXPECT_MESSAGE("dredger");
    expect_result(&t);
    EXPECT_CALLBACK(BROKEN, &task.cleaned);
    EXPECT_CALLBACK(BROKEN, &skipped.cleaned);
    EXPECT_EQUAL(0, skipped.runs);
  }
}

typedef struct reentry {
  weir_stream own, held;
  weir_buffer buffer;
} reentry;

static weir_status queue_but_not_wait(void *native, void *arg) {
  (void)native;
  const reentry *self = arg;
  REQUIRE(WEIR_WOULD_DEADLOCK, weir_stream_sync(self->held, WEIR_FOREVER));
  REQUIRE(WEIR_WOULD_DEADLOCK, weir_stream_sync(self->own, WEIR_FOREVER));
  return weir_fill(self->own, self->buffer, 0, 8, "upstream", 8);
}

CASE(C5, native_task_may_queue_on_its_own_stream_but_not_wait, CORE, NATIVE) {
  need_any_thread();
  SCOPED_STREAM own = new_stream(), held = new_stream();
  SCOPED_BUFFER buffer = new_buffer(8);
  SCOPED_EVENT hold = hold_stream(held);
  reentry state = {own, held, buffer};
  OK(weir_stream_submit(own, &(weir_task){.size = sizeof(weir_task), .native_fn = queue_but_not_wait, .arg = &state}));
  FINISH(own);
  expect_contents(own, buffer, 0, "upstream", 8, "a fill that a native task queued");
  LET_GO(hold);
  FINISH(held);
}

CASE(C5, native_task_is_refused_where_the_driver_has_one_thread, CORE, NATIVE) {
  NEED_FLAG(WEIR_PLUGIN_ONE_THREAD);
  SCOPED_STREAM stream = new_stream();
  submission task = {0};
  weir_task refused = {.size = sizeof refused, .native_fn = submit_copy, .arg = &task};
  EXPECT_STATUS(WEIR_UNSUPPORTED, weir_stream_submit(stream, &refused));
  FINISH(stream);
  EXPECT_EQUAL(0, task.runs);
}
