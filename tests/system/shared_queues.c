/* Streams on a device that has too few queues for them (S13). */
#include <pthread.h>
#include <string.h>

#include "harness/process.h"
#include "harness/queued.h"

#define FINISH(stream) OK(weir_stream_sync(stream, PATIENCE))

/* The rows are: a limit that is declared or not, on a plugin that is concurrent or not. */
enum { KINDS = 4 };

static queues *few_queues(int most, int kind) {
  queues *plugin = queues_fixture();
  plugin->most_queues = most;
  plugin->declares_most = kind & 1;
  if (kind & 2) plugin->table.flags = 0;
  return plugin;
}

static void expect_fills(const lane *on, char with) {
  lane_fill(on, with);
  FINISH(on->stream);
  EXPECT_EQUAL(with, on->bytes[0]);
}

static void await_place_in_line(weir_stream stream) {
  EXPECT_EVENTUALLY(weir_stream_sync(stream, MILLISECOND) == WEIR_NOT_READY &&
                        strstr(weir_last_error(), "waiting for one of the device's queues"),
                    "the stream is not said to wait for a queue");
}

TEST_ROWS(S13_many_streams_pass_a_value_along_on_two_queues, KINDS) {
  enum { STREAMS = 300 };
  queues *plugin = few_queues(2, row);
  static lane lanes[STREAMS];
  for (int i = 0; i < STREAMS; i++) lanes[i] = new_lane("queues");
  weir_event hold = hold_stream(lanes[0].stream);
  lane_fill(&lanes[0], 'a');
  for (int i = 1; i < STREAMS; i++) {
    lane_fill(&lanes[i], 'b');
    OK(weir_stream_wait_stream(lanes[i].stream, lanes[i - 1].stream));
    OK(weir_copy(lanes[i].stream, lanes[i].buffer, 0, lanes[i - 1].buffer, 0, 8));
  }
  OK(weir_event_signal(hold, WEIR_OK));
  FINISH(lanes[STREAMS - 1].stream);
  EXPECT_EQUAL('a', lanes[STREAMS - 1].bytes[7]);
  expect_queues_returned(plugin, WEIR_OK);
}

static void share_while_idle_held_and_stuck(queues *plugin) {
  lane first = new_lane("queues");
  lane other = new_lane("queues");
  gate stuck;
  lane_fill(&first, 'a');
  expect_fills(&other, 'b');

  lane_fill(&first, 'c');
  weir_event hold = hold_stream(first.stream);
  lane_fill(&first, 'd');
  expect_fills(&other, 'e');
  OK(weir_event_signal(hold, WEIR_OK));

  stick_stream(first.stream, &stuck);
  lane_fill(&first, 'f');
  expect_fills(&other, 'g');
  EXPECT_EQUAL('d', first.bytes[0]);
  gate_let_one_pass(&stuck);
  FINISH(first.stream);
  EXPECT_EQUAL('f', first.bytes[0]);
  expect_queues_returned(plugin, WEIR_OK);
}

TEST_ROWS(S13_stream_that_is_idle_held_or_stuck_keeps_no_queue, KINDS) {
  share_while_idle_held_and_stuck(few_queues(1, row));
}

/* On a crowded core, a worker that asked for the queue is often still on its way out when the last work ends. */
TEST(R3_shutdown_closes_a_device_whose_queue_has_just_changed_hands) {
  limit_cores(1);
  setenv("WEIR_CPU_THREADS", "2", 1);
  queues *plugin = few_queues(1, 0);
  for (int round = 0; round < (UNDER_TSAN || UNDER_ASAN ? 100 : 1500); round++) share_while_idle_held_and_stuck(plugin);
}

TEST(S13_queue_changes_hands_only_once_its_work_is_done) {
  queues *plugin = few_queues(1, 0);
  lane first = new_lane("queues");
  lane other = new_lane("queues");
  plugin->paused = true;
  lane_fill(&first, 'a');
  lane_fill(&other, 'b');
  await_place_in_line(other.stream);
  EXPECT_STATUS(WEIR_NOT_READY, weir_stream_flush(other.stream, 20 * MILLISECOND));
  EXPECT_EQUAL(1, plugin->calls[QUEUES_FILL]);
  plugin->paused = false;
  FINISH(other.stream);
  expect_queues_returned(plugin, WEIR_OK);
}

TEST(S13_long_backlog_lets_another_stream_in) {
  enum { BACKLOG = 2000 };
  queues *plugin = few_queues(1, 0);
  lane first = new_lane("queues");
  lane busy = new_lane("queues");
  lane late = new_lane("queues");
  plugin->paused = true;
  lane_fill(&first, 'a');
  for (int i = 0; i < BACKLOG; i++) lane_fill(&busy, i < BACKLOG / 2 ? 'b' : 'c');
  await_place_in_line(busy.stream);
  OK(weir_copy(late.stream, late.buffer, 0, busy.buffer, 0, 8));
  await_place_in_line(late.stream);
  plugin->paused = false;
  FINISH(late.stream);
  EXPECT_EQUAL('b', late.bytes[0]);
  FINISH(busy.stream);
  EXPECT_EQUAL('c', busy.bytes[0]);
  expect_queues_returned(plugin, WEIR_OK);
}

TEST_ROWS(S13_failure_does_not_pass_with_the_queue, KINDS) {
  queues *plugin = few_queues(1, row);
  plugin->failures_stay = true;
  lane failing = new_lane("queues");
  lane other = new_lane("queues");
  plugin->fault = WEIR_FAILED;
  lane_fill(&failing, 'a');
  EXPECT_EVENTUALLY(plugin->calls[QUEUES_FILL] == 1, "the fill did not reach the driver");
  expect_fills(&other, 'b');
  EXPECT_STATUS(WEIR_FAILED, weir_stream_sync(failing.stream, PATIENCE));
  expect_queues_returned(plugin, WEIR_OK);
}

TEST(F3_failure_on_a_side_queue_harms_no_later_copy) {
  queues *plugin = queues_fixture();
  plugin->failures_stay = true;
  weir_device host = select_device("cpu");
  weir_buffer far = new_buffer(select_device("queues"), 8);
  weir_stream failing = new_stream(host);
  weir_stream other = new_stream(host);
  plugin->fault = WEIR_FAILED;
  OK(weir_fill(failing, far, 0, 8, "a", 1));
  EXPECT_STATUS(WEIR_FAILED, weir_stream_sync(failing, PATIENCE));
  OK(weir_fill(other, far, 0, 8, "b", 1));
  FINISH(other);
  expect_queues_returned(plugin, WEIR_OK);
}

TEST_ROWS(S13_lost_device_ends_the_line, KINDS) {
  queues *plugin = few_queues(1, row);
  lane lanes[8];
  for (size_t i = 0; i < COUNT_OF(lanes); i++) lanes[i] = new_lane("queues");
  plugin->paused = true;
  plugin->fault = WEIR_DEVICE_LOST;
  for (size_t i = 0; i < COUNT_OF(lanes); i++) lane_fill(&lanes[i], 'a');
  plugin->paused = false;
  for (size_t i = 0; i < COUNT_OF(lanes); i++)
    EXPECT_STATUS(WEIR_DEVICE_LOST, weir_stream_sync(lanes[i].stream, PATIENCE));
  expect_queues_returned(plugin, WEIR_OK);
}

/* Copies of ordinary memory, and a fill that the plugin declines, take a side queue. */
TEST_ROWS(S13_side_work_gets_the_only_queue_whether_it_is_kept_or_not, 2) {
  queues *plugin = few_queues(1, 0);
  lane only = new_lane("queues");
  void *native = NULL;
  if (row) OK(weir_stream_native(only.stream, &native));
  plugin->refusal = WEIR_UNSUPPORTED;
  plugin->refusals[QUEUES_FILL] = 1;
  expect_fills(&only, 'a');
  OK(weir_upload(only.stream, only.buffer, 0, "12345678", 8));
  expect_holds(only.stream, only.buffer, "12345678", 8);
  expect_fills(&only, 'b');
  expect_queues_returned(plugin, WEIR_OK);
}

static weir_status note_native(void *native, void *out) {
  *(void **)out = native;
  return WEIR_OK;
}

TEST_ROWS(S13_native_handle_keeps_a_queue_but_never_the_last_shared_one, KINDS) {
  queues *plugin = few_queues(2, row);
  lane lanes[3] = {new_lane("queues"), new_lane("queues"), new_lane("queues")};
  void *kept = NULL;
  void *seen = NULL;
  OK(weir_stream_native(lanes[2].stream, &kept));
  EXPECT_STATUS(WEIR_LIMIT_EXCEEDED, weir_stream_native(lanes[0].stream, &seen));
  EXPECT_MESSAGE("which other streams share");
  for (int i = 0; i < 6; i++) expect_fills(&lanes[i % 3], (char)('a' + i));
  OK(weir_stream_submit(lanes[2].stream, &(weir_task){sizeof(weir_task), .native_fn = note_native, .arg = &seen}));
  FINISH(lanes[2].stream);
  EXPECT(seen == kept, "the stream's queue changed");

  OK(weir_stream_destroy(lanes[1].stream));
  OK(weir_stream_native(lanes[0].stream, &seen));
  EXPECT(seen != kept, "two streams keep one queue");
  weir_stream refused;
  EXPECT_STATUS(WEIR_LIMIT_EXCEEDED, weir_stream_create(select_device("queues"), NULL, &refused));
  EXPECT_MESSAGE("streams keep every queue");
  OK(weir_stream_destroy(lanes[0].stream));
  lanes[0] = new_lane("queues");
  expect_fills(&lanes[0], 'z');
  expect_queues_returned(plugin, WEIR_OK);
}

TEST_ROWS(S13_queue_that_a_destroyed_stream_kept_serves_the_next, KINDS) {
  queues *plugin = few_queues(1, row);
  lane first = new_lane("queues");
  void *native = NULL;
  OK(weir_stream_native(first.stream, &native));
  plugin->paused = true;
  OK(weir_stream_destroy(first.stream));
  lane next = new_lane("queues");
  plugin->paused = false;
  OK(weir_stream_native(next.stream, &native));
  expect_fills(&next, 'a');
  expect_queues_returned(plugin, WEIR_OK);
}

/* The wait for the buffer has two points: one that the driver waits for, and one behind a hold. */
TEST_ROWS(S13_wait_that_is_held_halfway_still_inherits_a_failure, 2) {
  queues *plugin = few_queues(3, 0);
  lane failing = new_lane("queues");
  lane held = new_lane("queues");
  lane waiting = new_lane("queues");
  lane late = new_lane("queues");
  weir_buffer both = new_buffer(select_device("queues"), 16);
  weir_event hold = hold_stream(held.stream);
  plugin->paused = true;
  plugin->fault = WEIR_FAILED;
  for (int i = 0; i < 2; i++) OK(weir_fill(i == row ? held.stream : failing.stream, both, i == row ? 0 : 8, 8, "a", 1));
  OK(weir_stream_flush(failing.stream, PATIENCE));
  OK(weir_stream_wait_buffer(waiting.stream, both, WEIR_READ));
  EXPECT_STATUS(WEIR_NOT_READY, weir_stream_sync(waiting.stream, 20 * MILLISECOND));
  lane_fill(&late, 'b');
  OK(weir_stream_flush(late.stream, PATIENCE));
  plugin->paused = false;
  OK(weir_event_signal(hold, WEIR_OK));
  EXPECT_STATUS(WEIR_FAILED, weir_stream_sync(waiting.stream, PATIENCE));
  FINISH(late.stream);
  expect_queues_returned(plugin, WEIR_OK);
}

TEST(S13_queue_is_told_its_stream) {
  queues *plugin = queues_fixture();
  plugin->table.queue_create_for = plugin->create_for;
  weir_device device = select_device("queues");
  weir_stream made;
  OK(weir_stream_create(device, &(weir_stream_desc){sizeof(weir_stream_desc), "ring", 7, WEIR_ROLE_COMMUNICATION, 0, 0},
                        &made));
  EXPECT(!strcmp(plugin->last_created, "ring, 2, 1"), "saw %s", plugin->last_created);
  new_stream(device);
  EXPECT(!strcmp(plugin->last_created, ", 0, 0"), "saw %s", plugin->last_created);
  expect_queues_returned(plugin, WEIR_OK);
}

static gate in_driver;
static atomic_bool stops_in_create;

static void stop_in_a_create(queues_entry entry) {
  if (entry == QUEUES_CREATE && atomic_exchange(&stops_in_create, false)) stop_at_gate(&in_driver);
}

/* Leaves the device with no queue, and this stream as its only one. */
static lane lane_without_a_queue(queues *plugin) {
  lane first = new_lane("queues");
  lane left = new_lane("queues");
  OK(weir_stream_destroy(first.stream));
  EXPECT_EVENTUALLY(!plugin->live_queues, "the queue outlived its stream");
  return left;
}

TEST_ROWS(S13_stream_may_take_the_last_queue_while_its_own_work_asks_for_one, 2) {
  queues *plugin = few_queues(1, 0);
  lane only = row ? lane_without_a_queue(plugin) : new_lane("queues");
  void *native = NULL;
  gate_init(&in_driver);
  plugin->inside_entry = stop_in_a_create;
  stops_in_create = true;
  OK(row ? weir_fill(only.stream, only.buffer, 0, 8, "a", 1) : weir_upload(only.stream, only.buffer, 0, "aaaa", 4));
  gate_await_arrival(&in_driver);
  OK(weir_stream_native(only.stream, &native));
  gate_let_one_pass(&in_driver);
  FINISH(only.stream);
  EXPECT_EQUAL('a', only.bytes[0]);
  expect_queues_returned(plugin, WEIR_OK);
}

static weir_status stop_in_a_task(void *native, void *stuck) {
  (void)native;
  return stop_at_gate(stuck);
}

static void keep_queue_busy(weir_stream stream) {
  gate_init(&in_driver);
  OK(weir_stream_submit(stream, &(weir_task){sizeof(weir_task), .native_fn = stop_in_a_task, .arg = &in_driver}));
  gate_await_arrival(&in_driver);
}

static void *make_a_stream(void *device) {
  new_stream(*(weir_device *)device);
  return NULL;
}

static weir_status stop_and_make_a_stream(void *native, void *device) {
  stop_in_a_task(native, &in_driver);
  return make_a_stream(device), WEIR_OK;
}

TEST(S13_thread_with_the_turn_does_not_wait_for_one_that_needs_it) {
  queues *plugin = few_queues(1, 3);
  weir_device device = select_device("queues");
  gate_init(&in_driver);
  weir_task task = {sizeof task, .native_fn = stop_and_make_a_stream, .arg = &device};
  weir_stream other = new_stream(select_device("queues:1"));
  plugin->most_queues = 2; /* one for each device */
  OK(weir_stream_submit(other, &task));
  gate_await_arrival(&in_driver);
  pthread_t maker = start_thread(make_a_stream, &device);
  EXPECT_STATUS(WEIR_NOT_READY, weir_stream_sync(other, 50 * MILLISECOND));
  gate_let_one_pass(&in_driver);
  FINISH(other);
  pthread_join(maker, NULL);
  expect_queues_returned(plugin, WEIR_OK);
}

TEST(S13_line_gets_a_new_queue_in_place_of_one_that_failed) {
  queues *plugin = few_queues(2, 0);
  lane lanes[3] = {new_lane("queues"), new_lane("queues"), new_lane("queues")};
  keep_queue_busy(lanes[0].stream);
  plugin->paused = true;
  plugin->fault = WEIR_FAILED;
  lane_fill(&lanes[1], 'a');
  lane_fill(&lanes[2], 'b');
  await_place_in_line(lanes[2].stream);
  plugin->paused = false;
  FINISH(lanes[2].stream);
  EXPECT_STATUS(WEIR_FAILED, weir_stream_sync(lanes[1].stream, PATIENCE));
  gate_let_one_pass(&in_driver);
  expect_queues_returned(plugin, WEIR_OK);
}

TEST(S10_cancel_takes_a_stream_out_of_the_line) {
  queues *plugin = few_queues(1, 0);
  lane busy = new_lane("queues");
  lane waiting = new_lane("queues");
  keep_queue_busy(busy.stream);
  lane_fill(&waiting, 'a');
  await_place_in_line(waiting.stream);
  OK(weir_stream_cancel(waiting.stream));
  EXPECT_STATUS(WEIR_CANCELLED, weir_stream_sync(waiting.stream, PATIENCE));
  gate_let_one_pass(&in_driver);
  expect_queues_returned(plugin, WEIR_OK);
  EXPECT_EQUAL(0, plugin->calls[QUEUES_FILL]);
}

TEST(S13_work_that_is_done_does_not_wait_in_line_with_its_stream) {
  queues *plugin = few_queues(1, 0);
  lane busy = new_lane("queues");
  lane waiting = new_lane("queues");
  weir_stream reader = new_stream(select_device("cpu"));
  atomic_int called = 0;
  expect_fills(&waiting, 'a');
  keep_queue_busy(busy.stream);
  weir_arg written = weir_arg_buffer(waiting.buffer, WEIR_WRITE);
  weir_task task = {sizeof task, .host_fn = count_call, .arg = &called, .buffers = &written, .buffer_count = 1};
  OK(weir_stream_submit(waiting.stream, &task));
  OK(weir_fill(waiting.stream, busy.buffer, 0, 8, "b", 1));
  await_place_in_line(waiting.stream);
  OK(weir_stream_wait_buffer(reader, waiting.buffer, WEIR_READ));
  FINISH(reader);
  gate_let_one_pass(&in_driver);
  expect_queues_returned(plugin, WEIR_OK);
}
