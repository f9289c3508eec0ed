/* No call waits behind another thread's call of a driver (S12). A test that breaks that hangs, since the other thread
 * stays in the driver until the end. */
#include "harness/queued.h"

static const uint64_t threading[] = {WEIR_PLUGIN_CONCURRENT, 0, WEIR_PLUGIN_ONE_THREAD};

static gate in_driver;
static _Atomic int stop_in = -1;

static void stop_once(queues_entry entry) {
  int wanted = (int)entry;
  if (atomic_compare_exchange_strong(&stop_in, &wanted, -1)) stop_at_gate(&in_driver);
}

static queues *plugin_with(uint64_t flags) {
  queues *plugin = queues_fixture();
  plugin->table.flags = flags;
  plugin->inside_entry = stop_once;
  gate_init(&in_driver);
  return plugin;
}

static void *fill_and_sync(void *which) {
  lane_fill(which, 'a');
  OK(weir_stream_sync(((lane *)which)->stream, PATIENCE));
  return NULL;
}

static pthread_t stick_in(queues_entry entry, lane *which) {
  stop_in = (int)entry;
  pthread_t stuck = start_thread(fill_and_sync, which);
  gate_await_arrival(&in_driver);
  return stuck;
}

static void let_go(pthread_t stuck) {
  gate_let_one_pass(&in_driver);
  pthread_join(stuck, NULL);
}

static void ignore_line(const char *line, void *arg) { (void)line, (void)arg; }

static const queues_entry blocking_entries[] = {QUEUES_FILL, QUEUES_RECORD, QUEUES_QUERY};

TEST_ROWS(S12_calls_return_while_another_thread_is_in_the_driver, COUNT_OF(threading) * COUNT_OF(blocking_entries)) {
  static atomic_int called;
  queues *plugin = plugin_with(threading[row % COUNT_OF(threading)]);
  lane busy = new_lane("queues"), other = new_lane("queues"), doomed = new_lane("queues");
  weir_device device = select_device("queues");
  weir_buffer old = new_buffer(device, 8), cached;
  weir_event event = new_event();
  OK(weir_fill(busy.stream, old, 0, 8, "o", 1));
  OK(weir_buffer_alloc_on(busy.stream, WEIR_MEMORY_DEVICE, 8, &cached));
  lane_fill(&doomed, 'd');
  pthread_t stuck = stick_in(blocking_entries[row / COUNT_OF(threading)], &busy);

  EXPECT_STATUS(WEIR_NOT_READY, weir_stream_query(busy.stream));
  EXPECT_STATUS(WEIR_NOT_READY, weir_stream_sync(busy.stream, 2 * MILLISECOND));
  EXPECT_STATUS(WEIR_NOT_READY, weir_device_sync(device, 2 * MILLISECOND));
  OK(weir_stream_get_info(busy.stream, &(weir_stream_info){.size = sizeof(weir_stream_info)}));
  OK(weir_registry_dump(ignore_line, NULL));
  OK(weir_buffer_release(old));
  OK(weir_buffer_release(cached));
  OK(weir_device_get_memory_stats(device, WEIR_MEMORY_DEVICE, &(weir_memory_stats){.size = sizeof(weir_memory_stats)}));
  lane_fill(&busy, 'b');
  OK(weir_event_record(event, busy.stream));
  EXPECT_STATUS(WEIR_NOT_READY, weir_event_sync(event, 2 * MILLISECOND));
  OK(weir_stream_notify(busy.stream, count_callback, &called));
  OK(weir_stream_wait_event(other.stream, event));
  OK(weir_copy(other.stream, other.buffer, 0, busy.buffer, 0, 8));
  EXPECT_STATUS(WEIR_NOT_READY, weir_stream_sync(other.stream, 2 * MILLISECOND));
  OK(weir_stream_cancel(doomed.stream));
  OK(weir_stream_destroy(doomed.stream));
  OK(weir_event_destroy(event));

  /* What was put off is done with no further call. */
  let_go(stuck);
  EXPECT_EVENTUALLY(called == 1, "the callback did not run");
  OK(weir_stream_sync(other.stream, PATIENCE));
  EXPECT_EQUAL('b', other.bytes[7]);
  expect_queues_returned(plugin, WEIR_OK);
}

static void *fill_only(void *which) {
  lane_fill(which, 'a');
  return NULL;
}

TEST_ROWS(S12_shutdown_times_out_and_keeps_the_stream_of_a_call_in_the_driver, COUNT_OF(threading)) {
  queues *plugin = plugin_with(threading[row]);
  lane busy = new_lane("queues");
  stop_in = QUEUES_FILL;
  pthread_t stuck = start_thread(fill_only, &busy);
  gate_await_arrival(&in_driver);
  EXPECT_STATUS(WEIR_NOT_READY, weir_shutdown(5 * MILLISECOND));
  EXPECT_EQUAL(1, plugin->live_queues);
  let_go(stuck);
  expect_queues_returned(plugin, WEIR_OK);
}

static atomic_bool done;

static void *fill_until_done(void *which) {
  while (!done) lane_fill(which, 'a');
  return NULL;
}

static void dawdle(queues_entry entry) {
  if (entry == QUEUES_FILL) nap(MILLISECOND / 10);
}

/* The other thread takes the turn again as soon as it has dropped it. */
TEST_ROWS(S12_thread_that_keeps_queueing_starves_no_other, COUNT_OF(threading)) {
  queues *plugin = plugin_with(threading[row]);
  lane greedy = new_lane("queues"), other = new_lane("queues");
  weir_stream_desc desc = {.size = sizeof desc, .max_pending = 64};
  OK(weir_stream_create(select_device("queues"), &desc, &greedy.stream));
  plugin->inside_entry = dawdle;
  pthread_t producer = start_thread(fill_until_done, &greedy);
  for (char round = 1; round <= 20; round++) {
    lane_fill(&other, round);
    EXPECT_EVENTUALLY(weir_stream_query(other.stream) == WEIR_OK, "queries never saw the work end");
    EXPECT_EQUAL(round, other.bytes[0]);
    OK(weir_stream_sync(greedy.stream, PATIENCE));
  }
  done = true;
  pthread_join(producer, NULL);
  expect_queues_returned(plugin, WEIR_OK);
}

static lane beside_task;

/* It also calls Weir, which must not wait for the turn that this thread has. */
static weir_status use_the_driver(void *native, void *unused) {
  (void)native, (void)unused;
  weir_buffer made;
  OK(weir_buffer_alloc(select_device("queues"), WEIR_MEMORY_DEVICE, 8, &made));
  lane_fill(&beside_task, 'a');
  return stop_at_gate(&in_driver);
}

TEST(C5_native_task_overlaps_no_entry_of_a_plugin_that_takes_one_call_at_a_time) {
  queues *plugin = plugin_with(0);
  lane one = new_lane("queues");
  beside_task = new_lane("queues");
  OK(weir_stream_submit(one.stream, &(weir_task){sizeof(weir_task), .native_fn = use_the_driver}));
  gate_await_arrival(&in_driver);
  lane_fill(&beside_task, 'b');
  EXPECT_STATUS(WEIR_NOT_READY, weir_stream_sync(beside_task.stream, 20 * MILLISECOND));
  EXPECT_EQUAL(1, plugin->calls[QUEUES_FILL]);
  EXPECT_EQUAL(0, plugin->calls[QUEUES_RECORD] + plugin->calls[QUEUES_QUERY]);
  gate_let_one_pass(&in_driver);
  OK(weir_stream_sync(beside_task.stream, PATIENCE));
  EXPECT_EQUAL('b', beside_task.bytes[0]);
  expect_queues_returned(plugin, WEIR_OK);
}

TEST_ROWS(S10_cancel_drops_work_that_waits_for_a_busy_plugin, 2) {
  static atomic_int called;
  queues *plugin = plugin_with(threading[1 + row]);
  lane busy = new_lane("queues"), cancelled = new_lane("queues");
  pthread_t stuck = stick_in(QUEUES_FILL, &busy);
  lane_fill(&cancelled, 'x');
  OK(weir_stream_call(cancelled.stream, count_call, &called));
  await_library_asleep();
  OK(weir_stream_cancel(cancelled.stream));
  let_go(stuck);
  EXPECT_STATUS(WEIR_CANCELLED, weir_stream_sync(cancelled.stream, PATIENCE));
  EXPECT_EQUAL(1, plugin->calls[QUEUES_FILL] + called);
  expect_queues_returned(plugin, WEIR_OK);
}

TEST(S9_streams_that_wait_for_a_busy_plugin_take_no_thread_each) {
  enum { STREAMS = 300 };
  static lane lanes[STREAMS];
  queues *plugin = plugin_with(0);
  lane busy = new_lane("queues");
  for (int i = 0; i < STREAMS; i++) lanes[i] = new_lane("queues");
  pthread_t stuck = stick_in(QUEUES_FILL, &busy);
  for (int i = 0; i < STREAMS; i++) lane_fill(&lanes[i], 'x');
  await_library_asleep();
  EXPECT(count_threads().named < STREAMS / 4, "there are %d threads", count_threads().named);
  let_go(stuck);
  EXPECT_EVENTUALLY(plugin->calls[QUEUES_FILL] == STREAMS + 1, "%d fills reached the driver",
                    plugin->calls[QUEUES_FILL]);
  expect_queues_returned(plugin, WEIR_OK);
}

static void *open_the_gate(void *unused) { return gate_let_one_pass(&in_driver), unused; }

/* As with a host language's lock: the task can go on only once this thread's hook has run. */
TEST(X2_wait_for_a_plugin_that_a_native_task_has_goes_through_the_hooks) {
  queues *plugin = plugin_with(0);
  lane one = new_lane("queues");
  weir_device device = select_device("queues");
  beside_task = new_lane("queues");
  OK(weir_stream_submit(one.stream, &(weir_task){sizeof(weir_task), .native_fn = use_the_driver}));
  gate_await_arrival(&in_driver);
  OK(weir_wait_hooks_set(&(weir_wait_hooks){sizeof(weir_wait_hooks), .before = open_the_gate}));
  new_stream(device);
  OK(weir_wait_hooks_set(NULL));
  expect_queues_returned(plugin, WEIR_OK);
}

static weir_status await_beside(void *native, void *event) {
  (void)native;
  OK(stop_at_gate(&in_driver));
  EXPECT_EVENTUALLY(weir_event_query(*(weir_event *)event) == WEIR_OK, "the task never saw the event");
  return WEIR_OK;
}

TEST(C2_native_task_sees_work_end_that_the_watcher_waits_to_ask_about) {
  static atomic_int called;
  queues *plugin = plugin_with(0);
  lane one = new_lane("queues"), watched = new_lane("queues");
  weir_event event = new_event();
  plugin->paused = true;
  lane_fill(&watched, 'a');
  OK(weir_event_record(event, watched.stream));
  OK(weir_stream_notify(watched.stream, count_callback, &called));
  OK(weir_stream_submit(one.stream, &(weir_task){sizeof(weir_task), .native_fn = await_beside, .arg = &event}));
  gate_await_arrival(&in_driver);
  await_library_asleep();
  plugin->paused = false;
  gate_let_one_pass(&in_driver);
  OK(weir_stream_sync(one.stream, WEIR_FOREVER));
  expect_queues_returned(plugin, WEIR_OK);
}

static queues *limited;

static void refuse_a_second_queue(queues_entry entry) {
  if (entry == QUEUES_CREATE) limited->refusals[QUEUES_CREATE] = limited->live_queues;
}

TEST(S4_queue_of_a_destroyed_stream_is_free_for_the_next) {
  limited = plugin_with(WEIR_PLUGIN_CONCURRENT);
  limited->refusal = WEIR_LIMIT_EXCEEDED;
  limited->inside_entry = refuse_a_second_queue;
  weir_device device = select_device("queues");
  weir_buffer buffer = new_buffer(device, 8);
  for (int i = 0; i < 300; i++) {
    weir_stream only = new_stream(device);
    if (i % 2) OK(weir_fill(only, buffer, 0, 8, "x", 1));
    OK(weir_stream_destroy(only));
  }
  expect_queues_returned(limited, WEIR_OK);
}
