/* When a wait for a native queue is left to the plugin. */
#include "harness/queued.h"

static queues *waited_in;
static atomic_int driver_waits;

static weir_status resume_the_driver(weir_plugin_device *device, void *marker) {
  (void)device, (void)marker;
  driver_waits++;
  waited_in->paused = false;
  return WEIR_FAILED;
}

TEST(S3_only_a_sync_without_a_timeout_uses_marker_wait) {
  queues *plugin = queues_fixture();
  waited_in = plugin;
  plugin->table.marker_wait = resume_the_driver;
  lane one = new_lane("queues");
  plugin->paused = true;
  lane_fill(&one, 'a');
  EXPECT_STATUS(WEIR_NOT_READY, weir_stream_sync(one.stream, 1000000));
  EXPECT_EQUAL(0, driver_waits);
  OK(weir_stream_sync(one.stream, WEIR_FOREVER));
  EXPECT_EQUAL(1, driver_waits);
  EXPECT_EQUAL('a', one.bytes[0]);
  expect_queues_returned(plugin, WEIR_OK);
}

static _Atomic uint64_t timeout_given;

/* Returns early twice in three times, as it may. */
static weir_status resume_at_the_third_call(weir_plugin_device *device, void *marker, uint64_t timeout_ns) {
  timeout_given = timeout_ns;
  if (++driver_waits % 3) return WEIR_NOT_READY;
  waited_in->paused = false;
  waited_in->table.marker_query(device, marker);
  waited_in->paused = true;
  return WEIR_OK;
}

static lane paused_lane(__typeof__(resume_at_the_third_call) *wait) {
  waited_in = queues_fixture();
  waited_in->table.marker_wait_for = wait;
  lane one = new_lane("queues");
  waited_in->paused = true;
  lane_fill(&one, 'a');
  return one;
}

TEST_ROWS(S3_any_sync_uses_marker_wait_for_until_that_is_done, 2) {
  lane one = paused_lane(resume_at_the_third_call);
  EXPECT_STATUS(WEIR_NOT_READY, weir_stream_query(one.stream));
  EXPECT_EQUAL(0, driver_waits);
  OK(weir_stream_sync(one.stream, row ? PATIENCE : WEIR_FOREVER));
  EXPECT_EQUAL(3, driver_waits);
  EXPECT(row ? timeout_given < PATIENCE : timeout_given == WEIR_FOREVER, "the timeout is not what is left of it");
  EXPECT_EQUAL('a', one.bytes[0]);
}

/* The work runs only inside the plugin's wait, so the sync ends only if it waits there for every piece. */
TEST(S3_sync_waits_in_the_driver_for_work_between_host_functions) {
  atomic_int calls = 0;
  lane one = paused_lane(resume_at_the_third_call);
  for (int with = 'b'; with <= 'z'; with++) {
    OK(weir_stream_call(one.stream, count_call, &calls));
    lane_fill(&one, (char)with);
  }
  for (int i = 0; i < 100; i++) OK(weir_stream_call(one.stream, count_call, &calls));
  lane_fill(&one, '!');
  OK(weir_stream_sync(one.stream, PATIENCE));
  EXPECT_EQUAL(125, calls);
  EXPECT_EQUAL('!', one.bytes[0]);
}

static weir_status never_done(weir_plugin_device *device, void *marker, uint64_t timeout_ns) {
  (void)device, (void)marker, (void)timeout_ns;
  driver_waits++;
  return WEIR_NOT_READY;
}

TEST(S9_sync_behind_a_hold_is_not_left_to_the_driver_and_times_out) {
  lane one = paused_lane(never_done);
  EXPECT_STATUS(WEIR_NOT_READY, weir_stream_sync(one.stream, 5 * MILLISECOND));
  waited_in->paused = false;
  OK(weir_stream_query(one.stream));
  driver_waits = 0;
  hold_stream(one.stream);
  lane_fill(&one, 'b');
  EXPECT_STATUS(WEIR_NOT_READY, weir_stream_sync(one.stream, 5 * MILLISECOND));
  EXPECT_EQUAL(0, driver_waits);
}

static weir_status resume_but_deny_it(weir_plugin_device *device, void *marker, uint64_t timeout_ns) {
  resume_the_driver(device, marker);
  return never_done(device, marker, timeout_ns);
}

TEST(S3_sync_ends_with_the_work_whatever_marker_wait_for_says) {
  OK(weir_stream_sync(paused_lane(resume_but_deny_it).stream, WEIR_FOREVER));
}

static weir_status decline(weir_plugin_device *device, void *marker, uint64_t timeout_ns) {
  (void)timeout_ns;
  resume_the_driver(device, marker);
  return WEIR_UNSUPPORTED;
}

TEST(S3_sync_polls_where_the_plugin_declines_to_wait) {
  lane one = paused_lane(decline);
  OK(weir_stream_sync(one.stream, PATIENCE));
  EXPECT_EQUAL(1, driver_waits);
  EXPECT_EQUAL('a', one.bytes[0]);
}

TEST(E3_host_does_a_wait_that_the_plugin_declines) {
  queues *plugin = queues_fixture();
  lane source = new_lane("queues"), follower = new_lane("queues");
  plugin->paused = true;
  plugin->refusal = WEIR_UNSUPPORTED;
  plugin->refusals[QUEUES_WAIT] = 100;
  lane_fill(&source, 'a');
  OK(weir_stream_wait_stream(follower.stream, source.stream));
  OK(weir_copy(follower.stream, follower.buffer, 0, source.buffer, 0, 8));
  EXPECT_STATUS(WEIR_NOT_READY, weir_stream_sync(follower.stream, 5 * MILLISECOND));
  EXPECT_EQUAL(0, plugin->calls[QUEUES_COPY]);
  plugin->paused = false;
  OK(weir_stream_sync(follower.stream, PATIENCE));
  EXPECT_EQUAL('a', follower.bytes[0]);
  expect_queues_returned(plugin, WEIR_OK);
}
