/* What many streams cost: memory, threads and wake-ups. */
#include <malloc.h>
#include <unistd.h>

#include "harness/files.h"
#include "harness/process.h"
#include "harness/work.h"

/* On two cores: a worker for each, and a few threads with other jobs. */
enum { FEW_THREADS = 8 };

static size_t resident_bytes(void) {
  malloc_trim(0);
  contents statm = read_file("/proc/self/statm");
  size_t pages = strtoull(strchr(statm.bytes, ' '), NULL, 10);
  free(statm.bytes);
  return pages * (size_t)sysconf(_SC_PAGESIZE);
}

static void expect_under_a_kib_each(size_t before, size_t streams, const char *kind) {
  if (UNDER_ASAN || UNDER_TSAN) return; /* shadow memory would be most of it */
  size_t each = (resident_bytes() - before) / streams;
  EXPECT(each < 1024, "a %s idle stream costs %zu bytes", kind, each);
}

static size_t live_streams(void) {
  size_t count = 0;
  OK(weir_registry_streams(NULL, 0, &count));
  return count;
}

/* Workers that fall behind leave the heap in pieces, which would count against the streams. */
TEST_ALONE(R1_hundred_thousand_idle_streams_cost_under_a_kib_each) {
  static weir_stream streams[100000];
  static atomic_int calls;
  weir_device device = select_device("cpu");
  expect_works(device);
  size_t before = resident_bytes();
  for (size_t i = 0; i < COUNT_OF(streams); i++) streams[i] = new_stream(device);
  EXPECT_EQUAL(COUNT_OF(streams), live_streams());
  expect_under_a_kib_each(before, COUNT_OF(streams), "new");

  for (size_t i = 0; i < COUNT_OF(streams); i++) {
    OK(weir_stream_call(streams[i], count_call, &calls));
    OK(weir_stream_notify(streams[i], count_callback, &calls));
  }
  for (size_t i = 0; i < COUNT_OF(streams); i++) OK(weir_stream_sync_callbacks(streams[i], PATIENCE));
  EXPECT_EQUAL(2 * COUNT_OF(streams), calls);
  await_library_asleep();
  expect_under_a_kib_each(before, COUNT_OF(streams), "used");

  OK(weir_registry_release_all(PATIENCE));
  EXPECT_EQUAL(0, live_streams());
}

TEST(R1_creation_is_refused_at_the_limit_and_works_again_below_it) {
  weir_device device = select_device("cpu");
  weir_stream last;
  for (int i = 0; i < WEIR_MAX_STREAMS; i++) last = new_stream(device);
  weir_stream refused = {1};
  EXPECT_STATUS(WEIR_LIMIT_EXCEEDED, weir_stream_create(device, NULL, &refused));
  EXPECT_MESSAGE(text("%d", WEIR_MAX_STREAMS));
  EXPECT_EQUAL(0, refused.id);
  EXPECT_EQUAL(WEIR_MAX_STREAMS, live_streams());

  OK(weir_stream_destroy(last));
  expect_works(device);
  EXPECT_STATUS(WEIR_STALE_HANDLE, weir_stream_query(last));
  OK(weir_registry_release_all(PATIENCE));
  expect_works(device);
}

/* Longer than a second, so that a timer that ticks once a second shows. */
#define QUIET_SPELL (1200 * MILLISECOND)

static bool has_been_quiet_for_a_spell(void) {
  static uint64_t switches;
  static uint64_t since;
  thread_census census = count_threads();
  if (!since || census.awake || census.switches != switches) since = now_ns();
  switches = census.switches;
  return now_ns() - since > QUIET_SPELL;
}

TEST(S9_idle_and_held_streams_cost_no_thread_and_no_wake_up) {
  enum { EACH = 64 };
  limit_cores(2);
  weir_device device = select_device("cpu");
  weir_event holds[EACH];
  atomic_int calls = 0;
  for (int i = 0; i < EACH; i++) {
    weir_stream idle = new_stream(device);
    OK(weir_stream_call(idle, count_call, &calls));
    OK(weir_stream_sync(idle, PATIENCE));
    weir_stream held = new_stream(device);
    holds[i] = hold_stream(held);
    OK(weir_stream_call(held, count_call, &calls));
    OK(weir_stream_notify(held, count_callback, &calls));
  }
  EXPECT_EVENTUALLY(has_been_quiet_for_a_spell(), "the library's threads keep waking or running");
  EXPECT(count_threads().all <= FEW_THREADS, "there are %d threads", count_threads().all);

  EXPECT_EQUAL(EACH, calls);
  for (int i = 0; i < EACH; i++) OK(weir_event_signal(holds[i], WEIR_OK));
  OK(weir_registry_release_all(PATIENCE));
  EXPECT_EQUAL(3 * EACH, calls);
}

static void stop_in_callback(weir_status status, void *at) {
  (void)status;
  stop_at_gate(at);
}

static const struct {
  int cores;
  bool in_callbacks;
} jams[] = {{2, false}, {1, false}, {1, true}};

TEST_ROWS(S2_two_hundred_stuck_streams_stall_no_other_and_the_pool_shrinks, COUNT_OF(jams)) {
  enum { STUCK = 200 };
  static gate jam;
  limit_cores(jams[row].cores);
  gate_init(&jam);
  weir_device device = select_device("cpu");
  for (int i = 0; i < STUCK; i++) {
    weir_stream stream = new_stream(device);
    OK(jams[row].in_callbacks ? weir_stream_notify(stream, stop_in_callback, &jam)
                              : weir_stream_call(stream, stop_at_gate, &jam));
  }
  for (int i = 0; i < STUCK; i++) gate_await_arrival(&jam);

  atomic_int callbacks = 0;
  weir_stream unstuck = new_stream(device);
  expect_works(device);
  OK(weir_fill(unstuck, new_buffer(device, 16 * MIB), 0, 16 * MIB, "x", 1));
  OK(weir_stream_notify(unstuck, count_callback, &callbacks));
  OK(weir_stream_sync_callbacks(unstuck, PATIENCE));
  EXPECT_EQUAL(1, callbacks);

  for (int i = 0; i < STUCK; i++) gate_let_one_pass(&jam);
  OK(weir_device_sync(device, PATIENCE));
  EXPECT_EVENTUALLY(count_threads().all <= FEW_THREADS, "%d threads remain", count_threads().all);
  expect_works(device);
}

static pthread_key_t key;
static gate in_destructor, in_function;

static void stop_in_destructor(void *unused) { (void)unused, stop_at_gate(&in_destructor); }

static weir_status leave_a_destructor(void *unused) {
  EXPECT_EQUAL(0, pthread_setspecific(key, &key));
  return (void)unused, stop_at_gate(&in_function);
}

TEST(S2_thread_local_destructor_that_blocks_stalls_no_stream) {
  limit_cores(1);
  gate_init(&in_destructor);
  gate_init(&in_function);
  EXPECT_EQUAL(0, pthread_key_create(&key, stop_in_destructor));
  weir_device device = select_device("cpu");
  for (int i = 0; i < 2; i++) OK(weir_stream_call(new_stream(device), leave_a_destructor, NULL));
  for (int i = 0; i < 2; i++) gate_await_arrival(&in_function);
  for (int i = 0; i < 2; i++) gate_let_one_pass(&in_function);
  gate_await_arrival(&in_destructor); /* the spare worker has retired */
  for (int i = 0; i < 3; i++) OK(weir_stream_call(new_stream(device), stop_at_gate, &in_function));
  expect_works(device);
  for (int i = 0; i < 8; i++) gate_let_one_pass(&in_destructor);
  for (int i = 0; i < 3; i++) gate_let_one_pass(&in_function);
  OK(weir_shutdown(PATIENCE));
}
