/* What the core adds to a plugin that has opaque memory and only the required entries. */
#include "harness/plugins.h"
#include "harness/test.h"
#include "harness/work.h"

TEST(M1_minimal_plugin_has_no_optional_ability) {
  minimal_fixture("chip");
  weir_device device = select_device("chip");
  EXPECT_EQUAL(0, info_of(device).capabilities);

  static char memory[256];
  weir_buffer buffer;
  weir_module module;
  void *address = memory;
  EXPECT_STATUS(WEIR_UNSUPPORTED, weir_buffer_alloc(device, WEIR_MEMORY_UNIFIED, 8, &buffer));
  EXPECT_STATUS(WEIR_UNSUPPORTED, weir_buffer_wrap(device, WEIR_MEMORY_DEVICE, memory, 8, NULL, NULL, &buffer));
  EXPECT_STATUS(WEIR_UNSUPPORTED, weir_buffer_wrap(device, WEIR_MEMORY_UNIFIED, memory, 8, NULL, NULL, &buffer));
  EXPECT_STATUS(WEIR_UNSUPPORTED, weir_module_load(device, memory, 8, &module));
  EXPECT_STATUS(WEIR_UNSUPPORTED, weir_buffer_address(new_buffer(device, 8), &address));
  EXPECT(!address, "a refused call left its output set");
  expect_works(device);
}

TEST(M1_capabilities_follow_from_the_table) {
  fixture *plugin = complete_fixture("chip");
  plugin->table.flags = WEIR_PLUGIN_FORK_SAFE;
  plugin->capabilities = WEIR_CAP_PEER_COPY;
  EXPECT_EQUAL(WEIR_CAP_KERNELS | WEIR_CAP_FORK | WEIR_CAP_PEER_COPY, info_of(select_device("chip")).capabilities);
}

TEST(M1_pinned_memory_comes_from_the_core) {
  fixture *plugin = minimal_fixture("chip");
  weir_device device = select_device("chip");
  char own[] = "own.";
  weir_buffer pinned;
  weir_buffer wrapped;
  void *address;
  OK(weir_buffer_alloc(device, WEIR_MEMORY_PINNED, 8, &pinned));
  OK(weir_buffer_wrap(device, WEIR_MEMORY_PINNED, own, 4, NULL, NULL, &wrapped));
  OK(weir_buffer_address(pinned, &address));
  EXPECT_EQUAL(0, (uintptr_t)address % 256);
  EXPECT_EQUAL(0, plugin->calls[ENTRY_ALLOC]);

  weir_stream stream = new_stream(device);
  weir_buffer opaque = new_buffer(device, 8);
  OK(weir_fill(stream, pinned, 0, 8, "xy", 2));
  OK(weir_copy(stream, pinned, 4, wrapped, 0, 4));
  OK(weir_copy(stream, opaque, 0, pinned, 0, 8));
  OK(weir_copy(stream, wrapped, 0, opaque, 2, 4));
  OK(weir_stream_sync(stream, PATIENCE));
  ck_assert_mem_eq(address, "xyxyown.", 8);
  ck_assert_str_eq(own, "xyow");
}

TEST(M1_empty_operations_never_reach_the_plugin) {
  fixture *plugin = complete_fixture("chip");
  weir_device device = select_device("chip");
  weir_stream stream = new_stream(device);
  weir_buffer buffer = new_buffer(device, 8);
  weir_buffer empty = new_buffer(device, 0);
  weir_grid no_groups = weir_grid_1d(0, 1);
  char byte = 0;
  OK(weir_upload(stream, buffer, 8, &byte, 0));
  OK(weir_download(stream, &byte, empty, 0, 0));
  OK(weir_copy(stream, buffer, 0, empty, 0, 0));
  OK(weir_fill(stream, buffer, 0, 0, &byte, 1));
  OK(weir_launch(stream, any_kernel(device), &no_groups, NULL, 0));
  OK(weir_stream_sync(stream, PATIENCE));
  EXPECT_EQUAL(0, plugin->calls[ENTRY_COPY] + plugin->calls[ENTRY_FILL] + plugin->calls[ENTRY_LAUNCH]);
}

static void expect_fill(weir_stream stream, weir_device device, size_t offset, size_t size, size_t pattern_size) {
  static const char pattern[] = "abcdefgh";
  size_t total = offset + size + 9;
  unsigned char *expected = patterned_bytes(total, 1);
  weir_buffer buffer = new_buffer(device, total);
  OK(weir_upload(stream, buffer, 0, expected, total));
  OK(weir_stream_sync(stream, PATIENCE));
  OK(weir_fill(stream, buffer, offset, size, pattern, pattern_size));
  for (size_t at = 0; at < size; at += pattern_size) memcpy(expected + offset + at, pattern, pattern_size);
  expect_holds(stream, buffer, expected, total);
  OK(weir_buffer_release(buffer));
  free(expected);
}

enum { FILL_MISSING, FILL_DECLINES, FILL_WORKS, FILL_KINDS };

TEST_ROWS(M2_fill_is_right_whatever_the_plugin_offers, FILL_KINDS) {
  fixture *plugin = row == FILL_MISSING ? minimal_fixture("chip") : complete_fixture("chip");
  if (row == FILL_DECLINES) plugin->failure[ENTRY_FILL][0] = WEIR_UNSUPPORTED;
  weir_device device = select_device("chip");
  weir_stream stream = new_stream(device);
  for (size_t pattern_size = 1; pattern_size <= 8; pattern_size *= 2) {
    expect_fill(stream, device, 0, pattern_size, pattern_size);
    expect_fill(stream, device, 8, 1001 * pattern_size, pattern_size);
    expect_fill(stream, device, 3, 1001 * pattern_size, pattern_size);
  }
  expect_fill(stream, device, 16, 9 * MIB + 8, 8);
  EXPECT_EQUAL(row != FILL_MISSING, plugin->calls[ENTRY_FILL] > 0);
}

static const struct {
  const char *from, *to, *stream;
  uint64_t capabilities;
  bool direct;
} routes[] = {
    {"chip:0", "chip:1", "chip:0", 0, false},
    {"chip:0", "chip:1", "chip:1", 0, false},
    {"chip:0", "chip:1", "chip:0", WEIR_CAP_PEER_COPY, true},
    {"chip:0", "chip:1", "chip:1", WEIR_CAP_PEER_COPY, true},
    {"chip:0", "other:0", "chip:0", WEIR_CAP_PEER_COPY, false},
    {"chip:0", "other:1", "cpu", WEIR_CAP_PEER_COPY, false},
    {"chip:1", "chip:1", "cpu", 0, false},
    {"chip:1", "cpu", "cpu", 0, false},
    {"cpu", "chip:1", "chip:0", 0, false},
    {"cpu", "cpu", "chip:0", 0, false},
};

TEST_ROWS(M3_any_buffer_copies_to_any_other, COUNT_OF(routes)) {
  fixture *chip = minimal_fixture("chip");
  fixture *other = minimal_fixture("other");
  chip->capabilities = other->capabilities = routes[row].capabilities;
  weir_stream stream = new_stream(select_device(routes[row].stream));
  const size_t sizes[] = {1, 4097, 19 * MIB + 5};
  for (size_t i = 0; i < COUNT_OF(sizes); i++) {
    size_t total = sizes[i] + 16;
    unsigned char *source = patterned_bytes(total, 1);
    unsigned char *expected = patterned_bytes(total, 2);
    weir_buffer from = new_buffer(select_device(routes[row].from), total);
    weir_buffer to = new_buffer(select_device(routes[row].to), total);
    OK(weir_upload(stream, from, 0, source, total));
    OK(weir_upload(stream, to, 0, expected, total));
    OK(weir_copy(stream, to, 7, from, 3, sizes[i]));
    OK(weir_stream_sync(stream, PATIENCE));
    memcpy(expected + 7, source + 3, sizes[i]);
    expect_holds(stream, to, expected, total);
    free(source);
    free(expected);
  }
  EXPECT_EQUAL(routes[row].direct, chip->peer_copies + other->peer_copies > 0);
}

enum { USE_BY_DOWNLOAD, USE_BY_FILL, USE_BY_COPY, USE_BY_TASK, USE_DECLARED, USE_KINDS };

static void queue_use(int kind, weir_stream stream, weir_buffer buffer) {
  static char bytes[8];
  static atomic_int calls;
  weir_arg touched = weir_arg_buffer(buffer, WEIR_READ);
  weir_task task = {.size = sizeof task, .host_fn = count_call, .arg = &calls, .buffers = &touched, .buffer_count = 1};
  if (kind == USE_BY_DOWNLOAD) OK(weir_download(stream, bytes, buffer, 0, 8));
  if (kind == USE_BY_FILL) OK(weir_fill(stream, buffer, 0, 8, bytes, 1));
  if (kind == USE_BY_COPY) OK(weir_copy(stream, new_buffer(select_device("cpu"), 8), 0, buffer, 0, 8));
  if (kind == USE_BY_TASK) OK(weir_stream_submit(stream, &task));
  if (kind == USE_DECLARED) OK(weir_buffer_use(buffer, stream, WEIR_READ));
}

TEST_ROWS(M4_plugin_gets_memory_back_only_after_its_last_use, USE_KINDS) {
  fixture *plugin = minimal_fixture("chip");
  weir_device device = select_device("chip");
  weir_buffer buffer = new_buffer(device, 8);
  weir_stream streams[] = {new_stream(device), new_stream(select_device("chip:1")), new_stream(select_device("cpu"))};
  weir_event holds[COUNT_OF(streams)];
  for (size_t i = 0; i < COUNT_OF(streams); i++) {
    holds[i] = hold_stream(streams[i]);
    queue_use(row, streams[i], buffer);
  }
  OK(weir_buffer_release(buffer));
  for (size_t i = 0; i < COUNT_OF(streams); i++) {
    OK(weir_device_trim(device));
    EXPECT_EQUAL(0, plugin->calls[ENTRY_FREE]);
    OK(weir_event_signal(holds[i], WEIR_OK));
    OK(weir_stream_sync(streams[i], PATIENCE));
  }
  OK(weir_device_trim(device));
  EXPECT_EQUAL(0, plugin->blocks[0]);
}

TEST(K3_plugin_unloads_a_module_only_after_its_last_launch) {
  fixture *plugin = complete_fixture("chip");
  weir_device device = select_device("chip");
  weir_stream stream = new_stream(device);
  weir_module module;
  OK(weir_module_load(device, "image", 5, &module));
  weir_event hold = hold_stream(stream);
  OK(launch_one_group(stream, kernel_of(module, "any")));
  OK(weir_module_release(module));
  OK(weir_event_signal(hold, WEIR_OK));
  OK(weir_shutdown(PATIENCE));
  EXPECT_EQUAL(1, plugin->calls[ENTRY_LAUNCH]);
  expect_all_returned(plugin);
}
