/* Who gets the workers, and how many there are. Work is measured in commands and in a thread's own CPU time, so that
 * other load on the machine changes nothing. */
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "harness/files.h"
#include "harness/plugins.h"
#include "harness/process.h"
#include "harness/work.h"

static weir_device cpu;

static void start_workers(int count) {
  setenv("WEIR_CPU_THREADS", text("%d", count), 1);
  cpu = select_device("cpu");
}

static int count_workers(void) { return count_threads().named - 1; }

static weir_stream stream_with(weir_priority priority) {
  weir_stream stream;
  OK(weir_stream_create(cpu, &(weir_stream_desc){.size = sizeof(weir_stream_desc), .priority = priority}, &stream));
  return stream;
}

static weir_event starting_gun;

static weir_stream waiting_stream(weir_priority priority) {
  if (!starting_gun.id) OK(weir_event_hold(starting_gun = new_event()));
  weir_stream stream = stream_with(priority);
  OK(weir_stream_wait_event(stream, starting_gun));
  return stream;
}

static weir_status fire_gun(void *unused) {
  (void)unused;
  return weir_event_signal(starting_gun, WEIR_OK);
}

/* From a worker, so that a lone one finds every stream ready. */
static void run_race(void) {
  await_library_asleep();
  OK(weir_stream_call(new_stream(cpu), fire_gun, NULL));
  OK(weir_device_sync(cpu, PATIENCE));
}

/* ---- Priority ---- */

static const weir_priority pairs[][2] = {{WEIR_PRIORITY_HIGH, WEIR_PRIORITY_LOW},
                                         {WEIR_PRIORITY_HIGH, WEIR_PRIORITY_NORMAL},
                                         {WEIR_PRIORITY_NORMAL, WEIR_PRIORITY_LOW}};

static atomic_int lower_steps, lower_steps_at_finish;

static weir_status upper_step(void *unused) {
  (void)unused;
  lower_steps_at_finish = lower_steps;
  return WEIR_OK;
}

/* The upper streams have as much work as the lower ones, or are many and have one command each. */
TEST_ROWS(S7_higher_priority_finishes_well_ahead, 2 * COUNT_OF(pairs)) {
  enum { STREAMS = 8, STEPS = 4096 };
  const weir_priority *pair = pairs[row / 2];
  bool brief = row % 2;
  start_workers(1);
  for (int i = 0; i < STREAMS; i++) {
    weir_stream lower = waiting_stream(pair[1]);
    for (int step = 0; step < STEPS; step++) OK(weir_stream_call(lower, count_call, &lower_steps));
  }
  for (int i = 0; i < (brief ? 256 : STREAMS); i++) {
    weir_stream upper = waiting_stream(pair[0]);
    for (int step = 0; step < (brief ? 1 : STEPS); step++) OK(weir_stream_call(upper, upper_step, NULL));
  }
  run_race();
  EXPECT_EQUAL(STREAMS * STEPS, lower_steps);
  EXPECT(lower_steps_at_finish < STREAMS * STEPS / 3, "the lower streams ran %d steps first", lower_steps_at_finish);
}

typedef struct busy_stream {
  weir_stream stream;
  atomic_int steps;
} busy_stream;

static atomic_bool finished;

static void step_again(weir_status status, void *arg) {
  busy_stream *self = arg;
  if (finished) return;
  OK(status);
  OK(weir_stream_call(self->stream, count_call, &self->steps));
  OK(weir_stream_notify(self->stream, step_again, self));
}

TEST(S7_busy_streams_starve_none_of_any_priority) {
  static busy_stream busy[48];
  start_workers(2);
  for (size_t i = 0; i < COUNT_OF(busy); i++) {
    busy[i].stream = stream_with(i < 32 ? WEIR_PRIORITY_HIGH : i < 44 ? WEIR_PRIORITY_NORMAL : WEIR_PRIORITY_LOW);
    step_again(WEIR_OK, &busy[i]);
  }
  for (size_t i = 0; i < COUNT_OF(busy); i++) {
    int before = busy[i].steps;
    EXPECT_EVENTUALLY(busy[i].steps > before + 1, "stream %zu starves", i);
  }
  finished = true;
  OK(weir_device_sync(cpu, PATIENCE));
}

/* ---- Computation ---- */

static uint64_t duration;
static atomic_int begun, begun_at_finish;

static uint64_t cpu_time(void) {
  struct timespec used;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
  return (uint64_t)used.tv_sec * 1000 * MILLISECOND + (uint64_t)used.tv_nsec;
}

static weir_status compute(void *unused) {
  (void)unused;
  begun++;
  for (uint64_t end = cpu_time() + duration; !finished && cpu_time() < end;) {
  }
  return WEIR_OK;
}

static weir_status computing_kernel(const weir_cpu_work *work) { return compute((void *)work); }

static weir_status finish(void *unused) {
  (void)unused;
  begun_at_finish = begun;
  finished = true;
  return WEIR_OK;
}

static void *spin_until_finished(void *unused) {
  while (!finished) {
  }
  return unused;
}

static const struct {
  int workers, streams, milliseconds;
  uint32_t groups; /* 0 for a host function */
  int rivals;      /* threads that take the one core from the workers */
} loads[] = {{2, 16, 5, 1, 0}, {2, 16, 5, 0, 0}, {3, 6, 4, 3, 0}, {1, 2, 150, 1, 0}, {2, 6, 4, 1, 3}};

TEST_ROWS(S11_computation_does_not_grow_the_pool, COUNT_OF(loads)) {
  if (loads[row].rivals) limit_cores(1);
  start_workers(loads[row].workers);
  duration = (uint64_t)loads[row].milliseconds * MILLISECOND;
  for (int i = 0; i < loads[row].streams; i++) {
    weir_stream stream = waiting_stream(WEIR_PRIORITY_NORMAL);
    if (loads[row].groups) launch_function(stream, computing_kernel, loads[row].groups);
    if (!loads[row].groups) OK(weir_stream_call(stream, compute, NULL));
  }
  for (int i = 0; i < loads[row].rivals; i++) pthread_detach(start_thread(spin_until_finished, NULL));
  run_race();
  finished = true;
  EXPECT(count_workers() <= loads[row].workers, "there are %d workers", count_workers());
}

TEST(S11_stream_of_long_kernels_takes_turns) {
  enum { KERNELS = 500 };
  start_workers(1);
  duration = 10 * MILLISECOND;
  weir_stream hog = new_stream(cpu);
  for (int i = 0; i < KERNELS; i++) launch_function(hog, computing_kernel, 1);
  EXPECT_EVENTUALLY(begun > 0, "no kernel began");
  OK(weir_stream_call(new_stream(cpu), finish, NULL));
  OK(weir_device_sync(cpu, PATIENCE));
  EXPECT(begun_at_finish < KERNELS, "the other stream waited for every kernel");
}

TEST(S11_kernel_on_every_core_lets_other_streams_in) {
  enum { PARTS = 16 };
  start_workers(2);
  duration = 100 * MILLISECOND;
  launch_function(new_stream(cpu), computing_kernel, PARTS);
  EXPECT_EVENTUALLY(begun >= 2, "the kernel did not spread");
  OK(weir_stream_call(new_stream(cpu), finish, NULL));
  OK(weir_device_sync(cpu, PATIENCE));
  EXPECT(begun_at_finish < PARTS, "the other stream waited for the whole kernel");
}

/* ---- Workers that are stuck ---- */

static weir_status spin_in_function(void *unused) {
  begun++;
  spin_until_finished(unused);
  return WEIR_OK;
}

static void spin_in_launch(fixture_entry entry) {
  if (entry == ENTRY_LAUNCH) spin_in_function(NULL);
}

TEST_ROWS(S2_host_code_or_a_driver_that_spins_stalls_no_other_stream, 2) {
  enum { SPINNERS = 2 };
  fixture *plugin = complete_fixture("chip");
  plugin->table.flags = WEIR_PLUGIN_CONCURRENT;
  plugin->kind = WEIR_DEVICE_ACCELERATOR;
  plugin->inside_entry = spin_in_launch;
  start_workers(1);
  weir_device chip = select_device("chip");
  for (int i = 0; i < SPINNERS; i++)
    OK(row ? launch_one_group(new_stream(chip), any_kernel(chip))
           : weir_stream_call(new_stream(chip), spin_in_function, NULL));
  EXPECT_EVENTUALLY(begun == SPINNERS, "only %d began", begun);
  OK(weir_stream_call(new_stream(cpu), finish, NULL));
  OK(weir_device_sync(chip, PATIENCE));
}

static weir_status spin_and_measure(void *out_time) {
  uint64_t start = cpu_time();
  spin_in_function(NULL);
  *(uint64_t *)out_time = cpu_time() - start;
  return WEIR_OK;
}

static bool spinner_gives_way_early(void) {
  uint64_t spun = 0;
  finished = false;
  begun = 0;
  OK(weir_stream_call(new_stream(cpu), spin_and_measure, &spun));
  EXPECT_EVENTUALLY(begun, "the spinner did not begin");
  OK(weir_stream_call(new_stream(cpu), finish, NULL));
  OK(weir_device_sync(cpu, PATIENCE));
  return spun < 50 * MILLISECOND;
}

TEST(S2_host_code_that_keeps_spinning_for_other_work_gives_way_sooner) {
  start_workers(1);
  EXPECT_EVENTUALLY(spinner_gives_way_early(), "each spinner is given the whole time");
}

static weir_status nap_and_compute(void *unused) {
  nap(3 * MILLISECOND);
  return compute(unused);
}

TEST(S11_worker_that_computes_after_blocking_counts_again) {
  enum { STREAMS = 24 };
  start_workers(1);
  duration = 20 * MILLISECOND;
  for (int i = 0; i < STREAMS; i++) OK(weir_stream_call(waiting_stream(WEIR_PRIORITY_NORMAL), nap_and_compute, NULL));
  run_race();
  EXPECT(count_workers() < STREAMS * 3 / 4, "there are %d workers", count_workers());
}

static bool says_that_threads_are_refused(weir_stream stream) {
  return weir_stream_sync(stream, 0) == WEIR_NOT_READY && strstr(weir_last_error(), "refuses another thread");
}

TEST(S2_timeout_says_when_no_thread_can_be_had_and_work_goes_on_once_one_can) {
  static gate stuck;
  atomic_int calls = 0;
  struct rlimit limit;
  if (UNDER_ASAN || UNDER_TSAN) skip_test("a sanitizer needs address space of its own");
  start_workers(1);
  weir_stream healthy = new_stream(cpu);
  stick_stream(new_stream(cpu), &stuck);
  contents statm = read_file("/proc/self/statm");
  EXPECT_EQUAL(0, getrlimit(RLIMIT_AS, &limit));
  rlim_t tight = strtoull(statm.bytes, NULL, 10) * (rlim_t)sysconf(_SC_PAGESIZE) + 4 * MIB;
  free(statm.bytes);
  EXPECT_EQUAL(0, setrlimit(RLIMIT_AS, &(struct rlimit){tight, limit.rlim_max}));
  OK(weir_stream_call(healthy, count_call, &calls));
  EXPECT_EVENTUALLY(says_that_threads_are_refused(healthy), "the message is: %s", weir_last_error());
  EXPECT_EQUAL(0, setrlimit(RLIMIT_AS, &limit));
  OK(weir_stream_sync(healthy, PATIENCE));
  gate_let_one_pass(&stuck);
}

/* ---- WEIR_CPU_THREADS ---- */

enum { MEETING = 5 };

static weir_status meeting_kernel(const weir_cpu_work *work) {
  (void)work;
  for (begun++; begun < MEETING;) {
  }
  return WEIR_OK;
}

TEST(S11_as_many_workers_compute_as_were_asked_for) {
  limit_cores(1);
  fixture *plugin = minimal_fixture("chip");
  start_workers(MEETING);
  select_device("chip");
  EXPECT_EQUAL(MEETING, plugin->host->cpu_count());
  for (int i = 0; i < MEETING; i++) launch_function(new_stream(cpu), meeting_kernel, 1);
  OK(weir_device_sync(cpu, PATIENCE));
}

static const char *const bad_counts[] = {"0", "-1", "+2", "two", "2 3", "2.5", "8193", "18446744073709551618"};

TEST_ROWS(S11_number_of_workers_that_makes_no_sense_is_named, COUNT_OF(bad_counts)) {
  setenv("WEIR_CPU_THREADS", bad_counts[row], 1);
  expect_not_selected("cpu", WEIR_INVALID_ARGUMENT);
  EXPECT_MESSAGE(text("WEIR_CPU_THREADS is \"%s\"; set it to a number from 1 to 8192", bad_counts[row]));
  EXPECT_EQUAL(0, count_threads().named);
  setenv("WEIR_CPU_THREADS", row % 2 ? " 3\r\n" : " ", 1);
  expect_works(select_device("cpu"));
}
