/* A plugin that collects work until it is flushed (S1, P15). */
#include "harness/queued.h"

/* The rows are a plugin that is concurrent, and one that is not. */
static queues *batching(int row) {
  queues *plugin = queues_fixture();
  plugin->table.queue_flush = plugin->flush;
  if (row) plugin->table.flags = 0;
  return plugin;
}

static void expect_started(queues *plugin, int fills) {
  EXPECT_EVENTUALLY(plugin->calls[QUEUES_FILL] == fills && !plugin->unflushed, "work did not start by itself");
}

TEST_ROWS(S1_collected_work_starts_with_no_later_call, 2) {
  queues *plugin = batching(row);
  lane one = new_lane("queues");
  for (int burst = 1, fills = 0; burst <= 1000; burst *= 10) {
    for (int i = 0; i < burst; i++, fills++) lane_fill(&one, 'a');
    expect_started(plugin, fills);
  }
  weir_event hold = hold_stream(one.stream);
  lane_fill(&one, 'b');
  OK(weir_event_signal(hold, WEIR_OK));
  expect_started(plugin, 1112);
  await_library_asleep();
  expect_queues_returned(plugin, WEIR_OK);
}

static gate in_driver;

static void stop_in_a_fill(queues_entry entry) {
  if (entry == QUEUES_FILL) stop_at_gate(&in_driver);
}

static void let_the_watcher_look(void) {
  weir_event never = new_event();
  OK(weir_event_hold(never));
  EXPECT_STATUS(WEIR_NOT_READY, weir_event_sync(never, 20 * MILLISECOND));
}

TEST(S1_work_that_is_slow_to_add_still_starts) {
  queues *plugin = batching(0);
  lane one = new_lane("queues");
  gate_init(&in_driver);
  plugin->inside_entry = stop_in_a_fill;
  weir_event hold = hold_stream(one.stream);
  for (int i = 0; i < 3; i++) lane_fill(&one, 'a');
  OK(weir_event_signal(hold, WEIR_OK));
  for (int i = 0; i < 3; i++) {
    gate_await_arrival(&in_driver);
    let_the_watcher_look();
    if (i == 2) EXPECT(plugin->calls[QUEUES_FLUSH], "nothing was flushed while the backlog lasted");
    gate_let_one_pass(&in_driver);
  }
  expect_started(plugin, 3);
  expect_queues_returned(plugin, WEIR_OK);
}

TEST(P15_burst_takes_far_fewer_flushes_than_it_has_operations) {
  enum { BURST = 20000 };
  queues *plugin = batching(0);
  lane one = new_lane("queues");
  for (int i = 0; i < BURST; i++) lane_fill(&one, 'a');
  OK(weir_stream_sync(one.stream, PATIENCE));
  EXPECT(plugin->calls[QUEUES_FLUSH] < BURST / 4, "saw %d flushes", plugin->calls[QUEUES_FLUSH]);
  expect_queues_returned(plugin, WEIR_OK);
}

TEST(P15_copy_on_a_side_queue_is_flushed) {
  queues *plugin = batching(0);
  expect_works(select_device("queues"));
  expect_queues_returned(plugin, WEIR_OK);
}

TEST_ROWS(F6_refused_flush_fails_the_stream_and_three_lose_the_device, 2) {
  queues *plugin = batching(0);
  lane one = new_lane("queues");
  plugin->refusals[QUEUES_FLUSH] = row ? 3 : 1;
  lane_fill(&one, 'a');
  EXPECT_STATUS(row ? WEIR_DEVICE_LOST : WEIR_FAILED, weir_stream_sync(one.stream, PATIENCE));
  EXPECT_MESSAGE("queue_flush");
  EXPECT_EQUAL(1, plugin->calls[QUEUES_RECORD]);
  if (!row) expect_queues_returned(plugin, WEIR_OK);
}

static queues *refusing;
static __typeof__(refusing->table.queue_query) true_query;
static atomic_int queries;

/* As a plugin that has started its work by itself: that runs for a while, however the flush fares. */
static weir_status end_after_a_while(weir_plugin_device *device, void *queue) {
  if (++queries < 20) return WEIR_NOT_READY;
  refusing->refusals[QUEUES_FLUSH] = 0;
  OK(refusing->flush(device, queue));
  return true_query(device, queue);
}

TEST(F4_work_that_cannot_be_flushed_is_waited_for_while_its_queue_is_busy) {
  queues *plugin = refusing = batching(0);
  true_query = plugin->table.queue_query;
  plugin->table.queue_query = end_after_a_while;
  lane one = new_lane("queues");
  plugin->refusals[QUEUES_FLUSH] = 1000000;
  lane_fill(&one, 'a');
  EXPECT_STATUS(WEIR_DEVICE_LOST, weir_stream_sync(one.stream, PATIENCE));
  EXPECT_EQUAL(20, queries);
}
