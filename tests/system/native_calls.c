/* What the core asks of a driver with queues, and when. */
#include "harness/queued.h"

TEST(S1_work_reaches_the_driver_inside_the_call_with_no_marker) {
  queues *plugin = queues_fixture();
  lane one = new_lane("queues");
  for (int i = 1; i <= 100; i++) {
    lane_fill(&one, 'a');
    EXPECT_EQUAL(i, plugin->calls[QUEUES_FILL]);
  }
  EXPECT_EQUAL(0, plugin->calls[QUEUES_RECORD]);
  OK(weir_stream_sync(one.stream, PATIENCE));
  OK(weir_stream_sync(one.stream, PATIENCE));
  EXPECT_EQUAL(1, plugin->calls[QUEUES_RECORD]);
  EXPECT_EQUAL('a', one.bytes[7]);
  expect_queues_returned(plugin, WEIR_OK);
}

TEST(E4_driver_sees_nothing_behind_a_hold) {
  queues *plugin = queues_fixture();
  lane held = new_lane("queues"), follower = new_lane("queues");
  weir_event hold = hold_stream(held.stream);
  lane_fill(&held, 'a');
  OK(weir_stream_wait_stream(follower.stream, held.stream));
  lane_fill(&follower, 'b');
  await_library_asleep();
  EXPECT_EQUAL(0, plugin->calls[QUEUES_FILL] + plugin->calls[QUEUES_WAIT]);

  plugin->paused = true;
  OK(weir_event_signal(hold, WEIR_OK));
  OK(weir_stream_flush(follower.stream, PATIENCE));
  EXPECT_EQUAL(2, plugin->calls[QUEUES_FILL]);
  EXPECT_EQUAL(1, plugin->calls[QUEUES_WAIT]);
  EXPECT_STATUS(WEIR_NOT_READY, weir_stream_sync(follower.stream, 0));
  EXPECT_MESSAGE("2 in the driver's queue");
  plugin->paused = false;
  expect_queues_returned(plugin, WEIR_OK);
}

TEST_ROWS(E3_wait_across_devices_is_the_drivers_only_if_declared, 2) {
  queues *plugin = queues_fixture();
  plugin->table.flags |= row ? WEIR_PLUGIN_PEER_WAIT : 0;
  lane source = new_lane("queues:0"), follower = new_lane("queues:1");
  plugin->paused = true;
  lane_fill(&source, 'a');
  OK(weir_stream_wait_stream(follower.stream, source.stream));
  lane_fill(&follower, 'b');
  EXPECT_STATUS(row ? WEIR_OK : WEIR_NOT_READY, weir_stream_flush(follower.stream, 5 * MILLISECOND));
  EXPECT_EQUAL(1 + row, plugin->calls[QUEUES_FILL]);
  plugin->paused = false;
  OK(weir_stream_sync(follower.stream, PATIENCE));
  EXPECT_EQUAL(row, plugin->calls[QUEUES_WAIT]);
  EXPECT_EQUAL('a', source.bytes[0]);
  expect_queues_returned(plugin, WEIR_OK);
}

TEST_ROWS(M2_copy_of_host_memory_is_held_unless_the_driver_queues_it, 2) {
  queues *plugin = queues_fixture();
  plugin->table.flags |= row ? WEIR_PLUGIN_QUEUES_HOST_COPIES : 0;
  lane one = new_lane("queues");
  char seen[9] = "";
  plugin->paused = true;
  lane_fill(&one, 'a');
  OK(weir_download(one.stream, seen, one.buffer, 0, 8));
  EXPECT_STATUS(WEIR_NOT_READY, weir_stream_sync(one.stream, 5 * MILLISECOND));
  EXPECT_EQUAL(row, plugin->calls[QUEUES_COPY]);
  plugin->paused = false;
  OK(weir_stream_sync(one.stream, PATIENCE));
  ck_assert_str_eq(seen, "aaaaaaaa");
  expect_queues_returned(plugin, WEIR_OK);
}

TEST(E1_markers_stay_few_when_nobody_waits_for_them) {
  queues *plugin = queues_fixture();
  lane lanes[2] = {new_lane("queues"), new_lane("queues")};
  weir_event event = new_event();
  for (int i = 0; i < 20000; i++) {
    lane_fill(&lanes[0], 'a');
    OK(weir_event_record(event, lanes[0].stream));
    OK(weir_stream_wait_event(lanes[1].stream, event));
    EXPECT(plugin->live_markers < 10000, "%d markers are alive after %d records", plugin->live_markers, i);
  }
  expect_queues_returned(plugin, WEIR_OK);
}

TEST(E3_long_chain_of_native_waits_completes) {
  enum { STREAMS = 1000 };
  queues *plugin = queues_fixture();
  lane last = new_lane("queues");
  plugin->paused = true;
  lane_fill(&last, 'a');
  for (int i = 1; i < STREAMS; i++) {
    weir_stream next = new_stream(select_device("queues"));
    OK(weir_stream_wait_stream(next, last.stream));
    last.stream = next;
  }
  EXPECT_EQUAL(STREAMS - 1, plugin->calls[QUEUES_WAIT]);
  plugin->paused = false;
  OK(weir_stream_sync(last.stream, PATIENCE));
  expect_queues_returned(plugin, WEIR_OK);
}

TEST(S9_driver_is_not_polled_while_nobody_waits) {
  queues *plugin = queues_fixture();
  lane busy = new_lane("queues"), held = new_lane("queues");
  static atomic_int called = 0;
  plugin->paused = true;
  lane_fill(&busy, 'a');
  OK(weir_event_record(new_event(), busy.stream));
  hold_stream(held.stream);
  OK(weir_stream_notify(held.stream, count_callback, &called));
  await_library_asleep();
  EXPECT_EQUAL(0, plugin->calls[QUEUES_QUERY]);

  OK(weir_stream_notify(busy.stream, count_callback, &called));
  EXPECT_EVENTUALLY(plugin->calls[QUEUES_QUERY] > 3, "nothing polls for the callback");
  plugin->paused = false;
  EXPECT_EVENTUALLY(called == 1, "the callback did not run");
  await_library_asleep();
  expect_queues_returned(plugin, WEIR_OK);
}

TEST(M4_release_is_freed_once_the_driver_is_done_with_no_further_call) {
  queues *plugin = queues_fixture();
  lane one = new_lane("queues");
  plugin->paused = true;
  lane_fill(&one, 'a');
  OK(weir_buffer_release(one.buffer));
  OK(weir_stream_destroy(one.stream));
  EXPECT_EVENTUALLY(plugin->calls[QUEUES_QUERY] > 3, "nothing polls for the release");
  EXPECT_EQUAL(1, plugin->live_blocks);
  EXPECT_EQUAL(1, plugin->live_queues);
  plugin->paused = false;
  EXPECT_EVENTUALLY(plugin->live_queues + plugin->live_markers == 0, "the queue was not given back");
  OK(weir_device_trim(select_device("queues")));
  EXPECT_EQUAL(0, plugin->live_blocks);
}

TEST_ROWS(S5_query_of_a_wrapped_queue_sees_the_owners_work, 2) {
  queues *plugin = queues_fixture();
  if (row) plugin->table.queue_query = NULL;
  lane owner = new_lane("queues");
  void *native = NULL;
  weir_stream wrapper;
  OK(weir_stream_native(owner.stream, &native));
  OK(weir_stream_wrap(select_device("queues"), native, NULL, &wrapper));
  OK(weir_stream_query(wrapper));
  plugin->paused = true;
  lane_fill(&owner, 'a');
  for (int i = 0; i < 20; i++) EXPECT_STATUS(WEIR_NOT_READY, weir_stream_query(wrapper));
  EXPECT(plugin->live_markers <= 2, "%d markers piled up", plugin->live_markers);
  plugin->paused = false;
  OK(weir_stream_query(wrapper));
  EXPECT_EQUAL('a', owner.bytes[0]);
  OK(weir_stream_destroy(wrapper));
  EXPECT_STATUS(WEIR_UNSUPPORTED, weir_stream_wrap(select_device("queues"), NULL, NULL, &wrapper));
  expect_queues_returned(plugin, WEIR_OK);
}

TEST_ROWS(P6_one_marker_vouches_for_those_before_it_only_if_declared, 2) {
  enum { EVENTS = 20 };
  queues *plugin = queues_fixture();
  plugin->table.flags |= row ? WEIR_PLUGIN_STICKY_FAILURES : 0;
  lane one = new_lane("queues");
  weir_event events[EVENTS];
  plugin->paused = true;
  for (int i = 0; i < EVENTS; i++) {
    lane_fill(&one, 'a');
    OK(weir_event_create(0, &events[i]));
    OK(weir_event_record(events[i], one.stream));
  }
  plugin->paused = false;
  plugin->calls[QUEUES_QUERY] = 0;
  OK(weir_event_query(events[EVENTS - 1]));
  EXPECT_EQUAL(row ? 1 : EVENTS, plugin->calls[QUEUES_QUERY]);
  for (int i = 0; i < EVENTS; i++) {
    OK(weir_event_query(events[i]));
    OK(weir_event_destroy(events[i]));
  }
  expect_queues_returned(plugin, WEIR_OK);
}

TEST(B4_part_of_the_queued_tier_is_refused_by_name) {
  queues_fixture()->table.marker_destroy = NULL;
  expect_not_selected("queues", WEIR_ABI_MISMATCH);
  EXPECT_MESSAGE("marker_destroy is missing");
}

static queues *exiting_plugin;
static lane exiting_lane;

static void use_after_exit(void) {
  int before = exiting_plugin->calls[QUEUES_QUERY] + exiting_plugin->calls[QUEUES_FILL];
  lane_fill(&exiting_lane, 'b');
  EXPECT_STATUS(WEIR_CANCELLED, weir_stream_sync(exiting_lane.stream, PATIENCE));
  OK(weir_buffer_release(exiting_lane.buffer));
  OK(weir_stream_destroy(exiting_lane.stream));
  nap(10 * MILLISECOND);
  EXPECT_EQUAL(before, exiting_plugin->calls[QUEUES_QUERY] + exiting_plugin->calls[QUEUES_FILL]);
  _Exit(42);
}

static void exit_while_polled(void) {
  static atomic_int called;
  EXPECT_EQUAL(0, atexit(use_after_exit));
  exiting_plugin = queues_fixture();
  exiting_lane = new_lane("queues");
  exiting_plugin->paused = true;
  lane_fill(&exiting_lane, 'a');
  OK(weir_stream_notify(exiting_lane.stream, count_callback, &called));
  EXPECT_EVENTUALLY(exiting_plugin->calls[QUEUES_QUERY] > 3, "nothing polls for the callback");
  exit(0);
}

TEST(R4_no_driver_is_called_or_polled_after_exit) { expect_child_exits(exit_while_polled, 42); }

TEST(M8_point_with_no_driver_work_is_seen_behind_a_later_marker) {
  queues *plugin = queues_fixture();
  lane one = new_lane("queues");
  weir_buffer uploaded = new_buffer(select_device("queues"), 1);
  weir_stream other_backend = new_stream(select_device("cpu"));
  OK(weir_upload(one.stream, uploaded, 0, "x", 1));
  await_library_asleep();
  plugin->paused = true;
  lane_fill(&one, 'a');
  OK(weir_stream_wait_buffer(other_backend, uploaded, WEIR_READ));
  OK(weir_stream_sync(other_backend, PATIENCE));
  plugin->paused = false;
  expect_queues_returned(plugin, WEIR_OK);
}

TEST(S6_host_function_follows_the_programs_work_after_a_call_that_queued_nothing) {
  queues *plugin = queues_fixture();
  lane owner = new_lane("queues");
  void *native = NULL;
  weir_stream wrapper;
  static atomic_int called = 0;
  OK(weir_stream_native(owner.stream, &native));
  OK(weir_stream_wrap(select_device("queues"), native, NULL, &wrapper));
  OK(weir_stream_wait_event(wrapper, new_event()));
  OK(weir_stream_flush(wrapper, PATIENCE));
  plugin->paused = true;
  lane_fill(&owner, 'a');
  OK(weir_stream_call(wrapper, count_call, &called));
  EXPECT_STATUS(WEIR_NOT_READY, weir_stream_sync(wrapper, 5 * MILLISECOND));
  EXPECT_EQUAL(0, called);
  plugin->paused = false;
  OK(weir_stream_sync(wrapper, PATIENCE));
  OK(weir_stream_destroy(wrapper));
  EXPECT_EQUAL(1, called);
  expect_queues_returned(plugin, WEIR_OK);
}

TEST(S8_work_that_fills_a_stream_is_marked_so_that_room_can_return) {
  queues *plugin = queues_fixture();
  lane one = new_lane("queues");
  weir_stream_desc desc = {.size = sizeof desc, .flags = WEIR_STREAM_FAIL_WHEN_FULL, .max_pending = 1};
  OK(weir_stream_create(select_device("queues"), &desc, &one.stream));
  lane_fill(&one, 'a');
  EXPECT_EQUAL(1, plugin->calls[QUEUES_RECORD]);
  expect_queues_returned(plugin, WEIR_OK);
}
