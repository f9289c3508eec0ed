/* What a program sees when a driver fails. */
#include "harness/plugins.h"
#include "harness/test.h"
#include "harness/work.h"

/* With WEIR_PLUGIN_ONE_THREAD a message has to cross from the plugin's thread to the caller's. */
static const uint64_t threading_flags[] = {0, WEIR_PLUGIN_ONE_THREAD, WEIR_PLUGIN_CONCURRENT};

static fixture *chip_with_threading(int row) {
  fixture *plugin = complete_fixture("chip");
  plugin->table.flags = threading_flags[row];
  return plugin;
}

TEST_ROWS(F1_refused_call_names_itself_and_the_drivers_error, COUNT_OF(threading_flags)) {
  fixture *plugin = chip_with_threading(row);
  plugin->failure[ENTRY_OPEN][1] = WEIR_UNAVAILABLE;
  expect_not_selected("chip:1", WEIR_UNAVAILABLE);
  EXPECT_MESSAGE("weir_device_select");
  EXPECT_MESSAGE(FIXTURE_ERROR);

  weir_device device = select_device("chip");
  weir_module module;
  weir_kernel kernel;
  OK(weir_module_load(device, "image", 5, &module));
  plugin->failure[ENTRY_MODULE_KERNEL][0] = WEIR_NOT_FOUND;
  EXPECT_STATUS(WEIR_NOT_FOUND, weir_module_kernel(module, "unheard_of", &kernel));
  EXPECT_MESSAGE("weir_module_kernel");
  EXPECT_MESSAGE(FIXTURE_ERROR);

  plugin->failure[ENTRY_MODULE_LOAD][0] = WEIR_INVALID_ARGUMENT;
  EXPECT_STATUS(WEIR_INVALID_ARGUMENT, weir_module_load(device, "image", 5, &module));
  EXPECT_MESSAGE("weir_module_load");
  EXPECT_MESSAGE(FIXTURE_ERROR);
  EXPECT_EQUAL(0, module.id);
}

TEST_ROWS(F2_failed_allocation_harms_nothing, COUNT_OF(threading_flags)) {
  fixture *plugin = chip_with_threading(row);
  weir_device device = select_device("chip");
  weir_stream stream = new_stream(device);
  weir_buffer buffer = {1};
  plugin->failure[ENTRY_ALLOC][0] = WEIR_OUT_OF_MEMORY;
  EXPECT_STATUS(WEIR_OUT_OF_MEMORY, weir_buffer_alloc(device, WEIR_MEMORY_DEVICE, 8, &buffer));
  EXPECT_MESSAGE("weir_buffer_alloc");
  EXPECT_MESSAGE("chip");
  EXPECT_MESSAGE(FIXTURE_ERROR);
  EXPECT_EQUAL(0, buffer.id);
  EXPECT_STATUS(WEIR_OUT_OF_MEMORY, weir_buffer_alloc_on(stream, WEIR_MEMORY_DEVICE, 8, &buffer));

  plugin->failure[ENTRY_ALLOC][0] = WEIR_OK;
  OK(weir_buffer_alloc_on(stream, WEIR_MEMORY_DEVICE, 2, &buffer));
  OK(weir_upload(stream, buffer, 0, "ok", 2));
  expect_holds(stream, buffer, "ok", 2);
  OK(weir_shutdown(PATIENCE));
  expect_all_returned(plugin);
}

static void queue_entry(fixture_entry entry, weir_device device, weir_stream stream) {
  if (entry == ENTRY_COPY) OK(weir_upload(stream, new_buffer(device, 1), 0, "x", 1));
  if (entry == ENTRY_FILL) OK(weir_fill(stream, new_buffer(device, 1), 0, 1, "x", 1));
  if (entry == ENTRY_LAUNCH) OK(launch_one_group(stream, any_kernel(device)));
}

static const fixture_entry queued_entries[] = {ENTRY_COPY, ENTRY_FILL, ENTRY_LAUNCH};

TEST_ROWS(F3_rejected_work_fails_its_stream_for_good, COUNT_OF(queued_entries) * COUNT_OF(threading_flags)) {
  fixture_entry entry = queued_entries[row % COUNT_OF(queued_entries)];
  fixture *plugin = chip_with_threading(row / (int)COUNT_OF(queued_entries));
  weir_device device = select_device("chip");
  weir_stream stream = named_stream(device, "doomed");
  plugin->failure[entry][0] = WEIR_FAILED;
  queue_entry(entry, device, stream);
  EXPECT_STATUS(WEIR_FAILED, weir_stream_sync(stream, PATIENCE));

  plugin->failure[entry][0] = WEIR_OK;
  atomic_int later_calls = 0;
  queue_entry(entry, device, stream);
  OK(weir_stream_call(stream, count_call, &later_calls));
  EXPECT_STATUS(WEIR_FAILED, weir_stream_sync(stream, PATIENCE));
  EXPECT_MESSAGE("doomed");
  EXPECT_MESSAGE(FIXTURE_ERROR);
  EXPECT_EQUAL(1, plugin->calls[entry]);
  EXPECT_EQUAL(0, later_calls);
  expect_works(device);
}

TEST_ROWS(F3_either_half_of_a_copy_through_the_host_can_fail_it, 2) {
  fixture *plugin = minimal_fixture("chip");
  weir_stream stream = new_stream(select_device("cpu"));
  weir_buffer from = new_buffer(select_device("chip:0"), 9 * MIB);
  weir_buffer to = new_buffer(select_device("chip:1"), 9 * MIB);
  plugin->failure[ENTRY_COPY][row] = WEIR_FAILED;
  OK(weir_copy(stream, to, 0, from, 0, 9 * MIB));
  EXPECT_STATUS(WEIR_FAILED, weir_stream_sync(stream, PATIENCE));
  EXPECT_MESSAGE(FIXTURE_ERROR);
}

TEST(F3_fill_by_copying_fails_with_its_copy) {
  minimal_fixture("chip")->failure[ENTRY_COPY][0] = WEIR_FAILED;
  weir_device device = select_device("chip");
  weir_stream stream = new_stream(device);
  queue_entry(ENTRY_FILL, device, stream);
  EXPECT_STATUS(WEIR_FAILED, weir_stream_sync(stream, PATIENCE));
  EXPECT_MESSAGE(FIXTURE_ERROR);
}

TEST(F3_not_ready_from_a_driver_is_not_taken_for_pending_work) {
  minimal_fixture("chip")->failure[ENTRY_COPY][0] = WEIR_NOT_READY;
  weir_device device = select_device("chip");
  weir_stream stream = new_stream(device);
  queue_entry(ENTRY_COPY, device, stream);
  EXPECT_STATUS(WEIR_FAILED, weir_stream_sync(stream, PATIENCE));
}

static void lose_device(fixture *plugin, weir_device device, fixture_entry entry) {
  weir_stream stream = new_stream(device);
  weir_buffer buffer;
  plugin->failure[entry][0] = WEIR_DEVICE_LOST;
  if (entry == ENTRY_ALLOC) {
    EXPECT_STATUS(WEIR_DEVICE_LOST, weir_buffer_alloc(device, WEIR_MEMORY_DEVICE, 64 * MIB, &buffer));
  } else {
    queue_entry(entry, device, stream);
    EXPECT_STATUS(WEIR_DEVICE_LOST, weir_stream_sync(stream, PATIENCE));
  }
  EXPECT_MESSAGE(FIXTURE_ERROR);
  /* From here on only the core can know. */
  plugin->failure[entry][0] = WEIR_OK;
}

static const fixture_entry losing_entries[] = {ENTRY_COPY, ENTRY_ALLOC, ENTRY_LAUNCH};

TEST_ROWS(F6_lost_device_refuses_new_work_and_others_go_on, COUNT_OF(losing_entries)) {
  fixture *plugin = complete_fixture("chip");
  weir_device device = select_device("chip:0");
  weir_stream idle = new_stream(device);
  weir_buffer buffer = new_buffer(device, 8);
  lose_device(plugin, device, losing_entries[row]);
  int calls_when_lost = plugin->all_calls;

  weir_stream stream;
  weir_buffer another;
  weir_module module;
  EXPECT_STATUS(WEIR_DEVICE_LOST, weir_stream_create(device, NULL, &stream));
  EXPECT_STATUS(WEIR_DEVICE_LOST, weir_buffer_alloc(device, WEIR_MEMORY_DEVICE, 8, &another));
  EXPECT_STATUS(WEIR_DEVICE_LOST, weir_module_load(device, "image", 5, &module));
  OK(weir_upload(idle, buffer, 0, "x", 1));
  EXPECT_STATUS(WEIR_DEVICE_LOST, weir_stream_sync(idle, PATIENCE));
  EXPECT_STATUS(WEIR_DEVICE_LOST, weir_device_sync(device, PATIENCE));

  char byte;
  weir_stream outsider = new_stream(select_device("cpu"));
  OK(weir_download(outsider, &byte, buffer, 0, 1));
  EXPECT_STATUS(WEIR_DEVICE_LOST, weir_stream_sync(outsider, PATIENCE));
  EXPECT_EQUAL(calls_when_lost, plugin->all_calls);

  expect_works(select_device("chip:1"));
  expect_works(select_device("cpu"));
}

static void keep_status(weir_status status, void *kept) { *(weir_status *)kept = status; }

TEST_ROWS(F6_stream_behind_a_hold_fails_without_the_signal, COUNT_OF(losing_entries)) {
  fixture *plugin = complete_fixture("chip");
  weir_device device = select_device("chip:0");
  weir_stream held = new_stream(device);
  weir_stream follower = new_stream(select_device("cpu"));
  weir_stream bystander = new_stream(select_device("chip:1"));
  weir_event hold = hold_stream(held);
  weir_event done = new_event();
  atomic_int calls = 0;
  weir_status given = WEIR_OK;
  OK(weir_stream_call(held, count_call, &calls));
  OK(weir_stream_notify(held, keep_status, &given));
  OK(weir_event_record(done, held));
  OK(weir_stream_wait_event(follower, done));
  OK(weir_stream_wait_event(bystander, hold));

  lose_device(plugin, device, losing_entries[row]);
  EXPECT_STATUS(WEIR_DEVICE_LOST, weir_stream_sync(held, PATIENCE));
  EXPECT_STATUS(WEIR_DEVICE_LOST, weir_event_sync(done, PATIENCE));
  EXPECT_STATUS(WEIR_DEVICE_LOST, weir_stream_sync(follower, PATIENCE));
  OK(weir_stream_sync_callbacks(held, PATIENCE));
  EXPECT_STATUS(WEIR_DEVICE_LOST, given);
  EXPECT_EQUAL(0, calls);

  EXPECT_STATUS(WEIR_NOT_READY, weir_stream_query(bystander));
  OK(weir_event_signal(hold, WEIR_OK));
  OK(weir_stream_sync(bystander, PATIENCE));
}

TEST(F6_everything_on_a_lost_device_can_be_released) {
  fixture *plugin = complete_fixture("chip");
  weir_device device = select_device("chip");
  weir_stream stream = new_stream(device);
  weir_buffer buffer = new_buffer(device, 8);
  weir_module module;
  OK(weir_module_load(device, "image", 5, &module));
  lose_device(plugin, device, ENTRY_COPY);
  plugin->failure[ENTRY_FREE][0] = plugin->failure[ENTRY_MODULE_UNLOAD][0] = WEIR_DEVICE_LOST;
  plugin->failure[ENTRY_CLOSE][0] = WEIR_DEVICE_LOST;
  OK(weir_buffer_release(buffer));
  OK(weir_module_release(module));
  OK(weir_stream_destroy(stream));
  weir_status status = weir_shutdown(PATIENCE);
  EXPECT(status == WEIR_OK || status == WEIR_DEVICE_LOST, "shutdown gave %s", weir_status_name(status));
  expect_all_returned(plugin);
  expect_works(select_device("chip"));
}
