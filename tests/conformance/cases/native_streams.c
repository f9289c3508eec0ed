/* Streams whose queue others can reach: wrapped ones, flushes and native tasks. Work that Weir cannot see from one
 * stream is submitted through a second stream on the same native queue. */
#include "conformance/kit/kit.h"

#define NATIVE .needs = WEIR_CAP_NATIVE_QUEUES
#define FLUSH(stream) OK(weir_stream_flush(stream, WEIR_FOREVER))

static void *native_of(weir_stream stream) {
  void *native;
  OK(weir_stream_native(stream, &native));
  return native;
}

static weir_stream wrapper_of(weir_stream owner) {
  weir_stream wrapper;
  OK(weir_stream_wrap(target.device, native_of(owner), NULL, &wrapper));
  return wrapper;
}

static void copy_when_busy(trial *t, weir_stream stream) {
  trial_occupy(t, stream);
  mirror_copy_all(stream, &t->middle, &t->source);
  mirror_copy_all(stream, &t->result, &t->middle);
  FLUSH(stream);
}

/* Reads on a stream of its own, which waits for no other. */
static void expect_result(const trial *t) {
  SCOPED_STREAM reader = new_stream();
  mirror_check(reader, &t->result);
}

CASE(S5, wrapper_is_described_and_listed, CORE, NATIVE) {
  SCOPED_STREAM owner = new_stream(), other = new_stream(), wrapper = {0};
  weir_stream_desc desc = {.size = sizeof desc, .name = "borrowed"};
  OK(weir_stream_wrap(target.device, native_of(owner), &desc, &wrapper));
  weir_stream_info info = stream_info(wrapper);
  EXPECT_EQUAL(1, info.wrapped);
  EXPECT_EQUAL(0, stream_info(owner).wrapped);
  EXPECT_CONTAINS(info.name, "borrowed");
  EXPECT(native_of(wrapper) == native_of(owner), "expected a wrapper to give the queue that it wraps");
  EXPECT(native_of(other) != native_of(owner), "expected two streams to have two native queues");
  weir_stream listed[4];
  size_t count;
  OK(weir_registry_streams(listed, COUNT(listed), &count));
  EXPECT_EQUAL(3, count);
  EXPECT_EQUAL(wrapper.id, listed[2].id);
}

/* Repeats the trial with `await` on one name as the only way to learn of work that came by the other. */
static void expect_unseen_work_covered(bool on_wrapper, void (*await)(weir_stream stream)) {
  SCOPED_STREAM owner = new_stream(), wrapper = wrapper_of(owner);
  for (trial t = trial_begin(); trial_next(&t);) {
    copy_when_busy(&t, on_wrapper ? owner : wrapper);
    trial_confirm(&t);
    await(on_wrapper ? wrapper : owner);
    expect_result(&t);
  }
}

static void await_stream(weir_stream stream) { FINISH(stream); }

static void poll_stream(weir_stream stream) {
  weir_status status;
  while ((status = weir_stream_query(stream)) == WEIR_NOT_READY) let_time_pass(20000);
  OK(status);
}

static void await_event(weir_stream stream) {
  SCOPED_EVENT event = recorded_event(stream);
  OK(weir_event_sync(event, WEIR_FOREVER));
}

static void await_waiter(weir_stream stream) {
  SCOPED_STREAM waiter = new_stream();
  OK(weir_stream_wait_stream(waiter, stream));
  FINISH(waiter);
}

static void await_host_function(weir_stream stream) { OK(run_as_host_function(stream, do_nothing, NULL)); }

#define COVERS PLUGIN, .checks = "P6, P13", .entries = "queue_wrap, queue_native, marker_record", NATIVE
CASE(S5, sync_covers_the_owners_work, COVERS) { expect_unseen_work_covered(true, await_stream); }
CASE(S5, query_covers_the_owners_work, COVERS) { expect_unseen_work_covered(true, poll_stream); }
CASE(S5, record_covers_the_owners_work, COVERS) { expect_unseen_work_covered(true, await_event); }
CASE(S5, wait_covers_the_owners_work, COVERS) { expect_unseen_work_covered(true, await_waiter); }
CASE(S5, host_function_follows_the_owners_work, COVERS) { expect_unseen_work_covered(true, await_host_function); }
CASE(S6, sync_covers_work_submitted_to_the_native_queue, COVERS) { expect_unseen_work_covered(false, await_stream); }

CASE(S5, owner_works_on_after_its_wrapper, PLUGIN, .checks = "P13", .entries = "queue_wrap, queue_unwrap", NATIVE) {
  SCOPED_STREAM owner = new_stream();
  for (trial t = trial_begin(); trial_next(&t);) {
    weir_stream wrapper = wrapper_of(owner);
    copy_when_busy(&t, wrapper);
    /* The driver has all of the work, so Weir holds none. */
    OK(weir_stream_destroy(wrapper));
    trial_confirm(&t);
    mirror_copy_all(owner, &t.source, &t.result);
    mirror_check(owner, &t.source);
  }
}

CASE(S5, wrapper_with_held_work_is_not_destroyed, CORE, NATIVE) {
  SCOPED_STREAM owner = new_stream(), wrapper = wrapper_of(owner);
  SCOPED_MIRROR data = new_mirror(KIB);
  SCOPED_EVENT hold = hold_stream(wrapper);
  mirror_fill(wrapper, &data, 0, 512, 4);
  EXPECT_STATUS(WEIR_NOT_READY, weir_stream_destroy(wrapper));
  mirror_fill(wrapper, &data, 256, 512, 8);
  FINISH(owner);
  LET_GO(hold);
  FLUSH(wrapper);
  OK(weir_stream_destroy(wrapper));
  EXPECT_STATUS(WEIR_STALE_HANDLE, weir_stream_query(wrapper));
  mirror_check(owner, &data);
}

CASE(S5, owner_may_destroy_its_queue_once_the_wrapper_is_gone, CORE, NATIVE) {
  for (trial t = trial_begin(); trial_next(&t);) {
    weir_stream owner = new_stream(), wrapper = wrapper_of(owner);
    copy_when_busy(&t, wrapper);
    SCOPED_EVENT done = recorded_event(wrapper);
    OK(weir_stream_destroy(wrapper));
    trial_confirm(&t);
    FINISH(owner);
    OK(weir_stream_destroy(owner));
    OK(weir_device_trim(target.device));
    /* Each of these would once have asked the queue for a marker. */
    SCOPED_STREAM waiter = new_stream();
    OK(weir_stream_wait_event(waiter, done));
    OK(weir_stream_wait_buffer(waiter, t.result.buffer, WEIR_WRITE));
    OK(weir_buffer_release(t.middle.buffer));
    mirror_check(waiter, &t.result);
  }
}

CASE(S5, failure_of_a_wrapper_spares_the_owner, CORE, NATIVE) {
  SCOPED_STREAM owner = new_stream(), wrapper = wrapper_of(owner);
  SCOPED_MIRROR data = new_mirror(KIB);
  break_stream(wrapper);
  EXPECT_FAILURE(BROKEN, wrapper);
  mirror_fill(owner, &data, 0, KIB, 4);
  mirror_check(owner, &data);
}

CASE(S5, default_stream_works_or_is_refused, PLUGIN, .checks = "P8, P13", .entries = "queue_wrap, queue_unwrap",
     NATIVE) {
  SCOPED_MIRROR data = new_mirror(KIB);
  for (int round = 0; round < 2; round++) {
    SCOPED_STREAM stream = {1};
    weir_status status = weir_stream_wrap(target.device, NULL, NULL, &stream);
    if (status == WEIR_UNSUPPORTED || status == WEIR_INVALID_ARGUMENT) {
      EXPECT_EQUAL(0, stream.id);
      return;
    }
    OK(status);
    mirror_fill(stream, &data, 0, KIB, 4);
    mirror_check(stream, &data);
  }
}

CASE(S5, native_calls_refuse_bad_arguments, ARGUMENT, NATIVE) {
  SCOPED_STREAM owner = new_stream();
  weir_stream gone = new_stream(), wrapper = {1};
  void *native = &native;
  OK(weir_stream_destroy(gone));
  EXPECT_STATUS(WEIR_STALE_HANDLE, weir_stream_native(gone, &native));
  EXPECT(!native, "expected a refused call to clear its output");
  EXPECT_STATUS(WEIR_STALE_HANDLE, weir_stream_flush(gone, 0));
  EXPECT_STATUS(WEIR_INVALID_ARGUMENT, weir_stream_native(owner, NULL));
  EXPECT_STATUS(WEIR_INVALID_ARGUMENT, weir_stream_wrap(target.device, native_of(owner), NULL, NULL));
  EXPECT_REFUSED(weir_stream_wrap((weir_device){0}, native_of(owner), NULL, &wrapper));
  EXPECT_EQUAL(0, wrapper.id);
}

CASE(S6, flush_does_not_wait_for_the_device, PLUGIN, .checks = "P5", .entries = "copy, marker_record", NATIVE) {
  SCOPED_STREAM stream = new_stream();
  for (trial t = trial_begin(); trial_next(&t);) {
    SCOPED_EVENT hold = hold_stream(stream);
    trial_occupy(&t, stream);
    LET_GO(hold);
    FLUSH(stream);
    trial_confirm(&t);
  }
}

CASE(S6, flush_waits_for_held_work_to_reach_the_queue, CORE, NATIVE) {
  SCOPED_STREAM owner = new_stream(), direct = wrapper_of(owner);
  SCOPED_MIRROR first = new_mirror(4 * KIB), second = new_mirror(4 * KIB);
  for (int round = 0; round < 20; round++) {
    SCOPED_EVENT hold = hold_stream(owner);
    for (size_t at = 0; at < first.size; at += 64) mirror_fill(owner, &first, at, 64, 8);
    EXPECT_STATUS(WEIR_NOT_READY, weir_stream_flush(owner, round ? 0 : A_MOMENT_NS));
    LET_GO(hold);
    FLUSH(owner);
    mirror_copy_all(direct, &second, &first);
    mirror_check(direct, &second);
  }
}

CASE(S6, flush_may_not_block_a_host_function, CORE, NATIVE) {
  SCOPED_STREAM held = new_stream(), stream = new_stream();
  SCOPED_BUFFER buffer = new_buffer(8);
  SCOPED_EVENT hold = hold_stream(held);
  OK(weir_fill(held, buffer, 0, 8, "x", 1));
  EXPECT_STATUS(WEIR_WOULD_DEADLOCK, run_as_host_function(stream, flush_stream, &held));
  LET_GO(hold);
  FINISH(held);
}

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
