/* What a program sees when a driver with queues refuses work, or the work fails later. */
#include "harness/queued.h"

#define EXPECT_FAILS(status, stream) EXPECT_STATUS(status, weir_stream_sync(stream, PATIENCE))

TEST(F3_refused_work_fails_after_the_work_before_it_has_stopped) {
  queues *plugin = queues_fixture();
  lane one = new_lane("queues");
  weir_event before = new_event();
  plugin->paused = true;
  lane_fill(&one, 'a');
  OK(weir_event_record(before, one.stream));
  plugin->refusals[QUEUES_FILL] = 1;
  lane_fill(&one, 'b');
  lane_fill(&one, 'c');
  EXPECT_EQUAL(2, plugin->calls[QUEUES_FILL]);
  EXPECT_STATUS(WEIR_NOT_READY, weir_stream_query(one.stream));
  plugin->paused = false;
  EXPECT_FAILS(WEIR_FAILED, one.stream);
  EXPECT_MESSAGE("operation 2 (fill)");
  EXPECT_MESSAGE(QUEUES_ERROR);
  OK(weir_event_query(before));
  EXPECT_EQUAL('a', one.bytes[0]);
  expect_queues_returned(plugin, WEIR_OK);
}

TEST(F3_late_failure_skips_host_functions_and_spares_earlier_events) {
  queues *plugin = queues_fixture();
  lane one = new_lane("queues");
  weir_event before = new_event();
  atomic_int called = 0;
  lane_fill(&one, 'a');
  OK(weir_event_record(before, one.stream));
  lane_fill(&one, 'b');
  plugin->fault = WEIR_INVALID_ARGUMENT;
  lane_fill(&one, 'c');
  OK(weir_stream_call(one.stream, count_call, &called));
  lane_fill(&one, 'd');
  EXPECT_FAILS(WEIR_INVALID_ARGUMENT, one.stream);
  EXPECT_MESSAGE("operation 2 (fill), or one up to 3, of stream");
  EXPECT_MESSAGE(QUEUES_ERROR);
  OK(weir_event_query(before));
  EXPECT_EQUAL(0, called);
  EXPECT_EQUAL('b', one.bytes[0]);
  expect_queues_returned(plugin, WEIR_OK);
}

TEST(F4_late_failure_crosses_waits_that_the_driver_did) {
  queues *plugin = queues_fixture();
  lane lanes[3] = {new_lane("queues"), new_lane("queues"), new_lane("queues")};
  weir_event before = new_event();
  plugin->paused = true;
  plugin->fault = WEIR_OUT_OF_MEMORY;
  lane_fill(&lanes[0], 'a');
  lane_fill(&lanes[1], 'b');
  OK(weir_event_record(before, lanes[1].stream));
  OK(weir_stream_wait_stream(lanes[1].stream, lanes[0].stream));
  OK(weir_stream_wait_stream(lanes[2].stream, lanes[1].stream));
  EXPECT_EQUAL(2, plugin->calls[QUEUES_WAIT]);
  plugin->paused = false;
  EXPECT_FAILS(WEIR_OUT_OF_MEMORY, lanes[2].stream);
  EXPECT_MESSAGE("operation 1 (fill) of stream 1 ");
  OK(weir_event_query(before));
  expect_queues_returned(plugin, WEIR_OK);
}

TEST(F4_known_failure_keeps_a_waiters_work_from_the_driver) {
  queues *plugin = queues_fixture();
  lane source = new_lane("queues"), follower = new_lane("queues");
  plugin->paused = true;
  lane_fill(&source, 'a');
  plugin->refusals[QUEUES_FILL] = 1;
  lane_fill(&source, 'b');
  OK(weir_stream_wait_stream(follower.stream, source.stream));
  lane_fill(&follower, 'c');
  EXPECT_STATUS(WEIR_NOT_READY, weir_stream_query(follower.stream));
  plugin->paused = false;
  EXPECT_FAILS(WEIR_FAILED, follower.stream);
  EXPECT_EQUAL(0, follower.bytes[0]);
  expect_queues_returned(plugin, WEIR_OK);
}

TEST(F4_refused_wait_is_still_honoured) {
  queues *plugin = queues_fixture();
  lane source = new_lane("queues"), follower = new_lane("queues");
  plugin->paused = true;
  lane_fill(&source, 'a');
  plugin->refusals[QUEUES_WAIT] = 1;
  OK(weir_stream_wait_stream(follower.stream, source.stream));
  EXPECT_STATUS(WEIR_NOT_READY, weir_stream_sync(follower.stream, 5 * MILLISECOND));
  plugin->paused = false;
  EXPECT_FAILS(WEIR_FAILED, follower.stream);
  EXPECT_MESSAGE("queue_wait");
  EXPECT_EQUAL('a', source.bytes[0]);
  expect_queues_returned(plugin, WEIR_OK);
}

TEST(F3_marker_that_is_refused_once_fails_only_its_stream) {
  queues *plugin = queues_fixture();
  lane one = new_lane("queues");
  plugin->paused = true;
  lane_fill(&one, 'a');
  plugin->refusals[QUEUES_RECORD] = 1;
  EXPECT_STATUS(WEIR_NOT_READY, weir_stream_query(one.stream));
  plugin->paused = false;
  EXPECT_FAILS(WEIR_FAILED, one.stream);
  EXPECT_MESSAGE("marker_record");
  expect_works(select_device("queues"));
  expect_queues_returned(plugin, WEIR_OK);
}

TEST_ROWS(F6_loss_reaches_every_stream_of_that_device_only, 3) {
  queues *plugin = queues_fixture();
  lane one = new_lane("queues"), held = new_lane("queues"), idle = new_lane("queues");
  hold_stream(held.stream);
  plugin->refusal = row == 2 ? WEIR_FAILED : WEIR_DEVICE_LOST;
  if (row == 0) plugin->refusals[QUEUES_FILL] = 1;
  if (row == 1) plugin->fault = WEIR_DEVICE_LOST;
  if (row == 2) plugin->refusals[QUEUES_RECORD] = 3; /* then nothing can tell when the work has stopped */
  lane_fill(&one, 'a');
  EXPECT_FAILS(WEIR_DEVICE_LOST, one.stream);
  EXPECT_MESSAGE(QUEUES_ERROR);
  EXPECT_STATUS(WEIR_DEVICE_LOST, weir_stream_query(idle.stream));
  EXPECT_FAILS(WEIR_DEVICE_LOST, held.stream);
  expect_works(select_device("queues:1"));
  expect_queues_returned(plugin, WEIR_OK);
}

TEST(F5_late_failure_of_a_destroyed_stream_is_reported_once) {
  queues *plugin = queues_fixture();
  lane one = new_lane("queues");
  plugin->fault = WEIR_FAILED;
  lane_fill(&one, 'a');
  OK(weir_stream_destroy(one.stream));
  expect_queues_returned(plugin, WEIR_FAILED);
  OK(weir_shutdown(PATIENCE));
}

TEST(F2_refused_queue_leaves_nothing_behind) {
  queues *plugin = queues_fixture();
  weir_stream stream = {1};
  plugin->refusals[QUEUES_CREATE] = 1;
  EXPECT_STATUS(WEIR_FAILED, weir_stream_create(select_device("queues"), NULL, &stream));
  EXPECT_MESSAGE(QUEUES_ERROR);
  EXPECT_EQUAL(0, stream.id);
  expect_works(select_device("queues"));
  expect_queues_returned(plugin, WEIR_OK);
}

TEST_ROWS(F3_copy_that_a_worker_makes_fails_its_stream, 3) {
  static const queues_entry refused[] = {QUEUES_CREATE, QUEUES_COPY, QUEUES_QUERY};
  queues *plugin = queues_fixture();
  lane one = new_lane("queues");
  weir_stream other_backend = new_stream(select_device("cpu"));
  plugin->refusals[refused[row]] = 1;
  OK(weir_upload(other_backend, one.buffer, 0, "x", 1));
  EXPECT_FAILS(WEIR_FAILED, other_backend);
  EXPECT_MESSAGE(QUEUES_ERROR);
  expect_works(select_device("queues"));
  expect_queues_returned(plugin, WEIR_OK);
}

static queues *declining;

static void decline_the_third_fill(queues_entry entry) {
  if (entry == QUEUES_FILL && declining->calls[QUEUES_FILL] == 3) declining->refusals[QUEUES_FILL] = 1000;
}

/* The host takes over from the first row, or from the second. */
TEST_ROWS(F3_failure_outlasts_rows_that_the_plugin_declines, 2) {
  queues *plugin = declining = queues_fixture();
  lane one = new_lane("queues");
  weir_buffer rows = new_buffer(select_device("queues"), 256);
  plugin->refusal = WEIR_UNSUPPORTED;
  plugin->fault = WEIR_FAILED;
  lane_fill(&one, 'a');
  if (row) plugin->inside_entry = decline_the_third_fill;
  OK(weir_fill_strided(one.stream, rows, 0, (weir_pitch){32, 128}, (weir_extent){16, 4, 1}, "0123456789abcdef",
                       row ? 1 : 16));
  await_library_asleep();
  EXPECT_FAILS(WEIR_FAILED, one.stream);
  expect_queues_returned(plugin, WEIR_OK);
}
