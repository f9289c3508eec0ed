/* How the core calls a plugin: on which threads, in what order, and what it offers in return. */
#include <sched.h>
#include <unistd.h>

#include "harness/files.h"
#include "harness/plugins.h"
#include "harness/process.h"
#include "harness/work.h"

static atomic_int inside, overlaps, first_thread, calls_from_other_threads;

static void watch_entry(fixture_entry entry) {
  (void)entry;
  if (inside++ > 0) overlaps++;
  int expected = 0;
  if (!atomic_compare_exchange_strong(&first_thread, &expected, gettid()) && expected != gettid()) {
    calls_from_other_threads++;
  }
  sched_yield(); /* invites another thread in, even on one core */
  inside--;
}

static void *use_every_entry(void *selector) {
  for (int round = 0; round < 15; round++) {
    weir_device device = select_device(selector);
    weir_stream stream = new_stream(device);
    weir_buffer buffer = new_buffer(device, 64);
    info_of(device);
    OK(weir_fill(stream, buffer, 0, 64, "x", 1));
    OK(launch_one_group(stream, any_kernel(device)));
    OK(weir_buffer_release(buffer));
    expect_works(device);
    OK(weir_device_trim(device));
  }
  return NULL;
}

static void use_from_many_threads(uint64_t flags) {
  fixture *plugin = complete_fixture("chip");
  plugin->table.flags = flags;
  plugin->inside_entry = watch_entry;
  pthread_t threads[4];
  for (size_t i = 0; i < COUNT_OF(threads); i++) threads[i] = start_thread(use_every_entry, i % 2 ? "chip:1" : "chip");
  for (size_t i = 0; i < COUNT_OF(threads); i++) pthread_join(threads[i], NULL);
  OK(weir_shutdown(PATIENCE));
  expect_all_returned(plugin);
}

TEST(H1_entries_are_called_one_at_a_time_by_default) {
  use_from_many_threads(0);
  EXPECT_EQUAL(0, overlaps);
}

TEST(H1_one_thread_plugin_is_called_from_one_thread) {
  use_from_many_threads(WEIR_PLUGIN_ONE_THREAD);
  EXPECT_EQUAL(0, calls_from_other_threads);
}

static gate driver_gate;

static void stop_in_fill(fixture_entry entry) {
  if (entry == ENTRY_FILL) stop_at_gate(&driver_gate);
}

static const uint64_t threading_flags[] = {0, WEIR_PLUGIN_ONE_THREAD, WEIR_PLUGIN_CONCURRENT};

TEST_ROWS(S2_busy_driver_stalls_neither_callers_nor_other_backends, COUNT_OF(threading_flags)) {
  fixture *plugin = complete_fixture("chip");
  plugin->table.flags = threading_flags[row];
  plugin->inside_entry = stop_in_fill;
  gate_init(&driver_gate);
  weir_device device = select_device("chip");
  weir_stream stream = new_stream(device);
  weir_buffer buffer = new_buffer(device, 2);
  weir_buffer spare = new_buffer(device, 2);
  OK(weir_fill(stream, buffer, 0, 2, "x", 1));
  gate_await_arrival(&driver_gate);

  OK(weir_upload(stream, buffer, 1, "y", 1));
  OK(weir_buffer_release(spare));
  EXPECT_STATUS(WEIR_NOT_READY, weir_stream_query(stream));
  expect_works(select_device("cpu"));
  if (threading_flags[row] == WEIR_PLUGIN_CONCURRENT) expect_works(device);

  gate_let_one_pass(&driver_gate);
  expect_holds(stream, buffer, "xy", 2);
}

static void *expect_no_current_device(void *plugin) {
  EXPECT_EQUAL(-1, ((fixture *)plugin)->current_device());
  EXPECT_STATUS(WEIR_INVALID_ARGUMENT, weir_device_pop(select_device("chip:1")));
  return NULL;
}

TEST(H1_push_and_pop_nest_on_one_thread) {
  fixture *plugin = complete_fixture("chip");
  weir_device devices[] = {select_device("chip:0"), select_device("chip:1")};
  for (int depth = 0; depth < WEIR_MAX_DEVICE_DEPTH; depth++) {
    OK(weir_device_push(devices[depth % 2]));
    EXPECT_EQUAL(depth % 2, plugin->current_device());
  }
  EXPECT_STATUS(WEIR_LIMIT_EXCEEDED, weir_device_push(devices[0]));
  EXPECT_STATUS(WEIR_INVALID_ARGUMENT, weir_device_pop(devices[0]));
  pthread_join(start_thread(expect_no_current_device, plugin), NULL);
  expect_works(devices[0]);
  for (int depth = WEIR_MAX_DEVICE_DEPTH - 1; depth >= 0; depth--) {
    EXPECT_EQUAL(depth % 2, plugin->current_device());
    OK(weir_device_pop(devices[depth % 2]));
  }
  expect_no_current_device(plugin);
}

TEST(F2_failed_push_leaves_nothing_to_pop) {
  complete_fixture("chip")->failure[ENTRY_PUSH][0] = WEIR_FAILED;
  weir_device device = select_device("chip");
  EXPECT_STATUS(WEIR_FAILED, weir_device_push(device));
  EXPECT_MESSAGE(FIXTURE_ERROR);
  EXPECT_STATUS(WEIR_INVALID_ARGUMENT, weir_device_pop(device));
}

TEST(H1_push_is_unsupported_on_a_one_thread_plugin) {
  fixture *plugin = complete_fixture("chip");
  plugin->table.flags = WEIR_PLUGIN_ONE_THREAD;
  EXPECT_STATUS(WEIR_UNSUPPORTED, weir_device_push(select_device("chip")));
  EXPECT_EQUAL(0, plugin->calls[ENTRY_PUSH]);
}

static pthread_key_t thread_end;
static atomic_int marked_threads;

static void unmark_thread(void *mark) {
  (void)mark;
  marked_threads--;
}

static weir_status mark_thread(void *arg) {
  (void)arg;
  if (!pthread_getspecific(thread_end)) marked_threads++;
  return pthread_setspecific(thread_end, &marked_threads) == 0 ? WEIR_OK : WEIR_FAILED;
}

static void leave_objects_behind(weir_device device) {
  weir_stream stream = new_stream(device);
  weir_buffer released = new_buffer(device, MIB);
  OK(weir_stream_call(stream, mark_thread, NULL));
  OK(weir_fill(stream, new_buffer(device, 100), 0, 100, "x", 1));
  OK(launch_one_group(stream, any_kernel(device)));
  OK(weir_stream_sync(stream, PATIENCE));
  hold_stream(stream);
  OK(weir_fill(stream, released, 0, MIB, "x", 1));
  OK(weir_buffer_release(released));
}

TEST_ROWS(R3_shutdown_returns_everything_and_joins_every_thread, COUNT_OF(threading_flags)) {
  fixture *plugin = complete_fixture("chip");
  plugin->table.flags = threading_flags[row];
  EXPECT_EQUAL(0, pthread_key_create(&thread_end, unmark_thread));
  for (int round = 1; round <= 3; round++) {
    weir_device device = select_device("chip:0");
    leave_objects_behind(device);
    leave_objects_behind(select_device("chip:1"));
    EXPECT(marked_threads > 0 && count_threads().named > 0, "no thread of the library is running");
    OK(weir_shutdown(PATIENCE));

    EXPECT_EQUAL(0, marked_threads);
    expect_all_returned(plugin);
    EXPECT_EQUAL(2 * round, plugin->calls[ENTRY_CLOSE]);
    EXPECT_STATUS(WEIR_STALE_HANDLE, weir_device_sync(device, 0));
    EXPECT_EVENTUALLY(count_threads().named == 0, "a thread outlived shutdown");
  }
}

TEST(R3_shutdown_that_times_out_frees_nothing_in_use) {
  fixture *plugin = complete_fixture("chip");
  plugin->table.flags = WEIR_PLUGIN_CONCURRENT;
  plugin->inside_entry = stop_in_fill;
  gate_init(&driver_gate);
  weir_device device = select_device("chip");
  OK(weir_fill(named_stream(device, "wedged"), new_buffer(device, 8), 0, 8, "x", 1));
  gate_await_arrival(&driver_gate);
  EXPECT_STATUS(WEIR_NOT_READY, weir_shutdown(MILLISECOND));
  EXPECT_MESSAGE("wedged");
  EXPECT_EQUAL(0, plugin->calls[ENTRY_FREE] + plugin->calls[ENTRY_CLOSE]);
  gate_let_one_pass(&driver_gate);
  OK(weir_shutdown(PATIENCE));
  expect_all_returned(plugin);
}

static const weir_host *host_services(void) {
  fixture *plugin = minimal_fixture("chip");
  select_device("chip");
  return plugin->host;
}

TEST(host_counts_the_cores_in_the_affinity_mask) {
  limit_cores(1);
  EXPECT_EQUAL(1, host_services()->cpu_count());
}

static void count_part(size_t index, void *counts) { count_call((atomic_int *)counts + index); }

TEST(host_parallel_for_runs_each_part_once) {
  static atomic_int counts[10001];
  const weir_host *host = host_services();
  host->parallel_for(0, count_part, NULL);
  host->parallel_for(COUNT_OF(counts) - 1, count_part, counts);
  for (size_t i = 0; i < COUNT_OF(counts); i++) EXPECT_EQUAL(i < COUNT_OF(counts) - 1, counts[i]);
}

TEST(host_library_open_survives_a_file_cut_short) {
  const weir_host *host = host_services();
  contents file = read_file(in_build("tests/fixtures/kernels.so"));
  write_file(in_scratch("cut.so"), file.bytes, 4096);
  write_file(in_scratch("whole.so"), file.bytes, file.size);
  free(file.bytes);
  void *library = NULL;
  EXPECT(host->library_open(in_scratch("cut.so"), &library) != WEIR_OK, "a file cut short was opened");
  OK(host->library_open(in_scratch("whole.so"), &library));
  EXPECT(is_mapped(in_scratch("whole.so")), "the library is not mapped");
  host->library_close(library);
}
