/* A process may exit at any time. A handler that is registered before the first call runs after the library's own. */
#include "harness/plugins.h"
#include "harness/process.h"
#include "harness/work.h"

/* Tells a finished exit from a crash, a sanitizer's report or a child that returned. */
enum { EXIT_MARK = 42 };

enum { HELD, RUNNING, STUCK_IN_HOST_FUNCTION, STUCK_IN_CALLBACK, STUCK_IN_DRIVER, OTHERS_QUEUEING, STATES };
enum { FROM_MAIN, FROM_THREAD, FROM_HOST_FUNCTION, FROM_CALLBACK, ORIGINS };

static int state, origin;
static fixture *plugin;
static weir_device device;
static weir_stream stream;
static weir_buffer buffer;
static gate stuck;
static atomic_int calls;

static void start_chip(uint64_t flags) {
  plugin = complete_fixture("chip");
  plugin->table.flags = flags;
  device = select_device("chip");
  stream = new_stream(device);
  buffer = new_buffer(device, 8);
}

static void stop_in_callback(weir_status status, void *at) {
  (void)status;
  stop_at_gate(at);
}

static void stop_in_fill(fixture_entry entry) {
  if (entry == ENTRY_FILL) stop_at_gate(&stuck);
}

static void *queue_forever(void *unused) {
  weir_stream own;
  weir_buffer memory;
  while (weir_stream_create(device, NULL, &own) == WEIR_OK &&
         weir_buffer_alloc(device, WEIR_MEMORY_DEVICE, 8, &memory) == WEIR_OK) {
    weir_fill(own, memory, 0, 8, "x", 1);
    weir_stream_call(own, count_call, &calls);
    weir_buffer_release(memory);
    if (weir_stream_sync(own, WEIR_FOREVER) != WEIR_OK) break;
    weir_stream_destroy(own);
  }
  return wait_forever(unused);
}

static void keep_cpu_running(void) {
  weir_device cpu = select_device("cpu");
  weir_stream busy = new_stream(cpu);
  weir_buffer large = new_buffer(cpu, 8 * MIB);
  OK(weir_stream_call(busy, stop_at_gate, &stuck));
  for (int i = 0; i < 2000; i++) OK(weir_fill(busy, large, 0, 8 * MIB, "x", 1));
  gate_await_arrival(&stuck);
  gate_let_one_pass(&stuck);
}

static void reach_state(void) {
  gate_init(&stuck);
  if (state == HELD) hold_stream(stream);
  if (state == RUNNING) keep_cpu_running();
  if (state == STUCK_IN_HOST_FUNCTION) stick_stream(stream, &stuck);
  if (state == STUCK_IN_CALLBACK) OK(weir_stream_notify(stream, stop_in_callback, &stuck));
  if (state == STUCK_IN_DRIVER) plugin->inside_entry = stop_in_fill;
  OK(weir_fill(stream, buffer, 0, 8, "x", 1));
  OK(weir_stream_notify(stream, count_callback, &calls));
  if (state == STUCK_IN_CALLBACK || state == STUCK_IN_DRIVER) gate_await_arrival(&stuck);
  if (state == OTHERS_QUEUEING) {
    for (int i = 0; i < 3; i++) pthread_detach(start_thread(queue_forever, NULL));
    EXPECT_EVENTUALLY(calls > 20, "the threads do not get going");
  }
}

static void *exit_thread(void *arg) {
  (void)arg;
  exit(EXIT_MARK);
}

static weir_status exit_host_function(void *arg) {
  (void)arg;
  exit(EXIT_MARK);
}

static void exit_callback(weir_status status, void *arg) {
  (void)status, (void)arg;
  exit(EXIT_MARK);
}

static void exit_in_state(void) {
  start_chip(origin % 2 ? WEIR_PLUGIN_ONE_THREAD : 0);
  weir_stream last = new_stream(select_device("cpu"));
  reach_state();
  if (origin == FROM_MAIN) exit(EXIT_MARK);
  if (origin == FROM_THREAD) pthread_detach(start_thread(exit_thread, NULL));
  if (origin == FROM_HOST_FUNCTION) OK(weir_stream_call(last, exit_host_function, NULL));
  if (origin == FROM_CALLBACK) OK(weir_stream_notify(last, exit_callback, NULL));
  weir_stream_sync(last, WEIR_FOREVER);
  wait_forever(NULL);
}

TEST_ROWS(R4_exit_neither_crashes_nor_hangs, (STATES * ORIGINS)) {
  state = row / ORIGINS;
  origin = row % ORIGINS;
  expect_child_exits(exit_in_state, EXIT_MARK);
}

static weir_stream finished, behind_function;
static weir_event hold, recorded;
static weir_module module;
static int calls_before_exit;

static void exit_with_late_handler(void (*handler)(void), uint64_t flags) {
  EXPECT_EQUAL(0, atexit(handler));
  start_chip(flags);
  OK(weir_module_load(device, "image", 5, &module));
  finished = new_stream(device);
  OK(weir_fill(finished, buffer, 0, 8, "x", 1));
  OK(weir_stream_sync(finished, PATIENCE));

  hold = hold_stream(stream);
  behind_function = new_stream(device);
  stick_stream(behind_function, &stuck);
  const weir_stream unfinished[] = {stream, behind_function};
  for (size_t i = 0; i < COUNT_OF(unfinished); i++) {
    OK(weir_upload(unfinished[i], buffer, i, "x", 1));
    OK(weir_stream_call(unfinished[i], count_call, &calls));
  }
  recorded = new_event();
  OK(weir_event_record(recorded, stream));
  calls_before_exit = plugin->all_calls;
  exit(EXIT_MARK);
}

static void expect_nothing_started(void) {
  await_library_asleep();
  EXPECT_EQUAL(0, calls);
  EXPECT_EQUAL(calls_before_exit, plugin->all_calls);
}

static void wait_late(void) {
  EXPECT_STATUS(WEIR_CANCELLED, weir_stream_sync(stream, WEIR_FOREVER));
  EXPECT_STATUS(WEIR_CANCELLED, weir_stream_sync(behind_function, WEIR_FOREVER));
  EXPECT_STATUS(WEIR_CANCELLED, weir_event_sync(recorded, WEIR_FOREVER));
  EXPECT_STATUS(WEIR_CANCELLED, weir_event_sync(hold, WEIR_FOREVER));
  EXPECT_STATUS(WEIR_CANCELLED, weir_device_sync(device, WEIR_FOREVER));
  OK(weir_stream_sync(finished, WEIR_FOREVER));
  expect_nothing_started();
}

static void release_late(void) {
  OK(weir_buffer_release(buffer));
  OK(weir_module_release(module));
  OK(weir_event_destroy(recorded));
  OK(weir_event_destroy(hold));
  OK(weir_stream_destroy(stream));
  OK(weir_stream_destroy(behind_function));
  OK(weir_stream_destroy(finished));
  expect_nothing_started();
}

static void unblock_late(void) {
  weir_event_signal(hold, WEIR_OK);
  gate_let_one_pass(&stuck);
  expect_nothing_started();
}

/* The statuses are the library's choice; it must only return, and leave the driver alone. */
static void start_anew_late(void) {
  weir_device other;
  weir_buffer memory;
  weir_module image;
  weir_device_info info = {.size = sizeof info};
  weir_device_select("chip:1", &other);
  weir_device_get_info(device, &info);
  weir_buffer_alloc(device, WEIR_MEMORY_DEVICE, MIB, &memory);
  weir_module_load(device, "image", 5, &image);
  weir_fill(finished, buffer, 0, 8, "x", 1);
  weir_stream_call(finished, count_call, &calls);
  weir_stream_sync(finished, WEIR_FOREVER);
  weir_device_trim(device);
  expect_nothing_started();
}

static void shut_down_late(void) {
  weir_registry_release_all(WEIR_FOREVER);
  weir_shutdown(WEIR_FOREVER);
  expect_nothing_started();
}

static void (*const late_handlers[])(void) = {wait_late, release_late, unblock_late, start_anew_late, shut_down_late};
static int late_row;

static void exit_with_late_row(void) {
  exit_with_late_handler(late_handlers[late_row / 2], late_row % 2 ? WEIR_PLUGIN_ONE_THREAD : 0);
}

TEST_ROWS(R4_later_handler_starts_no_work_and_reaches_no_driver, 2 * COUNT_OF(late_handlers)) {
  late_row = row;
  expect_child_exits(exit_with_late_row, EXIT_MARK);
}

static pthread_t waiter;
static weir_status waiter_status;

static void *announce_wait(void *arrived) {
  sem_post(arrived);
  return NULL;
}

static void end_wait(void *token, void *arg) { (void)token, (void)arg; }

static void *wait_for_stream(void *arg) {
  waiter_status = weir_stream_sync(stream, WEIR_FOREVER);
  return arg;
}

static void join_waiter(void) {
  pthread_join(waiter, NULL);
  EXPECT_STATUS(WEIR_CANCELLED, waiter_status);
}

static void exit_while_a_thread_waits(void) {
  EXPECT_EQUAL(0, atexit(join_waiter));
  start_chip(0);
  hold_stream(stream);
  gate_init(&stuck);
  weir_wait_hooks hooks = {.size = sizeof hooks, .before = announce_wait, .after = end_wait, .arg = &stuck.arrived};
  OK(weir_wait_hooks_set(&hooks));
  waiter = start_thread(wait_for_stream, NULL);
  gate_await_arrival(&stuck);
  exit(EXIT_MARK);
}

TEST(R4_later_handler_can_join_a_thread_that_was_waiting) { expect_child_exits(exit_while_a_thread_waits, EXIT_MARK); }
