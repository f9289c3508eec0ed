/* The floating-point mode, stack and cores of the library's threads owe nothing to other code. */
#include <sched.h>

#include "harness/plugins.h"
#include "harness/process.h"
#include "harness/work.h"

enum { ROUND_UP, FLUSH_TO_ZERO, TRAP_OR_DEFAULT_NAN, SHORT_PRECISION, MODES };

static int mode;
static atomic_int runs, wrong_runs;

static void spoil_mode(void) {
#if defined(__x86_64__)
  static const unsigned sse[MODES] = {0x5F80, 0x9FC0, 0x0F80, 0x1F80};
  const unsigned short x87 = mode == SHORT_PRECISION ? 0x007F : 0x037F;
  __asm__ volatile("ldmxcsr %0; fldcw %1" : : "m"(sse[mode]), "m"(x87) : "memory");
#elif defined(__aarch64__)
  static const uint64_t fpcr[MODES] = {1 << 22, 1 << 24, 3 << 24, 2 << 22};
  __asm__ volatile("msr fpcr, %0" : : "r"(fpcr[mode]) : "memory");
#else
  skip_test("the processor is unknown");
#endif
}

static bool computes_by_default(void) {
  volatile float tiny = 1e-38F, one = 1;
  volatile long double long_one = 1;
  volatile float quarter = tiny * 0.25F;
  return quarter * 1e30F > 0 && one + tiny == 1 && one - tiny == 1 && long_one + 0x1p-60L > 1;
}

static void check_and_spoil(void) {
  runs++;
  wrong_runs += !computes_by_default();
  spoil_mode();
}

static weir_status checking_kernel(const weir_cpu_work *work) {
  (void)work;
  check_and_spoil();
  return WEIR_OK;
}

static weir_status spoiling_function(void *unused) {
  (void)unused;
  spoil_mode();
  return WEIR_OK;
}

static void *open_in_spoilt_mode(void *unused) {
  spoil_mode();
  select_device("cpu");
  return unused;
}

/* The opener, a host function and each kernel all leave the mode changed. */
TEST_ROWS(H6_kernel_has_the_default_float_mode, 3 * MODES) {
  mode = row % MODES;
  setenv("WEIR_CPU_THREADS", row / MODES == 1 ? "3" : "1", 1);
  if (row / MODES == 2) setenv("WEIR_CHECK", "1", 1);
  pthread_join(start_thread(open_in_spoilt_mode, NULL), NULL);
  weir_stream stream = new_stream(select_device("cpu"));
  for (int i = 0; i < 40; i++) {
    launch_function(stream, checking_kernel, i % 4 < 2 ? 1 : 64);
    if (i % 3 == 0) OK(weir_stream_call(stream, spoiling_function, NULL));
  }
  OK(weir_shutdown(PATIENCE));
  EXPECT(runs > 40, "the kernel ran %d times", runs);
  EXPECT_EQUAL(0, wrong_runs);
}

static void check_in_launch(fixture_entry entry) {
  if (entry == ENTRY_LAUNCH) check_and_spoil();
}

TEST_ROWS(H6_plugin_launches_in_the_default_float_mode, 2) {
  fixture *plugin = complete_fixture("chip");
  plugin->table.flags = row ? WEIR_PLUGIN_ONE_THREAD : 0;
  plugin->inside_entry = check_in_launch;
  weir_device device = select_device("chip");
  weir_stream stream = new_stream(device);
  weir_kernel kernel = any_kernel(device);
  for (int i = 0; i < 20; i++) OK(launch_one_group(stream, kernel));
  OK(weir_stream_sync(stream, PATIENCE));
  EXPECT_EQUAL(20, runs);
  EXPECT_EQUAL(0, wrong_runs);
}

static void check_part(size_t index, void *unused) {
  (void)index, (void)unused;
  check_and_spoil();
}

TEST_ROWS(H6_parallel_for_has_the_default_float_mode_and_keeps_the_callers, 2) {
  fixture *plugin = minimal_fixture("chip");
  select_device("chip");
  if (row) spoil_mode();
  plugin->host->parallel_for(100, check_part, NULL);
  EXPECT_EQUAL(100, runs);
  EXPECT_EQUAL(0, wrong_runs);
  EXPECT_EQUAL(!row, computes_by_default());
}

static weir_status roomy_kernel(const weir_cpu_work *work) {
  volatile char table[8 * MIB];
  for (size_t at = sizeof table; at > 0; at -= 4096) table[at - 1] = (char)work->first_x;
  runs += table[4095] == (char)work->first_x;
  return WEIR_OK;
}

/* The C library's default is small under musl, and under glibc with `ulimit -s unlimited`. */
TEST(H6_kernel_has_8_mib_of_stack) {
  pthread_attr_t small;
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, 2 * MIB);
  EXPECT_EQUAL(0, pthread_setattr_default_np(&small));
  weir_stream stream = new_stream(select_device("cpu"));
  launch_function(stream, roomy_kernel, 4);
  OK(weir_stream_sync(stream, PATIENCE));
  EXPECT_EQUAL(4, runs);
}

static cpu_set_t expected_cores;

static void note_cores(void) { EXPECT_EQUAL(0, sched_getaffinity(0, sizeof expected_cores, &expected_cores)); }

static weir_status pin_thread(void *unused) {
  (void)unused;
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  EXPECT_EQUAL(0, sched_setaffinity(0, sizeof one, &one));
  return WEIR_OK;
}

static void check_cores(void) {
  cpu_set_t own;
  EXPECT_EQUAL(0, sched_getaffinity(0, sizeof own, &own));
  runs++;
  wrong_runs += !CPU_EQUAL(&own, &expected_cores);
}

static void check_cores_in_fill(fixture_entry entry) {
  if (entry == ENTRY_FILL) check_cores();
}

static weir_status check_cores_and_stop(void *at) {
  check_cores();
  return at ? stop_at_gate(at) : WEIR_OK;
}

/* On the first worker, on later ones, and on a plugin's thread. */
TEST_ROWS(H6_threads_have_the_cores_of_the_process_and_no_others, 2) {
  enum { WORKERS = 4 };
  static gate jam;
  if (row) limit_cores(1);
  note_cores();
  pin_thread(NULL);
  fixture *plugin = complete_fixture("chip");
  plugin->table.flags = WEIR_PLUGIN_ONE_THREAD;
  plugin->inside_entry = check_cores_in_fill;
  weir_device device = select_device("chip");
  gate_init(&jam);
  for (int i = 0; i < WORKERS; i++) OK(weir_stream_call(new_stream(device), check_cores_and_stop, &jam));
  for (int i = 0; i < WORKERS; i++) gate_await_arrival(&jam);
  weir_stream stream = new_stream(device);
  OK(weir_fill(stream, new_buffer(device, 8), 0, 8, "x", 1));
  OK(weir_stream_sync(stream, PATIENCE));
  EXPECT_EQUAL(WORKERS + 1, runs);
  EXPECT_EQUAL(0, wrong_runs);
  for (int i = 0; i < WORKERS; i++) gate_let_one_pass(&jam);
}

/* An OpenMP region with OMP_PROC_BIND does this to the thread that enters it. */
TEST(H6_worker_that_host_code_pinned_gets_its_cores_back) {
  note_cores();
  if (CPU_COUNT(&expected_cores) < 2) skip_test("there is one core");
  setenv("WEIR_CPU_THREADS", "1", 1);
  weir_stream stream = new_stream(select_device("cpu"));
  OK(weir_stream_call(stream, pin_thread, NULL));
  OK(weir_stream_sync(stream, PATIENCE));
  await_library_asleep();
  OK(weir_stream_call(stream, check_cores_and_stop, NULL));
  OK(weir_stream_sync(stream, PATIENCE));
  EXPECT_EQUAL(0, wrong_runs);
}
