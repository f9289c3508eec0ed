/* Loading a module, a plugin or a driver leaves the calling thread as it was. */
#include <dlfcn.h>

#include "fixtures/meddler.h"
#include "harness/files.h"
#include "harness/plugins.h"
#include "harness/process.h"
#include "harness/work.h"

typedef struct thread_state {
  bool keeps_tiny_numbers, has_long_doubles, blocks_first, blocks_second;
  int cores;
} thread_state;

static thread_state state_now(void) {
  volatile float small = 1e-30F;
  volatile float tiny = small * 1e-10F;
  volatile long double one = 1;
  sigset_t blocked;
  cpu_set_t cores;
  pthread_sigmask(SIG_SETMASK, NULL, &blocked);
  EXPECT_EQUAL(0, sched_getaffinity(0, sizeof cores, &cores));
  return (thread_state){tiny != 0, one + 1e-15L != one, sigismember(&blocked, SIGUSR1), sigismember(&blocked, SIGUSR2),
                        CPU_COUNT(&cores)};
}

static void expect_state(thread_state expected) {
  thread_state now = state_now();
  EXPECT_EQUAL(expected.keeps_tiny_numbers, now.keeps_tiny_numbers);
  EXPECT_EQUAL(expected.has_long_doubles, now.has_long_doubles);
  EXPECT_EQUAL(expected.blocks_first, now.blocks_first);
  EXPECT_EQUAL(expected.blocks_second, now.blocks_second);
  EXPECT_EQUAL(expected.cores, now.cores);
}

/* The caller's own choices must stay too, so one row has some. */
static thread_state choose_state(bool unusual) {
  sigset_t blocked;
  sigemptyset(&blocked);
  if (unusual) sigaddset(&blocked, SIGUSR2);
  pthread_sigmask(SIG_SETMASK, &blocked, NULL);
  if (unusual) flush_to_zero();
  return state_now();
}

static const char *meddler(void) { return in_build("tests/fixtures/meddler.so"); }

TEST(B7_fixture_does_change_its_thread) {
  choose_state(false);
  EXPECT(dlopen(meddler(), RTLD_NOW), "%s", dlerror());
  thread_state after = state_now();
  EXPECT(!after.keeps_tiny_numbers && after.blocks_first && after.cores == 1, "the thread is as it was");
}

TEST_ROWS(B7_loading_a_file_leaves_the_caller_as_it_was, 2) {
  thread_state before = choose_state(row);
  load_module(select_device("cpu"), "meddler");
  expect_state(before);
  EXPECT_STATUS(WEIR_ABI_MISMATCH, weir_plugin_load(meddler()));
  expect_state(before);

  void *driver = NULL;
  fixture *plugin = minimal_fixture("chip");
  select_device("chip");
  OK(plugin->host->library_open(meddler(), &driver));
  expect_state(before);
  plugin->host->library_close(driver);
  expect_state(before);
}

/* A driver loads libraries of its own as it starts, opens a device or compiles. */
static void meddle_in_driver(fixture_entry entry) {
  if (entry == ENTRY_COUNT || entry == ENTRY_OPEN || entry == ENTRY_MODULE_LOAD || entry == ENTRY_CLOSE) meddle();
}

TEST_ROWS(B7_starting_a_driver_leaves_the_caller_as_it_was, 2) {
  thread_state before = choose_state(row);
  complete_fixture("chip")->inside_entry = meddle_in_driver;
  weir_device device = select_device("chip");
  expect_state(before);
  any_kernel(device);
  expect_state(before);
  OK(weir_shutdown(PATIENCE));
  expect_state(before);
}
