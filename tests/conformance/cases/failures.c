/* How failures are worded, where they spread, and who hears of them. */
#include "conformance/kit/kit.h"

CASE(F1, messages_name_the_call_the_object_and_the_cause, CORE) {
  SCOPED_STREAM stream = named_stream("headrace");
  SCOPED_BUFFER buffer = new_buffer(777);
  EXPECT_STATUS(WEIR_INVALID_ARGUMENT, weir_fill(stream, buffer, 0, 999, "x", 1));
  EXPECT_MESSAGE("weir_fill");
  EXPECT_MESSAGE("999");
  EXPECT_MESSAGE("777");
  break_stream(stream);
  EXPECT_FAILURE(BROKEN, stream);
  EXPECT_MESSAGE("weir_stream_sync");
  EXPECT_MESSAGE("headrace");
  EXPECT_MESSAGE(BROKEN_MESSAGE);
}

static weir_status fail_on_this_thread(void *unused) {
  (void)unused;
  if (*weir_last_error()) return weir_fail(WEIR_FAILED, "a new thread already had a message");
  return weir_stream_query((weir_stream){0}) == WEIR_OK ? WEIR_FAILED : WEIR_OK;
}

CASE(F1, message_survives_success_and_other_threads, CORE) {
  weir_fail(WEIR_FAILED, "mine");
  const char *message = weir_last_error();
  SCOPED_STREAM stream = new_stream();
  OK(run_on_new_thread(fail_on_this_thread, NULL));
  OK(weir_stream_call(stream, do_nothing, NULL));
  FINISH(stream);
  expect_bytes("mine", message, sizeof "mine", "the text of an earlier failure");
  expect_bytes("mine", weir_last_error(), sizeof "mine", "the latest failure");
}

CASE(F1, weir_fail_copies_its_message, CORE) {
  char text[] = "100%s full%n";
  EXPECT_STATUS(WEIR_UNAVAILABLE, weir_fail(WEIR_UNAVAILABLE, text));
  explicit_bzero(text, sizeof text);
  EXPECT_MESSAGE("100%s full%n");
  weir_fail(WEIR_FAILED, weir_last_error());
  EXPECT_MESSAGE("100%s full%n");
  SCOPED_BYTES *lengthy = zeroed_bytes(100000);
  memset(lengthy, 'w', 99999);
  weir_fail(WEIR_FAILED, (char *)lengthy);
  EXPECT_MESSAGE("wwwwwwww");
}

CASE(F1, every_status_has_a_name_and_a_meaning, CORE) {
#define CHECK_STATUS(name, value, meaning)                                                       \
  expect_bytes("WEIR_" #name, weir_status_name(value), sizeof "WEIR_" #name, "a status's name"); \
  if (weir_fail(value, NULL) != WEIR_OK) EXPECT_MESSAGE(meaning);
  WEIR_STATUS_MAP(CHECK_STATUS)
#undef CHECK_STATUS
  EXPECT_CONTAINS(weir_status_name(-1), "WEIR_UNKNOWN_STATUS");
  EXPECT_CONTAINS(weir_status_name(1000), "WEIR_UNKNOWN_STATUS");
}

static weir_status leave_a_message(void *unused) {
  (void)unused;
  weir_fail(WEIR_FAILED, "leftover");
  return WEIR_OK;
}

static weir_status fail_without_a_message(void *unused) {
  (void)unused;
  return WEIR_FAILED;
}

CASE(F1, failure_does_not_borrow_an_older_message, CORE) {
  SCOPED_STREAM stream = named_stream("tailrace");
  SCOPED_EVENT hold = hold_stream(stream);
  OK(weir_stream_call(stream, leave_a_message, NULL));
  OK(weir_stream_call(stream, fail_without_a_message, NULL));
  LET_GO(hold);
  EXPECT_FAILURE(WEIR_FAILED, stream);
  EXPECT_MESSAGE("tailrace");
  EXPECT(!strstr(weir_last_error(), "leftover"), "expected the failure's own cause, saw \"%s\"", weir_last_error());
}

CASE(F2, refusals_harm_neither_the_stream_nor_later_calls, CORE) {
  SCOPED_STREAM stream = new_stream();
  SCOPED_MIRROR data = new_mirror(KIB);
  for (size_t i = 0; i < 8; i++) {
    mirror_upload(stream, &data, i * 128, 128);
    EXPECT_STATUS(WEIR_INVALID_ARGUMENT, weir_fill(stream, data.buffer, 0, KIB + 1, "x", 1));
    EXPECT_STATUS(WEIR_INVALID_ARGUMENT, weir_stream_call(stream, NULL, NULL));
  }
  mirror_check(stream, &data);
}

CASE(F3, failure_is_for_good_and_the_first_one_stands, CORE) {
  SCOPED_STREAM stream = new_stream();
  failure second = {WEIR_UNAVAILABLE, "second"};
  break_stream(stream);
  OK(weir_stream_call(stream, fail_with, &second));
  SCOPED_EVENT hold = hold_stream(stream);
  OK(weir_event_signal(hold, WEIR_OUT_OF_MEMORY));
  for (int round = 0; round < 3; round++) {
    EXPECT_FAILURE(BROKEN, stream);
    EXPECT_STATUS(BROKEN, weir_stream_query(stream));
    EXPECT_MESSAGE(BROKEN_MESSAGE);
    OK(weir_stream_call(stream, do_nothing, NULL));
  }
  EXPECT_EQUAL(BROKEN, stream_info(stream).status);
}

CASE(F3, not_ready_from_host_code_counts_as_failed, CORE) {
  SCOPED_STREAM stream = new_stream();
  failure cause = {WEIR_NOT_READY, "not yet"};
  OK(weir_stream_call(stream, fail_with, &cause));
  EXPECT_FAILURE(WEIR_FAILED, stream);
}

static weir_status return_one(void *unused) { return (void)unused, 1; }

CASE(F3, host_code_that_returns_1_is_not_said_to_be_pending, CORE) {
  SCOPED_STREAM stream = new_stream();
  OK(weir_stream_call(stream, return_one, NULL));
  EXPECT_STATUS(WEIR_FAILED, weir_stream_sync(stream, WEIR_FOREVER));
  EXPECT_MESSAGE("returned 1");
}

CASE(F3, work_behind_a_failure_is_accepted_and_skipped, CORE) {
  SCOPED_STREAM stream = new_stream(), reader = new_stream();
  SCOPED_MIRROR data = new_mirror(KIB);
  char host[8] = "unread";
  atomic_int calls = 0;
  gate stuck;
  mirror_upload(stream, &data, 0, KIB);
  gate_stream(&stuck, stream);
  /* Once before the failure happens, and once after it is known. */
  for (int round = 0; round < 2; round++) {
    OK(weir_upload(stream, data.buffer, 0, "skipped", 8));
    OK(weir_download(stream, host, data.buffer, 8, 8));
    OK(weir_fill(stream, data.buffer, 16, 8, "x", 1));
    OK(weir_copy(stream, data.buffer, 24, data.buffer, 32, 8));
    OK(weir_stream_call(stream, count_call, &calls));
    OK(weir_buffer_release(buffer_on(stream, 64)));
    if (round == 0) gate_fail(&stuck, BROKEN);
    EXPECT_FAILURE(BROKEN, stream);
  }
  EXPECT_EQUAL(0, calls);
  expect_bytes("unread", host, 7, "the destination of a skipped download");
  mirror_check(reader, &data);
}

CASE(F4, failure_reaches_only_events_recorded_after_it, CORE) {
  SCOPED_STREAM stream = new_stream(), waiter = new_stream();
  SCOPED_EVENT hold = hold_stream(stream), before = recorded_event(stream);
  break_stream(stream);
  SCOPED_EVENT after = recorded_event(stream);
  LET_GO(hold);
  EXPECT_FAILURE(BROKEN, stream);
  SCOPED_EVENT late = recorded_event(stream);
  OK(weir_stream_destroy(stream));
  EXPECT_STATUS(BROKEN, weir_event_query(after));
  EXPECT_STATUS(BROKEN, weir_event_sync(late, WEIR_FOREVER));
  EXPECT_MESSAGE(BROKEN_MESSAGE);
  OK(weir_event_query(before));
  OK(weir_stream_wait_event(waiter, before));
  OK(weir_event_record(after, waiter));
  OK(weir_event_sync(after, WEIR_FOREVER));
}

CASE(F4, failure_spreads_down_a_chain_and_names_its_origin, CORE) {
  SCOPED_STREAM origin = named_stream("source-stream"), second = new_stream(), third = new_stream();
  SCOPED_EVENT hold = hold_stream(origin);
  failure cause = {BROKEN, BROKEN_MESSAGE};
  witness called, told;
  OK(weir_stream_submit(
      origin, &(weir_task){.size = sizeof(weir_task), .name = "first-task", .host_fn = fail_with, .arg = &cause}));
  OK(weir_stream_wait_stream(second, origin));
  OK(weir_stream_wait_stream(third, second));
  witness_call(&called, third);
  witness_notify(&told, third);
  LET_GO(hold);
  EXPECT_FAILURE(BROKEN, third);
  EXPECT_MESSAGE("source-stream");
  EXPECT_MESSAGE("first-task");
  EXPECT_MESSAGE(BROKEN_MESSAGE);
  EXPECT_CALLBACK(BROKEN, &told);
  EXPECT_CONTAINS(told.message, "source-stream");
  EXPECT_EQUAL(0, called.runs);
  EXPECT_FAILURE(BROKEN, second);
  EXPECT_FAILURE(BROKEN, origin);
}

CASE(F4, wait_for_a_failure_long_past_inherits_it, CORE) {
  SCOPED_STREAM origin = named_stream("long-gone"), waiter = new_stream();
  break_stream(origin);
  SCOPED_EVENT event = recorded_event(origin);
  EXPECT_FAILURE(BROKEN, origin);
  OK(weir_stream_destroy(origin));
  OK(weir_device_sync(target.device, WEIR_FOREVER));
  OK(weir_stream_wait_event(waiter, event));
  OK(weir_event_destroy(event));
  EXPECT_FAILURE(BROKEN, waiter);
  EXPECT_MESSAGE("long-gone");
}

CASE(F4, failure_wakes_every_blocked_thread, CORE) {
  SCOPED_STREAM stream = new_stream();
  gate stuck;
  gate_stream(&stuck, stream);
  SCOPED_EVENT event = recorded_event(stream);
  background_call threads[4];
  EXPECT_BLOCKS(&threads[0], sync_stream, &stream);
  EXPECT_BLOCKS(&threads[1], sync_stream, &stream);
  EXPECT_BLOCKS(&threads[2], sync_event, &event);
  EXPECT_BLOCKS(&threads[3], sync_device, &target.device);
  gate_fail(&stuck, BROKEN);
  for (size_t i = 0; i < COUNT(threads); i++) EXPECT_STATUS(BROKEN, background_join(&threads[i]));
}

CASE(F4, inherited_failure_waits_for_the_work_ahead, CORE) {
  SCOPED_STREAM failed = new_stream(), stream = new_stream();
  break_stream(failed);
  EXPECT_FAILURE(BROKEN, failed);
  gate stuck;
  witness called, told;
  gate_stream(&stuck, stream);
  witness_call(&called, stream);
  OK(weir_stream_wait_stream(stream, failed));
  witness_notify(&told, stream);
  EXPECT_PENDING(stream);
  EXPECT_EQUAL(0, told.runs);
  gate_open(&stuck);
  EXPECT_FAILURE(BROKEN, stream);
  EXPECT_EQUAL(1, called.runs);
  EXPECT_CALLBACK(BROKEN, &told);
}

CASE(F4, failed_stream_still_waits_for_the_streams_it_joins, CORE) {
  /* Whoever syncs the joining stream goes on to free what the other branch is using. */
  SCOPED_STREAM join = new_stream(), branch = new_stream();
  gate stuck;
  gate_stream(&stuck, branch);
  break_stream(join);
  OK(weir_stream_wait_stream(join, branch));
  EXPECT_PENDING(join);
  gate_open(&stuck);
  EXPECT_FAILURE(BROKEN, join);
  FINISH(branch);
}

CASE(F4, device_sync_reports_a_live_failure_after_all_work, CORE) {
  SCOPED_STREAM failed = named_stream("culvert"), running = new_stream();
  gate stuck;
  break_stream(failed);
  EXPECT_FAILURE(BROKEN, failed);
  gate_stream(&stuck, running);
  EXPECT_STATUS(WEIR_NOT_READY, weir_device_sync(target.device, A_MOMENT_NS));
  gate_open(&stuck);
  for (int round = 0; round < 2; round++) {
    EXPECT_STATUS(BROKEN, weir_device_sync(target.device, WEIR_FOREVER));
    EXPECT_MESSAGE("culvert");
  }
}

/* The stream fails after it is destroyed, so nobody can have seen it. */
static void leave_unseen_failure(weir_device device) {
  weir_stream stream;
  OK(weir_stream_create(device, &(weir_stream_desc){.size = sizeof(weir_stream_desc), .name = "orphan"}, &stream));
  SCOPED_EVENT hold = hold_stream(stream);
  break_stream(stream);
  OK(weir_stream_destroy(stream));
  LET_GO(hold);
}

static void expect_nothing_more_to_report(void) {
  OK(weir_device_sync(target.device, WEIR_FOREVER));
  OK(weir_registry_release_all(WEIR_FOREVER));
}

CASE(F5, device_sync_reports_an_unseen_failure_once, CORE) {
  leave_unseen_failure(target.device);
  EXPECT_STATUS(BROKEN, weir_device_sync(target.device, WEIR_FOREVER));
  EXPECT_MESSAGE("orphan");
  EXPECT_MESSAGE(BROKEN_MESSAGE);
  expect_nothing_more_to_report();
}

CASE(F5, release_all_reports_an_unseen_failure_once, CORE) {
  leave_unseen_failure(target.device);
  EXPECT_STATUS(BROKEN, weir_registry_release_all(WEIR_FOREVER));
  EXPECT_MESSAGE("orphan");
  expect_nothing_more_to_report();
}

CASE(F5, shutdown_reports_an_unseen_failure_and_completes, CORE) {
  weir_event event = new_event();
  leave_unseen_failure(target.device);
  EXPECT_STATUS(BROKEN, weir_shutdown(WEIR_FOREVER));
  EXPECT_MESSAGE("orphan");
  EXPECT_STATUS(WEIR_STALE_HANDLE, weir_event_query(event));
  reselect_device();
  expect_nothing_more_to_report();
}

CASE(F5, release_all_reports_a_live_stream_that_nobody_asked, CORE) {
  break_stream(new_stream());
  EXPECT_STATUS(BROKEN, weir_registry_release_all(WEIR_FOREVER));
  expect_nothing_more_to_report();
}

CASE(F5, failure_that_was_seen_is_not_reported_again, CORE) {
  weir_stream synced = new_stream(), seen_by_device_sync = new_stream();
  break_stream(synced);
  EXPECT_FAILURE(BROKEN, synced);
  OK(weir_stream_destroy(synced));
  OK(weir_device_sync(target.device, WEIR_FOREVER));
  break_stream(seen_by_device_sync);
  EXPECT_STATUS(BROKEN, weir_device_sync(target.device, WEIR_FOREVER));
  OK(weir_stream_destroy(seen_by_device_sync));
  expect_nothing_more_to_report();
}

CASE(F5, timed_out_sync_does_not_use_up_the_report, CORE) {
  SCOPED_STREAM held = new_stream();
  SCOPED_EVENT hold = hold_stream(held);
  leave_unseen_failure(target.device);
  EXPECT_STATUS(WEIR_NOT_READY, weir_device_sync(target.device, A_MOMENT_NS));
  LET_GO(hold);
  EXPECT_STATUS(BROKEN, weir_device_sync(target.device, WEIR_FOREVER));
  expect_nothing_more_to_report();
}

CASE(F5, unseen_failure_stays_with_its_device, CORE, .needs_peer = true) {
  leave_unseen_failure(target.peer);
  OK(weir_device_sync(target.device, WEIR_FOREVER));
  EXPECT_STATUS(BROKEN, weir_device_sync(target.peer, WEIR_FOREVER));
  expect_nothing_more_to_report();
}
