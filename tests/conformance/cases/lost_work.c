/* Work that did not happen is never reported as OK. */
#include "conformance/kit/rows.h"

/* ---- Readers of a buffer (M8) ---- */

enum { SIZE = 64, HALF = SIZE / 2 };

/* A stream whose fill of that range is skipped. Nobody has seen its failure. */
static weir_stream failed_writer(weir_buffer buffer, size_t offset, size_t size) {
  weir_stream writer = new_stream();
  break_stream(writer);
  OK(weir_fill(writer, buffer, offset, size, "x", 1));
  return writer;
}

static weir_status outcome_of_reading(weir_buffer buffer) {
  SCOPED_STREAM reader = new_stream();
  OK(weir_stream_wait_buffer(reader, buffer, WEIR_READ));
  return weir_stream_sync(reader, WEIR_FOREVER);
}

/* Leaves nothing of the stream but what the buffer remembers. */
static void end_for_good(weir_stream failed) {
  OK(weir_stream_destroy(failed));
  (void)weir_device_sync(target.device, WEIR_FOREVER);
  OK(weir_device_trim(target.device));
}

CASE(M8, reader_inherits_the_failure_of_any_write, CORE) {
  for (int variant = 0; variant < 8; variant++) {
    SCOPED_STREAM healthy = new_stream();
    SCOPED_BUFFER buffer = new_buffer(SIZE);
    if (variant & 1) OK(weir_fill(healthy, buffer, HALF, HALF, "y", 1));
    SCOPED_STREAM failed = failed_writer(buffer, 0, HALF);
    if (variant & 2) EXPECT_FAILURE(BROKEN, failed);
    if (variant & 4) end_for_good(failed);
    if (!(variant & 1)) OK(weir_fill(healthy, buffer, HALF, HALF, "y", 1));
    EXPECT_STATUS(BROKEN, outcome_of_reading(buffer));
  }
}

CASE(M8, failure_goes_once_all_its_bytes_are_written_again, CORE) {
  for (int gone = 0; gone < 2; gone++) {
    SCOPED_STREAM healthy = new_stream();
    SCOPED_BUFFER buffer = new_buffer(SIZE);
    SCOPED_STREAM failed = failed_writer(buffer, 8, 24);
    if (gone) end_for_good(failed);
    OK(weir_fill(healthy, buffer, 0, 16, "y", 1));
    OK(weir_fill(healthy, buffer, 17, 40, "y", 1));
    EXPECT_STATUS(BROKEN, outcome_of_reading(buffer));
    OK(weir_upload(healthy, buffer, 16, "y", 1));
    OK(outcome_of_reading(buffer));
    (void)weir_stream_sync(failed, WEIR_FOREVER);
  }
}

CASE(M8, declared_write_repairs_only_a_failure_that_the_program_has_seen, CORE) {
  SCOPED_STREAM healthy = new_stream();
  SCOPED_BUFFER buffer = new_buffer(SIZE);
  SCOPED_STREAM failed = failed_writer(buffer, 0, HALF);
  OK(weir_buffer_use(buffer, healthy, WEIR_WRITE));
  EXPECT_STATUS(BROKEN, outcome_of_reading(buffer));
  OK(weir_buffer_use(buffer, healthy, WEIR_WRITE));
  OK(outcome_of_reading(buffer));
  EXPECT_FAILURE(BROKEN, failed);
}

CASE(M11, failed_rows_answer_for_their_whole_range, CORE) {
  const layout rows = {.extent = {2, 3, 1}, .dst = {8, {10, 0}}};
  SCOPED_STREAM healthy = new_stream(), failed = new_stream();
  SCOPED_BUFFER buffer = new_buffer(SIZE);
  break_stream(failed);
  OK(fill_rows(failed, buffer, rows, "x", 1));
  OK(weir_fill(healthy, buffer, 8, 21, "y", 1));
  EXPECT_STATUS(BROKEN, outcome_of_reading(buffer));
  OK(weir_fill(healthy, buffer, 29, 1, "y", 1));
  OK(outcome_of_reading(buffer));
  EXPECT_FAILURE(BROKEN, failed);
}

CASE(M11, rows_repair_only_a_failure_that_the_program_has_seen, CORE) {
  const layout rows = {.extent = {2, 2, 1}, .dst = {0, {HALF - 2, 0}}};
  SCOPED_STREAM healthy = new_stream();
  SCOPED_BUFFER buffer = new_buffer(SIZE);
  SCOPED_STREAM failed = failed_writer(buffer, 0, HALF);
  OK(fill_rows(healthy, buffer, rows, "y", 1));
  EXPECT_STATUS(BROKEN, outcome_of_reading(buffer));
  OK(fill_rows(healthy, buffer, rows, "y", 1));
  OK(outcome_of_reading(buffer));
  EXPECT_FAILURE(BROKEN, failed);
}

/* So many that the buffer forgets the uses which a later one stands for. */
CASE(M8, long_chain_of_writers_keeps_its_order_and_its_failure, CORE) {
  enum { WRITERS = 150, FAILING = 20 };
  for (int fails = 0; fails < 2; fails++) {
    SCOPED_STREAM first = new_stream(), reader = new_stream();
    SCOPED_BUFFER buffer = new_buffer(WRITERS);
    SCOPED_EVENT hold = hold_stream(first);
    uint8_t expected[WRITERS];
    OK(weir_fill(first, buffer, 0, WRITERS, "?", 1));
    for (size_t i = 0; i < WRITERS; i++) {
      SCOPED_STREAM writer = new_stream();
      expected[i] = (uint8_t)i;
      OK(weir_stream_wait_buffer(writer, buffer, WEIR_WRITE));
      if (fails && i == FAILING) break_stream(writer);
      OK(weir_fill(writer, buffer, i, 1, &expected[i], 1));
    }
    OK(weir_stream_wait_buffer(reader, buffer, WEIR_READ));
    EXPECT_PENDING(reader);
    LET_GO(hold);
    if (fails) EXPECT_FAILURE(BROKEN, reader);
    if (!fails) expect_contents(reader, buffer, 0, expected, WRITERS, "what a chain of streams wrote");
  }
}

/* The stream that stands for the others is cancelled before the next wait for the buffer, or after it. */
CASE(M8, cancelled_stream_stands_for_none_that_it_waited_for, CORE) {
  for (int late = 0; late < 2; late++) {
    SCOPED_STREAM last = new_stream(), early = new_stream(), mender = new_stream(), waiter = new_stream();
    SCOPED_BUFFER buffer = new_buffer(SIZE);
    SCOPED_EVENT hold = held_event();
    for (int i = 0; i < 70; i++) {
      SCOPED_STREAM reader = new_stream();
      OK(weir_stream_wait_event(reader, hold));
      OK(weir_buffer_use(buffer, reader, WEIR_READ));
    }
    OK(weir_stream_wait_buffer(last, buffer, WEIR_WRITE));
    OK(weir_fill(last, buffer, 0, SIZE, "x", 1));
    if (late) OK(weir_stream_wait_buffer(early, buffer, WEIR_READ));
    OK(weir_stream_cancel(last));
    EXPECT_FAILURE(WEIR_CANCELLED, last);
    if (late) EXPECT_FAILURE(WEIR_CANCELLED, early);
    OK(weir_fill(mender, buffer, 0, SIZE, "y", 1));
    OK(weir_stream_wait_buffer(waiter, buffer, WEIR_WRITE));
    EXPECT_PENDING(waiter);
    LET_GO(hold);
    FINISH(waiter);
  }
}

/* The consumer's later waits begin after the writers that it knows, so one of those that writes again must be seen. */
CASE(M8, consumer_of_many_producers_waits_for_each_new_write, CORE) {
  weir_stream producers[150];
  SCOPED_STREAM consumer = new_stream(), newcomer = new_stream();
  SCOPED_BUFFER buffer = new_buffer(COUNT(producers));
  SCOPED_EVENT start = held_event();
  for (size_t i = 0; i < COUNT(producers); i++) {
    OK(weir_stream_wait_event(producers[i] = new_stream(), start));
    OK(weir_fill(producers[i], buffer, i, 1, "x", 1));
    OK(weir_stream_wait_buffer(consumer, buffer, WEIR_READ));
  }
  OK(weir_stream_wait_buffer(newcomer, buffer, WEIR_READ));
  EXPECT_PENDING(newcomer);
  SCOPED_EVENT again = hold_stream(producers[3]);
  OK(weir_fill(producers[3], buffer, 3, 1, "y", 1));
  OK(weir_stream_wait_buffer(consumer, buffer, WEIR_READ));
  LET_GO(start);
  FINISH(newcomer);
  EXPECT_PENDING(consumer);
  OK(weir_event_signal(again, BROKEN));
  EXPECT_FAILURE(BROKEN, consumer);
  for (size_t i = 0; i < COUNT(producers); i++) drop_stream(&producers[i]);
}

CASE(M8, stream_that_was_idle_for_long_is_waited_for_again, CORE) {
  weir_stream users[12];
  SCOPED_STREAM waiter = new_stream();
  SCOPED_BUFFER buffer = new_buffer(SIZE);
  for (size_t i = 0; i < COUNT(users); i++) OK(weir_fill(users[i] = new_stream(), buffer, i, 1, "x", 1));
  for (size_t i = 0; i < COUNT(users); i++) {
    OK(weir_device_sync(target.device, WEIR_FOREVER));
    OK(weir_stream_wait_buffer(waiter, buffer, WEIR_WRITE));
    SCOPED_EVENT hold = hold_stream(users[i]);
    OK(i % 2 ? weir_buffer_use(buffer, users[i], WEIR_READ) : weir_fill(users[i], buffer, i, 1, "y", 1));
    OK(weir_stream_wait_buffer(waiter, buffer, i % 2 ? WEIR_WRITE : WEIR_READ));
    EXPECT_PENDING(waiter);
    LET_GO(hold);
  }
  for (size_t i = 0; i < COUNT(users); i++) drop_stream(&users[i]);
}

/* ---- Another stream's cancellation (F5) ---- */

CASE(F5, work_lost_through_a_cancellation_is_an_unseen_failure, CORE) {
  for (int by_buffer = 0; by_buffer < 2; by_buffer++) {
    SCOPED_STREAM cancelled = named_stream("abandoned"), victim = named_stream("bystander");
    SCOPED_BUFFER buffer = new_buffer(SIZE);
    SCOPED_EVENT hold = hold_stream(cancelled);
    witness skipped;
    OK(weir_fill(cancelled, buffer, 0, SIZE, "x", 1));
    OK(by_buffer ? weir_stream_wait_buffer(victim, buffer, WEIR_READ) : weir_stream_wait_stream(victim, cancelled));
    witness_call(&skipped, victim);
    OK(weir_stream_destroy(victim));
    OK(weir_stream_cancel(cancelled));
    EXPECT_FAILURE(WEIR_CANCELLED, cancelled);
    OK(weir_stream_destroy(cancelled));
    EXPECT_STATUS(WEIR_CANCELLED, weir_device_sync(target.device, WEIR_FOREVER));
    EXPECT_MESSAGE("bystander");
    EXPECT_MESSAGE("abandoned");
    LET_GO(hold);
    EXPECT_EQUAL(0, skipped.runs);
    OK(weir_device_sync(target.device, WEIR_FOREVER));
  }
}

/* ---- Statuses that also mean that a call was refused ---- */

static const weir_status ambiguous[] = {WEIR_STALE_HANDLE, WEIR_WOULD_DEADLOCK, WEIR_CANCELLED,
                                        WEIR_FORKED,       WEIR_LIMIT_EXCEEDED, WEIR_OUT_OF_MEMORY};

CASE(D5, state_reports_a_failure_whatever_its_status, CORE) {
  for (size_t i = 0; i < 2 * COUNT(ambiguous); i++) {
    failure cause = {ambiguous[i / 2], BROKEN_MESSAGE};
    weir_state state;
    weir_stream compute, failing;
    OK(weir_state_create(target.device, NULL, &state));
    OK(weir_state_stream(state, WEIR_STATE_STREAM_COMPUTE, &compute));
    failing = compute;
    if (i % 2) OK(weir_state_begin_substream(state, compute, &failing));
    OK(weir_stream_call(failing, fail_with, &cause));
    if (i % 2) OK(weir_state_join_substream(state, failing));
    EXPECT_STATUS(cause.status, weir_state_sync(state, WEIR_FOREVER));
    EXPECT_MESSAGE(BROKEN_MESSAGE);
    EXPECT_STATUS(cause.status, weir_state_destroy(state, WEIR_FOREVER));
    EXPECT_EQUAL(0, object_counts().streams);
  }
}

CASE(D5, state_waits_for_a_stream_that_the_program_destroyed, CORE) {
  weir_state state;
  weir_stream compute;
  OK(weir_state_create(target.device, NULL, &state));
  OK(weir_state_stream(state, WEIR_STATE_STREAM_COMPUTE, &compute));
  SCOPED_EVENT hold = hold_stream(compute);
  OK(weir_stream_destroy(compute));
  EXPECT_STATUS(WEIR_NOT_READY, weir_state_sync(state, A_MOMENT_NS));
  LET_GO(hold);
  OK(weir_state_destroy(state, WEIR_FOREVER));
}

CASE(R2, failure_is_never_taken_for_a_release_all_that_did_nothing, CORE) {
  failure cause = {WEIR_WOULD_DEADLOCK, BROKEN_MESSAGE};
  OK(weir_stream_call(new_stream(), fail_with, &cause));
  EXPECT_STATUS(WEIR_FAILED, weir_registry_release_all(WEIR_FOREVER));
  EXPECT_MESSAGE(BROKEN_MESSAGE);
}
