/* What happens when a stream is full. */
#include "conformance/kit/rows.h"

enum { LIMIT = 8 };

static weir_stream small_stream(uint64_t flags) {
  return described_stream((weir_stream_desc){.max_pending = LIMIT, .flags = flags});
}

/* Queues host functions until `wanted` are accepted or one is refused. */
typedef struct producer {
  weir_stream stream;
  int wanted;
  atomic_int accepted, ran;
} producer;

static weir_status produce(void *arg) {
  producer *self = arg;
  for (; self->accepted < self->wanted; self->accepted++) TRY(weir_stream_call(self->stream, count_call, &self->ran));
  return WEIR_OK;
}

/* The stream is stopped by one operation, which may or may not count as pending. */
static void expect_filled_to(int limit, const producer *self) {
  EXPECT(self->accepted == limit || self->accepted == limit - 1, "expected room for %d operations, saw %d accepted",
         limit, self->accepted);
}

static void expect_accepted_work_runs(const producer *self) {
  FINISH(self->stream);
  EXPECT_EQUAL(self->accepted, self->ran);
}

CASE(S8, full_stream_makes_the_producer_wait, CORE) {
  SCOPED_STREAM stream = small_stream(0);
  producer work = {.stream = stream, .wanted = 10 * LIMIT};
  gate stuck;
  background_call thread;
  gate_stream(&stuck, stream);
  EXPECT_BLOCKS(&thread, produce, &work);
  EXPECT_PENDING(stream);
  expect_filled_to(LIMIT, &work);
  gate_open(&stuck);
  OK(background_join(&thread));
  expect_accepted_work_runs(&work);
}

CASE(S8, producer_waits_through_another_streams_host_function, CORE) {
  SCOPED_STREAM stream = small_stream(0), ahead = new_stream();
  producer work = {.stream = stream, .wanted = 2 * LIMIT};
  gate stuck;
  background_call thread;
  gate_stream(&stuck, ahead);
  OK(weir_stream_wait_stream(stream, ahead));
  /* A hold after the point waited for has no bearing on room. */
  SCOPED_EVENT later = hold_stream(ahead);
  EXPECT_BLOCKS(&thread, produce, &work);
  gate_open(&stuck);
  OK(background_join(&thread));
  expect_accepted_work_runs(&work);
  LET_GO(later);
}

CASE(S8, device_work_stays_within_the_limit, PLUGIN, .checks = "P5, P6",
     .entries = "copy, fill, marker_record, marker_query") {
  SCOPED_STREAM stream = small_stream(0);
  SCOPED_MIRROR src = new_mirror(64 * KIB), dst = new_mirror(64 * KIB);
  for (size_t i = 0; i < 256; i++) {
    mirror_fill(stream, &src, 0, src.size, 8);
    mirror_copy(stream, &dst, i * 256, &src, 0, 256);
    uint64_t pending = stream_info(stream).pending_operations;
    EXPECT(pending <= LIMIT, "expected at most %d operations pending, saw %ju", LIMIT, (uintmax_t)pending);
  }
  mirror_check(stream, &dst);
}

static weir_status produce_a_share(size_t index, void *arg) { return produce((producer *)arg + index); }

CASE(S8, producers_share_room_for_one, CORE) {
  SCOPED_STREAM stream = described_stream((weir_stream_desc){.max_pending = 1});
  producer shares[CREW];
  for (size_t i = 0; i < CREW; i++) shares[i] = (producer){.stream = stream, .wanted = 200};
  OK(run_crew(produce_a_share, shares));
  for (size_t i = 0; i < CREW; i++) expect_accepted_work_runs(&shares[i]);
}

CASE(S8, full_behind_a_hold_is_refused, CORE) {
  SCOPED_STREAM stream = small_stream(0);
  SCOPED_EVENT hold = hold_stream(stream);
  producer work = {.stream = stream, .wanted = 2 * LIMIT};
  EXPECT_STATUS(WEIR_LIMIT_EXCEEDED, produce(&work));
  expect_filled_to(LIMIT, &work);
  LET_GO(hold);
  expect_accepted_work_runs(&work);
  OK(produce(&work));
  expect_accepted_work_runs(&work);
}

CASE(S8, default_limit_is_the_documented_one, CORE) {
  SCOPED_STREAM stream = new_stream();
  SCOPED_EVENT hold = hold_stream(stream);
  producer work = {.stream = stream, .wanted = WEIR_MAX_PENDING + 1};
  EXPECT_STATUS(WEIR_LIMIT_EXCEEDED, produce(&work));
  expect_filled_to(WEIR_MAX_PENDING, &work);
  LET_GO(hold);
  expect_accepted_work_runs(&work);
}

CASE(S8, full_behind_a_distant_hold_is_refused, CORE) {
  SCOPED_STREAM stream = small_stream(0), between = new_stream(), held = new_stream();
  SCOPED_EVENT hold = hold_stream(held);
  OK(weir_stream_wait_stream(between, held));
  OK(weir_stream_wait_stream(stream, between));
  OK(weir_stream_destroy(between));
  producer work = {.stream = stream, .wanted = 2 * LIMIT};
  EXPECT_STATUS(WEIR_LIMIT_EXCEEDED, produce(&work));
  LET_GO(hold);
  expect_accepted_work_runs(&work);
}

CASE(S8, waiting_producer_is_refused_when_a_hold_is_reached, CORE) {
  SCOPED_STREAM stream = small_stream(0), ahead = new_stream();
  gate stuck;
  background_call thread;
  gate_stream(&stuck, ahead);
  SCOPED_EVENT hold = hold_stream(ahead);
  OK(weir_stream_wait_stream(stream, ahead));
  producer work = {.stream = stream, .wanted = 2 * LIMIT};
  /* It may also be refused at once, as the hold is already in its way. */
  background_start_and_block(&thread, produce, &work);
  gate_open(&stuck);
  EXPECT_STATUS(WEIR_LIMIT_EXCEEDED, background_join(&thread));
  LET_GO(hold);
  expect_accepted_work_runs(&work);
}

CASE(S8, stream_can_ask_to_be_refused, CORE) {
  SCOPED_STREAM stream = small_stream(WEIR_STREAM_FAIL_WHEN_FULL);
  gate stuck;
  gate_stream(&stuck, stream);
  producer work = {.stream = stream, .wanted = 2 * LIMIT};
  EXPECT_STATUS(WEIR_LIMIT_EXCEEDED, produce(&work));
  expect_filled_to(LIMIT, &work);
  gate_open(&stuck);
  expect_accepted_work_runs(&work);
}

static void expect_refusal_in(weir_status (*run_as)(weir_stream stream, weir_host_fn fn, void *arg)) {
  SCOPED_STREAM stream = small_stream(0), other = new_stream();
  gate stuck;
  gate_stream(&stuck, stream);
  producer work = {.stream = stream, .wanted = 2 * LIMIT};
  EXPECT_STATUS(WEIR_LIMIT_EXCEEDED, run_as(other, produce, &work));
  expect_filled_to(LIMIT, &work);
  gate_open(&stuck);
  expect_accepted_work_runs(&work);
}

CASE(S8, host_function_never_waits_for_room, CORE) { expect_refusal_in(run_as_host_function); }

CASE(S8, callback_never_waits_for_room, CORE) { expect_refusal_in(run_as_callback); }

CASE(S8, callbacks_count_towards_the_limit, CORE) {
  SCOPED_STREAM stream = small_stream(WEIR_STREAM_FAIL_WHEN_FULL);
  gate stuck;
  gate_callbacks(&stuck, stream);
  producer work = {.stream = stream};
  while (work.accepted <= LIMIT && weir_stream_notify(stream, count_callback, &work.ran) == WEIR_OK) work.accepted++;
  expect_filled_to(LIMIT, &work);
  EXPECT_STATUS(WEIR_LIMIT_EXCEEDED, weir_stream_notify(stream, count_callback, &work.ran));
  gate_open(&stuck);
  FINISH_CALLBACKS(stream);
  EXPECT_EQUAL(work.accepted, work.ran);
}

CASE(S8, work_and_callbacks_behind_a_hold_fill_it_together, CORE) {
  SCOPED_STREAM stream = small_stream(0);
  SCOPED_EVENT hold = hold_stream(stream);
  atomic_int notified = 0;
  for (int i = 0; i < LIMIT / 2; i++) OK(weir_stream_notify(stream, count_callback, &notified));
  producer work = {.stream = stream, .wanted = LIMIT};
  EXPECT_STATUS(WEIR_LIMIT_EXCEEDED, produce(&work));
  expect_filled_to(LIMIT / 2, &work);
  LET_GO(hold);
  expect_accepted_work_runs(&work);
  FINISH_CALLBACKS(stream);
  EXPECT_EQUAL(LIMIT / 2, notified);
}

CASE(S8, producer_waits_for_callbacks_that_are_ahead_of_a_hold, CORE) {
  SCOPED_STREAM stream = small_stream(0);
  gate stuck;
  background_call thread;
  gate_callbacks(&stuck, stream);
  atomic_int notified = 0;
  for (int i = 0; i < LIMIT / 2; i++) OK(weir_stream_notify(stream, count_callback, &notified));
  SCOPED_EVENT hold = hold_stream(stream);
  await_standstill(stream);
  producer work = {.stream = stream, .wanted = LIMIT - 1};
  EXPECT_BLOCKS(&thread, produce, &work);
  gate_open(&stuck);
  OK(background_join(&thread));
  LET_GO(hold);
  expect_accepted_work_runs(&work);
  FINISH_CALLBACKS(stream);
  EXPECT_EQUAL(LIMIT / 2, notified);
}

CASE(S8, every_kind_of_operation_needs_room, CORE) {
  SCOPED_STREAM stream = small_stream(0);
  SCOPED_MIRROR data = new_mirror(64);
  SCOPED_EVENT hold = hold_stream(stream), timed = timing_event(), other_hold = held_event();
  producer work = {.stream = stream, .wanted = 2 * LIMIT};
  char host[8] = "refused";
  EXPECT_STATUS(WEIR_LIMIT_EXCEEDED, produce(&work));
  EXPECT_STATUS(WEIR_LIMIT_EXCEEDED, weir_upload(stream, data.buffer, 0, host, 8));
  EXPECT_STATUS(WEIR_LIMIT_EXCEEDED, weir_download(stream, host, data.buffer, 0, 8));
  EXPECT_STATUS(WEIR_LIMIT_EXCEEDED, weir_copy(stream, data.buffer, 0, data.buffer, 8, 8));
  EXPECT_STATUS(WEIR_LIMIT_EXCEEDED, weir_fill(stream, data.buffer, 0, 8, host, 8));
  EXPECT_STATUS(WEIR_LIMIT_EXCEEDED, weir_upload_staged(stream, data.buffer, 0, host, 8));
  const layout rows = {{2, 2, 1}, {0, {4, 0}}, {2, {4, 0}}};
  EXPECT_STATUS(WEIR_LIMIT_EXCEEDED, upload_rows(stream, data.buffer, data.noise, rows));
  EXPECT_STATUS(WEIR_LIMIT_EXCEEDED, download_rows(stream, (uint8_t *)host, data.buffer, rows));
  EXPECT_STATUS(WEIR_LIMIT_EXCEEDED, copy_rows(stream, data.buffer, data.buffer, rows));
  EXPECT_STATUS(WEIR_LIMIT_EXCEEDED, fill_rows(stream, data.buffer, rows, host, 2));
  EXPECT_STATUS(WEIR_LIMIT_EXCEEDED, weir_stream_wait_event(stream, other_hold));
  EXPECT_STATUS(WEIR_LIMIT_EXCEEDED, weir_stream_notify(stream, count_callback, &work.ran));
  EXPECT_STATUS(WEIR_LIMIT_EXCEEDED, weir_event_record(timed, stream));
  weir_task task = {.size = sizeof task, .host_fn = count_call, .cleanup = count_callback, .arg = &work.ran};
  EXPECT_STATUS(WEIR_LIMIT_EXCEEDED, weir_stream_submit(stream, &task));
  OK(weir_event_query(timed));
  LET_GO(hold);
  FINISH_CALLBACKS(stream);
  expect_accepted_work_runs(&work);
  mirror_check(stream, &data);
  expect_bytes("refused", host, 8, "the destination of a refused download");
}

CASE(S8, sync_record_and_destroy_need_no_room, CORE) {
  SCOPED_STREAM stream = small_stream(0);
  SCOPED_EVENT hold = hold_stream(stream);
  producer work = {.stream = stream, .wanted = 2 * LIMIT};
  EXPECT_STATUS(WEIR_LIMIT_EXCEEDED, produce(&work));
  EXPECT_PENDING(stream);
  SCOPED_EVENT done = recorded_event(stream);
  OK(weir_stream_destroy(stream));
  LET_GO(hold);
  OK(weir_event_sync(done, WEIR_FOREVER));
  EXPECT_EQUAL(work.accepted, work.ran);
}

CASE(S8, destroying_the_stream_under_a_waiting_producer_is_safe, CORE) {
  weir_stream stream = small_stream(0);
  producer work = {.stream = stream, .wanted = 2 * LIMIT};
  gate stuck;
  background_call thread;
  gate_stream(&stuck, stream);
  EXPECT_BLOCKS(&thread, produce, &work);
  OK(weir_stream_destroy(stream));
  gate_open(&stuck);
  EXPECT_STATUS(WEIR_STALE_HANDLE, background_join(&thread));
  OK(weir_device_sync(target.device, WEIR_FOREVER));
  EXPECT_EQUAL(work.accepted, work.ran);
}

CASE(S8, failed_stream_never_stays_full, CORE) {
  SCOPED_STREAM stream = small_stream(0);
  producer work = {.stream = stream, .wanted = 10 * LIMIT};
  gate stuck;
  background_call thread;
  gate_stream(&stuck, stream);
  EXPECT_BLOCKS(&thread, produce, &work);
  gate_fail(&stuck, BROKEN);
  OK(background_join(&thread));
  EXPECT_FAILURE(BROKEN, stream);
  EXPECT_EQUAL(0, work.ran);
}
