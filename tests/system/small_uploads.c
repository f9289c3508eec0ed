/* When an upload of ordinary memory goes to a native queue without waiting for the device, and when it must not (M2).
 * The device is paused, so a flush succeeds only if nothing waits for it. */
#include "harness/queued.h"

static queues *plugin;
static weir_device device;

static weir_status wrap(weir_plugin_device *on, weir_memory memory, void *address, size_t size, void **out_handle) {
  (void)on, (void)memory, (void)size;
  *out_handle = address;
  return WEIR_OK;
}

static weir_status load(weir_plugin_device *on, const void *image, size_t size, void **out_module) {
  return (void)image, (void)size, *out_module = on, WEIR_OK;
}

static weir_status unload(weir_plugin_device *on, void *module) { return (void)on, (void)module, WEIR_OK; }

static weir_status find(weir_plugin_device *on, void *module, const char *name, void **out_kernel) {
  return (void)on, (void)name, *out_kernel = module, WEIR_OK;
}

typedef struct __attribute__((packed)) packed_pointer {
  char before;
  char *to;
} packed_pointer;

/* The kernel does nothing with a number, and writes "k" through a pointer. */
static weir_status launch(weir_plugin_device *on, void *queue, const weir_plugin_launch *given) {
  static char nowhere[1];
  weir_place written = {.address = nowhere};
  if (given->args[0].length > sizeof(void *)) written.address = ((const packed_pointer *)given->args[0].value)->to;
  return plugin->table.fill(on, queue, &written, 1, "k", 1);
}

static __typeof__(plugin->table.device_describe) describe_plainly;

static weir_status describe(weir_plugin_device *on, weir_device_info *info) {
  *info = (weir_device_info){
      .module_format = "any", .max_groups = {1, 1, 1}, .max_group_size = {1, 1, 1}, .max_group_items = 1};
  return describe_plainly(on, info);
}

static lane begin(void) {
  plugin = queues_fixture();
  plugin->capabilities = WEIR_CAP_PINNED_MEMORY;
  describe_plainly = plugin->table.device_describe;
  plugin->table.device_describe = describe;
  plugin->table.wrap = wrap;
  plugin->table.module_load = load;
  plugin->table.module_unload = unload;
  plugin->table.module_kernel = find;
  plugin->table.launch = launch;
  device = select_device("queues");
  plugin->paused = true;
  return new_lane("queues");
}

static void launch_with(weir_stream on, const void *value, size_t length) {
  weir_grid one = weir_grid_1d(1, 1);
  OK(weir_launch(on, any_kernel(device), &one, &(weir_arg){.value = value, .length = length}, 1));
}

TEST(M2_small_uploads_between_kernels_reach_the_driver_at_once) {
  lane one = begin();
  const uint64_t count = 1000000;
  const double scale = 0.5;
  for (int i = 1; i <= 100; i++) {
    launch_with(one.stream, i % 2 ? (const void *)&count : &scale, 8);
    OK(weir_upload(one.stream, one.buffer, 0, "abcd", 4));
    EXPECT_EQUAL(i, plugin->calls[QUEUES_COPY]);
  }
  EXPECT_EQUAL(0, plugin->calls[QUEUES_RECORD]);
  plugin->paused = false;
  expect_holds(one.stream, one.buffer, "abcd", 4);
  expect_queues_returned(plugin, WEIR_OK);
}

TEST(M2_small_uploads_wait_for_the_device_only_when_their_pinned_memory_is_full) {
  enum { PIECE = 4096, PIECES = 100 };
  lane one = begin();
  weir_buffer whole = new_buffer(device, (size_t)PIECE * PIECES);
  unsigned char *bytes = patterned_bytes((size_t)PIECE * PIECES, 1);
  int blocks = plugin->live_blocks;
  for (size_t i = 0; i < PIECES; i++) OK(weir_upload(one.stream, whole, i * PIECE, bytes + i * PIECE, PIECE));
  EXPECT_STATUS(WEIR_NOT_READY, weir_stream_flush(one.stream, 5 * MILLISECOND));
  EXPECT_EQUAL(16, plugin->calls[QUEUES_COPY]);
  plugin->paused = false;
  expect_holds(one.stream, whole, bytes, (size_t)PIECE * PIECES);
  EXPECT_EQUAL(blocks + 1, plugin->live_blocks);
  free(bytes);
  expect_queues_returned(plugin, WEIR_OK);
}

static char source[1];

static weir_status write_natively(void *native, void *unused) {
  return (void)unused, plugin->table.fill(NULL, native, &(weir_place){.address = source}, 1, "k", 1);
}

enum { BY_POINTER, BY_WRAPPED_BUFFER, BY_RELEASED_WRAPPED_BUFFER, BY_NATIVE_TASK, BY_NATIVE_HANDLE, WRITERS };

/* In the second half of the rows, the writer is on a stream that is two waits away. */
TEST_ROWS(M2_small_upload_waits_for_work_that_may_write_its_source, 2 * WRITERS) {
  lane one = begin();
  weir_stream writer = row < WRITERS ? one.stream : new_stream(device);
  weir_buffer wrapped;
  void *native = NULL;
  switch (row % WRITERS) {
    case BY_POINTER:
      launch_with(writer, &(packed_pointer){-1, source}, sizeof(packed_pointer));
      break;
    case BY_NATIVE_TASK:
      OK(weir_stream_submit(writer, &(weir_task){sizeof(weir_task), .native_fn = write_natively}));
      break;
    case BY_NATIVE_HANDLE:
      OK(weir_stream_native(writer, &native));
      OK(write_natively(native, NULL));
      break;
    default:
      OK(weir_buffer_wrap(device, WEIR_MEMORY_DEVICE, source, 1, NULL, NULL, &wrapped));
      OK(weir_fill(writer, wrapped, 0, 1, "k", 1));
      if (row % WRITERS == BY_RELEASED_WRAPPED_BUFFER) OK(weir_buffer_release(wrapped));
  }
  if (row >= WRITERS) {
    weir_stream between = new_stream(device);
    OK(weir_stream_wait_stream(between, writer));
    OK(weir_stream_wait_stream(one.stream, between));
  }
  OK(weir_upload(one.stream, one.buffer, 0, source, 1));
  EXPECT_STATUS(WEIR_NOT_READY, weir_stream_flush(one.stream, 20 * MILLISECOND));
  plugin->paused = false;
  expect_holds(one.stream, one.buffer, "k", 1);
  expect_queues_returned(plugin, WEIR_OK);
}

TEST(M2_transfers_of_a_pinned_buffers_address_wait_for_nothing) {
  lane one = begin();
  weir_buffer pinned;
  char *address = NULL;
  OK(weir_buffer_alloc(device, WEIR_MEMORY_PINNED, 16, &pinned));
  OK(weir_buffer_address(pinned, (void **)&address));
  lane_fill(&one, 'a');
  OK(weir_download(one.stream, address + 8, one.buffer, 0, 4));
  lane_fill(&one, 'b');
  OK(weir_upload(one.stream, one.buffer, 2, address + 8, 4));
  EXPECT_EQUAL(2, plugin->calls[QUEUES_COPY]);
  plugin->paused = false;
  expect_holds(one.stream, one.buffer, "bbaaaabb", 8);
  expect_queues_returned(plugin, WEIR_OK);
}
