/* What a forked child inherits, and what the fork does to its parent. */
#include <unistd.h>

#include "harness/files.h"
#include "harness/plugins.h"
#include "harness/process.h"
#include "harness/work.h"

static fixture *plugin;
static weir_device device;
static weir_stream stream;
static weir_event hold;
static weir_buffer buffer;
static weir_module module;
static weir_kernel kernel;
static atomic_int calls;
static int driver_calls_at_fork;

/* Leaves a stream held, with work behind the hold. */
static void make_objects(const char *selector) {
  device = select_device(selector);
  stream = new_stream(device);
  buffer = new_buffer(device, 8);
  module = load_module(device, "kernels");
  kernel = kernel_of(module, "answer");
  OK(weir_upload(stream, buffer, 0, "parent's", 8));
  OK(weir_stream_sync(stream, PATIENCE));
  hold = hold_stream(stream);
  OK(weir_stream_call(stream, count_call, &calls));
  OK(weir_stream_notify(stream, count_callback, &calls));
  /* A thread that is still starting may hold a sanitizer's lock, which the child would never get. */
  await_library_asleep();
}

static void expect_parent_unaffected(void) {
  EXPECT_STATUS(WEIR_NOT_READY, weir_stream_query(stream));
  OK(weir_event_signal(hold, WEIR_OK));
  expect_holds(stream, buffer, "parent's", 8);
  OK(weir_stream_sync_callbacks(stream, PATIENCE));
  EXPECT_EQUAL(2, calls);
  expect_works(device);
  OK(weir_shutdown(PATIENCE));
}

static void expect_handles_forked(void) {
  weir_device_info info = {.size = sizeof info};
  weir_stream another_stream;
  weir_buffer another_buffer;
  weir_kernel another_kernel;
  void *address;
  EXPECT_STATUS(WEIR_FORKED, weir_device_get_info(device, &info));
  EXPECT_STATUS(WEIR_FORKED, weir_device_sync(device, WEIR_FOREVER));
  EXPECT_STATUS(WEIR_FORKED, weir_stream_create(device, NULL, &another_stream));
  EXPECT_STATUS(WEIR_FORKED, weir_buffer_alloc(device, WEIR_MEMORY_DEVICE, 8, &another_buffer));
  EXPECT_STATUS(WEIR_FORKED, weir_stream_sync(stream, WEIR_FOREVER));
  EXPECT_STATUS(WEIR_FORKED, weir_stream_call(stream, count_call, &calls));
  EXPECT_STATUS(WEIR_FORKED, weir_stream_cancel(stream));
  EXPECT_STATUS(WEIR_FORKED, weir_upload(stream, buffer, 0, "x", 1));
  EXPECT_STATUS(WEIR_FORKED, weir_event_sync(hold, WEIR_FOREVER));
  EXPECT_STATUS(WEIR_FORKED, weir_event_signal(hold, WEIR_OK));
  EXPECT_STATUS(WEIR_FORKED, weir_buffer_address(buffer, &address));
  EXPECT_STATUS(WEIR_FORKED, weir_module_kernel(module, "answer", &another_kernel));
  EXPECT_MESSAGE("weir_module_kernel");
}

TEST(R5_every_inherited_handle_gives_forked) {
  make_objects("cpu");
  expect_child_exits(expect_handles_forked, 0);
  expect_parent_unaffected();
}

static void release_inherited(void) {
  OK(weir_buffer_release(buffer));
  OK(weir_module_release(module));
  OK(weir_event_destroy(hold));
  OK(weir_stream_destroy(stream));
}

static void release_and_exit(void) {
  release_inherited();
  OK(weir_shutdown(PATIENCE));
  exit(EXIT_FAILURE);
}

static pid_t parent;

/* Ends the child before LeakSanitizer, which would count what only the parent's threads point to. */
static void check_child_at_exit(void) {
  if (getpid() == parent) return;
  EXPECT_EQUAL(driver_calls_at_fork, plugin->all_calls);
  EXPECT_EQUAL(0, calls);
  _exit(0);
}

static const uint64_t plugin_flags[] = {0, WEIR_PLUGIN_ONE_THREAD, WEIR_PLUGIN_FORK_SAFE};

TEST_ROWS(R5_release_shutdown_and_exit_in_the_child_call_no_driver, COUNT_OF(plugin_flags)) {
  parent = getpid();
  EXPECT_EQUAL(0, atexit(check_child_at_exit));
  plugin = complete_fixture("chip");
  plugin->table.flags = plugin_flags[row];
  make_objects("chip");
  driver_calls_at_fork = plugin->all_calls;
  expect_child_exits(release_and_exit, 0);
  expect_parent_unaffected();
}

static void expect_chip_forked(void) {
  const char *selectors[] = {"chip", "chip:1", "gpu", "auto", NULL};
  for (size_t i = 0; i < COUNT_OF(selectors); i++) {
    expect_not_selected(selectors[i], WEIR_FORKED);
    EXPECT_MESSAGE("chip");
  }
  EXPECT_STATUS(WEIR_FORKED, listing_of(plugin_path("chip")).status);
  EXPECT_EQUAL(driver_calls_at_fork, plugin->all_calls);
}

static void expect_chip_forked_in_two_generations(void) {
  expect_chip_forked();
  expect_child_exits(expect_chip_forked, 0);
}

TEST(R5_opened_backend_that_cannot_survive_gives_forked) {
  hide_real_backends();
  plugin = complete_fixture("chip");
  plugin->kind = WEIR_DEVICE_GPU;
  make_objects("chip");
  driver_calls_at_fork = plugin->all_calls;
  expect_child_exits(expect_chip_forked_in_two_generations, 0);
  expect_parent_unaffected();
}

static void do_nothing(void) {}

static weir_status fork_in_host_function(void *arg) {
  (void)arg;
  expect_child_exits(do_nothing, 0);
  return WEIR_OK;
}

TEST(R5_host_function_may_fork) {
  make_objects("cpu");
  weir_stream forking = new_stream(device);
  OK(weir_stream_call(forking, fork_in_host_function, NULL));
  OK(weir_stream_sync(forking, PATIENCE));
  expect_parent_unaffected();
}

/* TSan cannot start a thread in the child of a process that has several. */
#if !UNDER_TSAN

static const char *inherited_memory;

static void use_cpu_afresh(void) {
  weir_registry_counts counts = {.size = sizeof counts};
  OK(weir_registry_get_counts(&counts));
  EXPECT_EQUAL(0, counts.devices + counts.streams + counts.events + counts.buffers + counts.modules);
  weir_device cpu = select_device("cpu");
  weir_stream own = new_stream(cpu);
  weir_buffer memory = new_buffer(cpu, 8 * MIB);
  kernel_of(load_module(cpu, "other_kernels"), "answer");
  new_event();
  expect_handles_forked();
  EXPECT_STATUS(WEIR_FORKED, weir_upload(own, buffer, 0, "x", 1));
  EXPECT_STATUS(WEIR_FORKED, weir_stream_wait_event(own, hold));
  EXPECT_STATUS(WEIR_FORKED, launch_one_group(own, kernel));
  ck_assert_mem_eq(inherited_memory, "parent's", 8);

  release_inherited();
  OK(weir_fill(own, memory, 0, 8 * MIB, "x", 1));
  expect_holds(own, memory, "xx", 2);
  expect_works(cpu);
  OK(weir_shutdown(PATIENCE));
  ck_assert_mem_eq(inherited_memory, "parent's", 8);
  EXPECT_EQUAL(0, calls);
}

static void make_cpu_objects(void) {
  void *address;
  make_objects("cpu");
  OK(weir_buffer_address(buffer, &address));
  inherited_memory = address;
}

TEST(R5_child_selects_cpu_afresh_and_reads_inherited_memory) {
  make_cpu_objects();
  expect_child_exits(use_cpu_afresh, 0);
  expect_parent_unaffected();
}

static void become_a_parent(void) {
  weir_stream grandparents = stream;
  make_cpu_objects();
  expect_child_exits(use_cpu_afresh, 0);
  EXPECT_STATUS(WEIR_FORKED, weir_stream_query(grandparents));
  expect_parent_unaffected();
}

TEST(R5_grandchild_is_to_the_child_as_the_child_is_to_the_parent) {
  make_cpu_objects();
  expect_child_exits(become_a_parent, 0);
  expect_parent_unaffected();
}

static void use_chip(void) { expect_works(select_device("chip")); }

TEST(R5_backend_that_the_parent_only_loaded_works_in_the_child) {
  complete_fixture("chip");
  OK(weir_plugin_load(plugin_path("chip")));
  make_objects("cpu");
  expect_child_exits(use_chip, 0);
}

static gate stuck;

static void stop_in_fill(fixture_entry entry) {
  if (entry == ENTRY_FILL) stop_at_gate(&stuck);
}

TEST_ROWS(R5_fork_safe_backend_works_though_the_parent_was_inside_it, 2) {
  plugin = complete_fixture("chip");
  plugin->table.flags = WEIR_PLUGIN_FORK_SAFE | (row ? WEIR_PLUGIN_ONE_THREAD : 0);
  plugin->inside_entry = stop_in_fill;
  gate_init(&stuck);
  make_objects("chip");
  OK(weir_fill(new_stream(device), new_buffer(device, 8), 0, 8, "x", 1));
  gate_await_arrival(&stuck);
  await_library_asleep();
  expect_child_exits(use_chip, 0);
  gate_let_one_pass(&stuck);
  expect_parent_unaffected();
}

#endif

static atomic_bool hammering = true;

static void ignore_line(const char *line, void *arg) { (void)line, (void)arg; }

static void *hammer(void *kernels) {
  while (hammering) {
    weir_module own;
    expect_works(select_device("cpu"));
    OK(weir_event_destroy(new_event()));
    OK(weir_registry_dump(ignore_line, NULL));
    if (!kernels) continue;
    OK(weir_module_load_file(device, kernels, &own));
    OK(weir_module_release(own));
  }
  return NULL;
}

static void use_cpu_briefly(void) {
  expect_handles_forked();
  expect_works(select_device("cpu"));
  OK(weir_shutdown(PATIENCE));
}

TEST(R5_fork_while_other_threads_use_the_library) {
  make_objects("cpu");
  char *kernels = (char *)in_build("tests/fixtures/kernels.so");
  pthread_t threads[] = {start_thread(hammer, NULL), start_thread(hammer, NULL), start_thread(hammer, kernels)};
  /* A sanitizer's allocator may be locked for good in the child, so there only the parent is checked. */
  for (int i = 0; i < 100; i++) expect_child_exits(UNDER_ASAN || UNDER_TSAN ? do_nothing : use_cpu_briefly, 0);
  hammering = false;
  for (size_t i = 0; i < COUNT_OF(threads); i++) pthread_join(threads[i], NULL);
  expect_parent_unaffected();
}
