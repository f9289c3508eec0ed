/* The library leaves a process's signals and output alone. */
#include <signal.h>
#include <unistd.h>

#include "harness/files.h"
#include "harness/plugins.h"
#include "harness/process.h"
#include "harness/work.h"

static gate stuck;

/* Brings out each kind of thread: for work, for callbacks, for a plugin, and one that replaces a stuck one. */
static void start_every_kind_of_thread(void) {
  static atomic_int callbacks;
  complete_fixture("chip")->table.flags = WEIR_PLUGIN_ONE_THREAD;
  weir_device cpu = select_device("cpu");
  weir_stream stream = new_stream(cpu);
  stick_stream(new_stream(cpu), &stuck);
  expect_works(select_device("chip"));
  OK(weir_fill(stream, new_buffer(cpu, 16 * MIB), 0, 16 * MIB, "x", 1));
  OK(weir_stream_notify(stream, count_callback, &callbacks));
  OK(weir_stream_sync_callbacks(stream, PATIENCE));
}

static int unnamed_threads(void) {
  thread_census census = count_threads();
  return census.all - census.named;
}

TEST(H5_threads_are_named) {
  /* A sanitizer starts a thread of its own along with the first. */
  pthread_detach(start_thread(wait_forever, NULL));
  int before = unnamed_threads();
  start_every_kind_of_thread();
  EXPECT(count_threads().named > 0, "no thread is named weir-*");
  EXPECT_EVENTUALLY(unnamed_threads() <= before, "a thread is not named weir-*");
}

TEST(H5_threads_block_asynchronous_signals) {
  sigset_t mask;
  sigemptyset(&mask);
  sigaddset(&mask, SIGUSR2);
  pthread_sigmask(SIG_SETMASK, &mask, NULL);
  start_every_kind_of_thread();
  await_library_asleep();

  /* The one that is inside a host function has the program's mask. */
  thread_census census = count_threads();
  EXPECT_EQUAL(1, census.listening);
  EXPECT_EQUAL(UINT64_C(1) << (SIGUSR2 - 1), census.always_blocked);
  gate_let_one_pass(&stuck);
  await_library_asleep();

  census = count_threads();
  EXPECT(census.named > 0, "no thread is named weir-*");
  pthread_sigmask(SIG_SETMASK, NULL, &mask);
  const int signals[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGUSR1,  SIGUSR2, SIGALRM,  SIGTERM,
                         SIGCHLD, SIGTSTP, SIGURG,  SIGWINCH, SIGIO,   SIGRTMIN, SIGRTMAX};
  for (size_t i = 0; i < COUNT_OF(signals); i++) {
    EXPECT(census.always_blocked >> (signals[i] - 1) & 1, "a thread takes signal %d", signals[i]);
    EXPECT(sigismember(&mask, signals[i]) == (signals[i] == SIGUSR2), "the caller's mask changed for %d", signals[i]);
  }
}

TEST(H5_no_signal_handler_is_installed) {
  static struct sigaction before[NSIG];
  static struct sigaction after[NSIG];
  for (int number = 1; number < NSIG; number++) sigaction(number, NULL, &before[number]);
  start_every_kind_of_thread();
  load_module(select_device("cpu"), "kernels");
  for (int number = 1; number < NSIG; number++) {
    sigaction(number, NULL, &after[number]);
    EXPECT(after[number].sa_handler == before[number].sa_handler, "the handler of signal %d changed", number);
  }
}

static weir_status fail_on_purpose(void *arg) {
  (void)arg;
  return weir_fail(WEIR_FAILED, "on purpose");
}

static void succeed_and_fail_and_exit(void) {
  redirect(STDOUT_FILENO, in_scratch("stdout"));
  redirect(STDERR_FILENO, in_scratch("stderr"));
  write_file(plugin_path("broken"), "text", 4);
  minimal_fixture("nodriver");
  start_every_kind_of_thread();
  listing_of(plugin_path("broken"));
  expect_not_selected("missing", WEIR_NOT_FOUND);
  weir_device cpu = select_device("cpu");
  weir_module module;
  EXPECT_STATUS(WEIR_INVALID_ARGUMENT, weir_module_load(cpu, "text", 4, &module));
  weir_stream unwatched = new_stream(cpu);
  OK(weir_stream_call(unwatched, fail_on_purpose, NULL));
  OK(weir_stream_destroy(unwatched));
  hold_stream(new_stream(cpu));
  await_library_asleep();
  exit(EXIT_SUCCESS);
}

TEST(H5_nothing_is_printed) {
  expect_child_exits(succeed_and_fail_and_exit, EXIT_SUCCESS);
  const char *outputs[] = {"stdout", "stderr"};
  for (size_t i = 0; i < COUNT_OF(outputs); i++) {
    contents printed = read_file(in_scratch(outputs[i]));
    EXPECT(printed.size == 0, "%s has \"%.1000s\"", outputs[i], printed.bytes);
    free(printed.bytes);
  }
}

static pthread_t victim;
static atomic_int signals_sent;
static atomic_bool storm_over;

static void ignore_signal(int number) { (void)number; }

/* Opens the gate, if there is one, once the victim has been interrupted many times. */
static void *send_signals(void *optional_gate) {
  while (!storm_over) {
    pthread_kill(victim, SIGUSR1);
    if (++signals_sent == 100 && optional_gate) gate_let_one_pass(optional_gate);
    nap(MILLISECOND / 10);
  }
  return NULL;
}

static pthread_t start_storm(gate *optional_gate) {
  struct sigaction without_restart = {.sa_handler = ignore_signal};
  EXPECT_EQUAL(0, sigaction(SIGUSR1, &without_restart, NULL));
  victim = pthread_self();
  return start_thread(send_signals, optional_gate);
}

static void end_storm(pthread_t sender) {
  storm_over = true;
  pthread_join(sender, NULL);
}

enum { STREAM_SYNC, EVENT_SYNC, DEVICE_SYNC, CALLBACK_SYNC, RELEASE_ALL, WAIT_KINDS };

static weir_status wait_for(int kind, weir_stream stream, uint64_t timeout_ns) {
  static atomic_int callbacks;
  weir_event event = new_event();
  OK(weir_event_record(event, stream));
  OK(weir_stream_notify(stream, count_callback, &callbacks));
  switch (kind) {
    case STREAM_SYNC:
      return weir_stream_sync(stream, timeout_ns);
    case EVENT_SYNC:
      return weir_event_sync(event, timeout_ns);
    case DEVICE_SYNC:
      return weir_device_sync(select_device("cpu"), timeout_ns);
    case CALLBACK_SYNC:
      return weir_stream_sync_callbacks(stream, timeout_ns);
    default:
      return weir_registry_release_all(timeout_ns);
  }
}

TEST_ROWS(H5_signals_do_not_shorten_a_timeout, WAIT_KINDS) {
  const uint64_t timeout = 60 * MILLISECOND;
  weir_stream stream = new_stream(select_device("cpu"));
  stick_stream(stream, &stuck);
  pthread_t sender = start_storm(NULL);
  uint64_t start = now_ns();
  EXPECT_STATUS(WEIR_NOT_READY, wait_for(row, stream, timeout));
  uint64_t waited = now_ns() - start;
  end_storm(sender);
  EXPECT(waited >= timeout, "the wait ended after %llu ns", (unsigned long long)waited);
}

TEST_ROWS(H5_signals_do_not_fail_a_wait, WAIT_KINDS) {
  weir_stream stream = new_stream(select_device("cpu"));
  stick_stream(stream, &stuck);
  pthread_t sender = start_storm(&stuck);
  OK(wait_for(row, stream, WEIR_FOREVER));
  EXPECT(signals_sent >= 100, "the wait ended before the work");
  end_storm(sender);
}

TEST(H5_signals_do_not_fail_other_calls) {
  complete_fixture("chip")->table.flags = WEIR_PLUGIN_ONE_THREAD;
  const char *kernels = in_build("tests/fixtures/kernels.so");
  pthread_t sender = start_storm(NULL);
  while (signals_sent < 500) {
    weir_module module;
    expect_works(select_device("chip"));
    expect_works(select_device("cpu"));
    OK(weir_module_load_file(select_device("cpu"), kernels, &module));
    OK(weir_shutdown(WEIR_FOREVER));
  }
  end_storm(sender);
}
