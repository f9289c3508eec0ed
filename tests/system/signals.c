/* Signals for the programs that host code starts, for a program that waits for them, and once main has ended. */
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "harness/plugins.h"
#include "harness/process.h"
#include "harness/work.h"

static sigset_t only(int number) {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, number);
  return set;
}

static void block_signal(int number) {
  sigset_t set = only(number);
  EXPECT_EQUAL(0, pthread_sigmask(SIG_BLOCK, &set, NULL));
}

static bool is_blocked(int number) {
  sigset_t set;
  EXPECT_EQUAL(0, pthread_sigmask(SIG_BLOCK, NULL, &set));
  return sigismember(&set, number);
}

enum { BY_FORK, BY_SPAWN, BY_SYSTEM, WAYS };
enum {
  FUNCTION,
  FUNCTION_AFTER_MANY,
  TASK,
  STREAM_CALLBACK,
  EVENT_CALLBACK,
  RELEASE_CALLBACK,
  PREPARE,
  LAUNCH,
  PLACES
};

static int way;
static atomic_int child_status = -1;

/* The child sends itself SIGTERM, and exits with 0 if it outlives that. */
static weir_status start_child(void *unused) {
  (void)unused;
  char *arguments[] = {"/bin/sh", "-c", "kill -TERM $$", NULL};
  pid_t child = 0;
  int status = 0;
  EXPECT(!is_blocked(SIGCHLD) && !is_blocked(SIGINT), "a child would inherit blocked signals");
  if (way == BY_SYSTEM) status = system(arguments[2]); /* NOLINT(cert-env33-c): it is what is tested */
  if (way == BY_SPAWN) EXPECT_EQUAL(0, posix_spawn(&child, arguments[0], NULL, NULL, arguments, environ));
  if (way == BY_FORK && (child = fork()) == 0) _exit(execv(arguments[0], arguments));
  if (way != BY_SYSTEM) EXPECT_EQUAL(child, waitpid(child, &status, 0));
  child_status = status;
  return WEIR_OK;
}

static void start_child_in_callback(weir_status status, void *unused) {
  (void)status;
  start_child(unused);
}

TEST_ROWS(H5_program_started_from_host_code_gets_signals, (WAYS * PLACES)) {
  static char memory[8];
  atomic_int calls = 0;
  weir_buffer wrapped = {0};
  int place = row / WAYS;
  way = row % WAYS;
  weir_device device = select_device("cpu");
  weir_stream stream = new_stream(device);
  weir_event hold = hold_stream(stream);
  for (int i = 0; place == FUNCTION_AFTER_MANY && i < 1000; i++) OK(weir_stream_call(stream, count_call, &calls));
  if (place <= FUNCTION_AFTER_MANY) OK(weir_stream_call(stream, start_child, NULL));
  if (place == TASK) OK(weir_stream_submit(stream, &(weir_task){.size = sizeof(weir_task), .host_fn = start_child}));
  if (place == STREAM_CALLBACK) OK(weir_stream_notify(stream, start_child_in_callback, NULL));
  if (place == EVENT_CALLBACK) OK(weir_event_notify(hold, start_child_in_callback, NULL));
  if (place == RELEASE_CALLBACK)
    OK(weir_buffer_wrap(device, WEIR_MEMORY_DEVICE, memory, sizeof memory, start_child_in_callback, NULL, &wrapped));
  await_library_asleep();
  if (place >= PREPARE) {
    weir_executor executor;
    weir_operation operation = {.size = sizeof operation};
    *(place == PREPARE ? &operation.prepare : &operation.launch) = start_child;
    OK(weir_executor_create(NULL, &executor));
    OK(weir_executor_push(executor, &operation, NULL));
  }
  OK(weir_buffer_release(wrapped));
  OK(weir_event_signal(hold, WEIR_OK));
  EXPECT_EVENTUALLY(child_status != -1, "the child never ended");
  OK(weir_shutdown(PATIENCE));
  int status = child_status;
  EXPECT(WIFSIGNALED(status) && WTERMSIG(status) == SIGTERM, "the child's status is %#x", status);
}

static void expect_mask_of_program(void) {
  EXPECT(is_blocked(SIGUSR2) && !is_blocked(SIGTERM), "the child has a mask of the library's");
}

static void fork_in_fill(fixture_entry entry) {
  if (entry == ENTRY_FILL) expect_child_exits(expect_mask_of_program, 0);
}

TEST_ROWS(H5_child_that_a_driver_forks_has_the_mask_of_the_program, 2) {
  block_signal(SIGUSR2);
  fixture *plugin = complete_fixture("chip");
  plugin->table.flags = row ? WEIR_PLUGIN_ONE_THREAD : 0;
  plugin->inside_entry = fork_in_fill;
  weir_device device = select_device("chip");
  weir_stream stream = new_stream(device);
  OK(weir_fill(stream, new_buffer(device, 8), 0, 8, "x", 1));
  OK(weir_stream_sync(stream, PATIENCE));
}

enum { BEFORE_THE_DEVICE, AFTER_A_CALL, AFTER_MANY_CALLS, AFTER_QUEUEING, MOMENTS };

/* A worker that took the signal would end the process. */
static void expect_to_take(int number) {
  sigset_t set = only(number);
  EXPECT(count_threads().always_blocked >> (number - 1) & 1, "a thread takes signal %d", number);
  EXPECT_EQUAL(0, kill(getpid(), number));
  EXPECT_EQUAL(number, sigwaitinfo(&set, NULL));
}

TEST_ROWS(H5_signal_that_the_program_blocks_stays_blocked_in_host_code, 2 * MOMENTS) {
  static gate stuck;
  atomic_int calls = 0;
  int moment = row % MOMENTS;
  int number = row < MOMENTS ? SIGTERM : SIGRTMIN + 1;
  if (moment == BEFORE_THE_DEVICE) block_signal(number);
  weir_stream stream = new_stream(select_device("cpu"));
  for (int i = 0; i < (moment == AFTER_MANY_CALLS ? 1000 : 1); i++) OK(weir_stream_call(stream, count_call, &calls));
  OK(weir_stream_sync(stream, PATIENCE));
  if (moment == AFTER_MANY_CALLS) EXPECT_EVENTUALLY(count_threads().listening == 0, "an idle worker takes signals");
  if (moment != AFTER_QUEUEING) block_signal(number);
  if (moment != AFTER_QUEUEING) expect_to_take(number);

  gate_init(&stuck);
  weir_event hold = hold_stream(stream);
  OK(weir_stream_call(stream, stop_at_gate, &stuck));
  block_signal(number);
  if (moment == AFTER_QUEUEING) nap(11 * MILLISECOND);
  OK(weir_event_signal(hold, WEIR_OK));
  gate_await_arrival(&stuck);
  expect_to_take(number);
  gate_let_one_pass(&stuck);
  OK(weir_stream_sync(stream, PATIENCE));
}

/* The mark is lost whenever the library sets the mask. */
static weir_status count_new_masks(void *counter) {
  if (!is_blocked(SIGUSR1)) count_call(counter);
  block_signal(SIGUSR1);
  return WEIR_OK;
}

TEST(H5_mask_is_not_set_for_each_round_trip_on_one_core_and_is_closed_after_them) {
  enum { TRIPS = 2000 };
  atomic_int masks = 0;
  limit_cores(1);
  weir_stream stream = new_stream(select_device("cpu"));
  /* Only trips that follow closely are spared, so a loaded machine may take several tries. */
  int trips = 0;
  for (uint64_t deadline = now_ns() + PATIENCE; trips - masks < TRIPS; trips++) {
    EXPECT(now_ns() < deadline, "the mask was set for %d of %d trips", masks, trips);
    OK(weir_stream_call(stream, count_new_masks, &masks));
    OK(weir_stream_sync(stream, PATIENCE));
  }
  EXPECT_EVENTUALLY(count_threads().listening == 0, "an idle worker takes signals");
}

TEST(H5_mask_is_not_set_for_each_host_function) {
  atomic_int masks = 0;
  weir_stream stream = new_stream(select_device("cpu"));
  weir_event hold = hold_stream(stream);
  for (int i = 0; i < 10000; i++) OK(weir_stream_call(stream, count_new_masks, &masks));
  OK(weir_event_signal(hold, WEIR_OK));
  OK(weir_stream_sync(stream, PATIENCE));
  EXPECT(masks >= 1 && masks < 100, "the mask was set %d times", masks);
}

static atomic_bool blocked_in_kernel;

static weir_status note_whether_blocked(const weir_cpu_work *work) {
  (void)work;
  blocked_in_kernel = is_blocked(SIGTERM);
  return WEIR_OK;
}

TEST(H5_worker_that_stays_busy_without_host_code_blocks_signals_again) {
  atomic_int calls = 0;
  weir_stream stream = new_stream(select_device("cpu"));
  weir_event hold = hold_stream(stream);
  for (int i = 0; i < 100; i++) OK(weir_stream_call(stream, count_call, &calls));
  for (int i = 0; i < 4000; i++) launch_function(stream, note_whether_blocked, 1);
  OK(weir_event_signal(hold, WEIR_OK));
  OK(weir_stream_sync(stream, PATIENCE));
  EXPECT(blocked_in_kernel, "the last kernel ran with signals open");
}

/* TSan has a thread of its own, and cannot start one in the child of a process that has several. */
#if !UNDER_TSAN

enum { EXIT_MARK = 42 };
enum { IDLE, DRIVER_ALONE, WORK_LEFT, THREAD_LEFT, ENDINGS };

static int ending;
static pthread_t main_thread;
static atomic_int steps, expected_steps;

static void finish(void) {
  OK(weir_shutdown(PATIENCE));
  EXPECT_EQUAL(expected_steps, steps);
  _exit(EXIT_MARK);
}

static weir_status outlive_main(void *unused) {
  (void)unused;
  pthread_join(main_thread, NULL);
  nap(30 * MILLISECOND);
  return count_call(&steps);
}

/* It blocks the signal only now, so the keeper cannot know, and must leave signals to this thread. */
static void *wait_for_signal_after_main(void *unused) {
  outlive_main(unused);
  load_module(select_device("cpu"), "kernels"); /* the main thread has taken /proc/self/fd with it */
  block_signal(SIGTERM);
  nap(30 * MILLISECOND);
  expect_to_take(SIGTERM);
  count_call(&steps);
  return unused;
}

static void end_main_thread(void) {
  main_thread = pthread_self();
  hide_real_backends();
  complete_fixture("chip")->table.flags = WEIR_PLUGIN_ONE_THREAD;
  if (ending == DRIVER_ALONE) listing_of(plugin_path("chip"));
  if (ending != DRIVER_ALONE) hold_stream(new_stream(select_device("chip")));
  if (ending == WORK_LEFT) {
    weir_stream stream = new_stream(select_device("cpu"));
    OK(weir_stream_call(stream, outlive_main, NULL));
    OK(weir_stream_notify(stream, count_callback, &steps));
  }
  if (ending == THREAD_LEFT)
    select_device("cpu"); /* before `finish` is registered, so that it runs before the exit begins */
  if (ending == THREAD_LEFT) start_thread(wait_for_signal_after_main, NULL);
  expected_steps = ending >= WORK_LEFT ? 2 : 0;
  EXPECT(count_threads().named > 0, "the library has no thread");
  EXPECT_EQUAL(0, atexit(finish));
  pthread_exit(NULL);
}

TEST_ROWS(H7_process_exits_after_its_last_thread_and_its_work, ENDINGS) {
  ending = row;
  expect_child_exits(end_main_thread, EXIT_MARK);
}

static void terminate_and_hang(fixture_entry entry) {
  if (entry != ENTRY_FILL) return;
  if (ending) start_thread(wait_forever, NULL); /* a driver's own, with this thread's mask */
  pthread_join(main_thread, NULL);
  kill(getpid(), SIGTERM);
  wait_forever(NULL);
}

static void end_main_thread_with_work_stuck(void) {
  main_thread = pthread_self();
  (void)signal(SIGTERM, SIG_DFL);
  complete_fixture("chip")->inside_entry = terminate_and_hang;
  weir_device device = select_device("chip");
  OK(weir_fill(new_stream(device), new_buffer(device, 8), 0, 8, "x", 1));
  pthread_exit(NULL);
}

TEST_ROWS(H7_process_whose_main_thread_has_ended_can_be_stopped, 2) {
  ending = row;
  expect_child_exits(end_main_thread_with_work_stuck, 128 + SIGTERM);
}

#endif
