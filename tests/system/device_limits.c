/* The core keeps to the limits that a device declares (B10). The fixture aborts if it is given anything beyond them. */
#include <pthread.h>

#include "harness/files.h"
#include "harness/plugins.h"
#include "harness/queued.h"

#define KIB ((size_t)1024)

static fixture *plugin;

static weir_device chip_with(uint64_t capabilities, weir_device_info declared) {
  if (!plugin) plugin = complete_fixture("chip");
  plugin->capabilities = capabilities;
  plugin->declared[0] = declared;
  return select_device("chip");
}

static void use_checker(void) {
  setenv("WEIR_CHECK", "1", 1);
  setenv("WEIR_CHECK_FILE", in_scratch("findings"), 1);
}

static weir_status launch_with(weir_stream stream, weir_kernel kernel, const weir_arg *args, size_t count) {
  weir_grid grid = weir_grid_1d(1, 1);
  return weir_launch(stream, kernel, &grid, args, count);
}

static void expect_no_room(weir_device device, size_t size, const char *reason) {
  weir_buffer refused;
  EXPECT_STATUS(WEIR_OUT_OF_MEMORY, weir_buffer_alloc(device, WEIR_MEMORY_DEVICE, size, &refused));
  EXPECT_MESSAGE(reason);
}

TEST_ROWS(B10_no_allocation_is_larger_than_the_largest, 4) {
  const size_t largest = MIB + 100;
  if (row & 1) use_checker();
  weir_device device =
      chip_with(row & 2 ? WEIR_CAP_SUBALLOCATION : 0, (weir_device_info){.max_allocation_bytes = largest});
  weir_stream stream = new_stream(device);
  weir_kernel kernel = any_kernel(device);
  unsigned char *bytes = patterned_bytes(largest, 1);
  const size_t sizes[] = {1, 300 * KIB, largest - 3000, largest - 2048, largest - 101, largest - 1, largest};
  for (size_t i = 0; i < COUNT_OF(sizes); i++) {
    weir_buffer buffer = new_buffer(device, sizes[i]);
    weir_arg arg = weir_arg_buffer(buffer, WEIR_WRITE);
    OK(weir_upload(stream, buffer, 0, bytes, sizes[i]));
    OK(launch_with(stream, kernel, &arg, 1));
    expect_holds(stream, buffer, bytes, sizes[i]);
  }
  free(bytes);
  expect_no_room(device, largest + 1, "at most 1048676 bytes");
}

TEST(B10_cache_makes_way_at_the_limit_on_allocations) {
  weir_device device = chip_with(0, (weir_device_info){.max_allocations = 3});
  weir_stream stream = new_stream(device);
  new_buffer(device, 1);
  new_buffer(device, 1);
  for (size_t size = 256; size <= MIB; size *= 2) {
    weir_buffer buffer = new_buffer(device, size);
    expect_no_room(device, 1, "all of its 3 allocations are in use");
    OK(weir_fill(stream, buffer, 0, size, "x", 1));
    OK(weir_buffer_release(buffer));
  }
  OK(weir_shutdown(PATIENCE));
  expect_all_returned(plugin);
}

enum { THREADS = 4 };

static void *keep_one_buffer(void *device) {
  for (size_t round = 0; round < 200; round++)
    OK(weir_buffer_release(new_buffer(*(weir_device *)device, (size_t)256 << round % 8)));
  return NULL;
}

static void *keep_many_buffers(void *device) {
  for (int i = 0; i < 500; i++) new_buffer(*(weir_device *)device, 16 * KIB);
  return NULL;
}

static void allocate_slowly(fixture_entry entry) {
  if (entry == ENTRY_ALLOC || entry == ENTRY_FREE) sched_yield();
}

TEST_ROWS(B10_threads_share_the_last_allocations, 4) {
  plugin = complete_fixture("chip");
  plugin->table.flags = row & 1 ? WEIR_PLUGIN_CONCURRENT : 0;
  plugin->inside_entry = allocate_slowly;
  weir_device device = chip_with(row & 2 ? WEIR_CAP_SUBALLOCATION : 0, (weir_device_info){.max_allocations = THREADS});
  pthread_t threads[THREADS];
  for (int i = 0; i < THREADS; i++)
    EXPECT_EQUAL(0, pthread_create(&threads[i], NULL, row & 2 ? keep_many_buffers : keep_one_buffer, &device));
  for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
}

static sem_t freeing;

static void free_slowly(fixture_entry entry) {
  if (entry != ENTRY_FREE) return;
  sem_post(&freeing);
  nanosleep(&(struct timespec){.tv_nsec = 20 * MILLISECOND}, NULL);
}

static void *trim(void *device) {
  OK(weir_device_trim(*(weir_device *)device));
  return NULL;
}

TEST(B10_allocation_waits_for_a_free_on_another_thread) {
  pthread_t thread;
  sem_init(&freeing, 0, 0);
  plugin = complete_fixture("chip");
  plugin->table.flags = WEIR_PLUGIN_CONCURRENT;
  plugin->inside_entry = free_slowly;
  weir_device device = chip_with(0, (weir_device_info){.max_allocations = 1});
  OK(weir_buffer_release(new_buffer(device, 1)));
  EXPECT_EQUAL(0, pthread_create(&thread, NULL, trim, &device));
  sem_wait(&freeing);
  new_buffer(device, 1);
  pthread_join(thread, NULL);
}

TEST_ROWS(B10_far_more_buffers_than_allocations_fit, 3) {
  plugin = complete_fixture("chip");
  plugin->undeclared_allocations = row == 2 ? 64 : 0;
  static const uint32_t declared[] = {6, 64, 0};
  weir_device device = chip_with(WEIR_CAP_SUBALLOCATION, (weir_device_info){.max_allocations = declared[row]});
  for (int i = 0; i < 4000; i++) new_buffer(device, i % 100 ? 100 * KIB : MIB);
}

TEST(M7_cache_makes_way_at_a_limit_that_is_not_declared) {
  plugin = complete_fixture("chip");
  plugin->undeclared_allocations = 2;
  weir_device device = chip_with(WEIR_CAP_SUBALLOCATION, (weir_device_info){0});
  new_buffer(device, 2 * MIB);
  weir_buffer second = new_buffer(device, 2 * MIB);
  expect_no_room(device, 1, "too many objects");
  OK(weir_buffer_release(second));
  weir_buffer third = new_buffer(device, 2 * MIB + 1);
  new_buffer(device, MIB); /* in the rest of that segment */
  OK(weir_buffer_release(third));
}

TEST_ROWS(M7_rounding_does_not_take_a_buffer_past_a_largest_size_that_is_not_declared, 4) {
  const size_t largest = 1100001;
  plugin = complete_fixture("chip");
  plugin->undeclared_largest = largest;
  weir_device device =
      chip_with(row & 1 ? WEIR_CAP_SUBALLOCATION : 0, (weir_device_info){.max_allocations = row & 2 ? 8 : 0});
  weir_stream stream = new_stream(device);
  unsigned char *bytes = patterned_bytes(largest, 1);
  const size_t sizes[] = {largest - 1, largest, largest, largest - 1000, largest};
  for (size_t i = 0; i < COUNT_OF(sizes); i++) {
    weir_buffer buffer = new_buffer(device, sizes[i]);
    OK(weir_upload(stream, buffer, 0, bytes, sizes[i]));
    expect_holds(stream, buffer, bytes, sizes[i]);
    OK(weir_buffer_release(buffer));
  }
  free(bytes);
  expect_no_room(device, largest + 1, "too large");
  OK(weir_shutdown(PATIENCE));
  expect_all_returned(plugin);
}

TEST(M7_nearly_all_of_a_small_device_can_be_used) {
  weir_device device = chip_with(WEIR_CAP_SUBALLOCATION, (weir_device_info){.memory_total = 16 * MIB});
  const size_t sizes[] = {1, 8 * MIB + 1, 300 * KIB, 4 * MIB + 1, 2 * MIB + 1, 512 * KIB};
  weir_buffer buffers[COUNT_OF(sizes)];
  for (size_t i = 0; i < COUNT_OF(sizes); i++) buffers[i] = new_buffer(device, sizes[i]);
  for (size_t i = 0; i < COUNT_OF(sizes); i++) OK(weir_buffer_release(buffers[i]));
  new_buffer(device, 16 * MIB);
}

static queues *queued;
static weir_plugin plain;
static weir_device_info queued_limits;

static weir_status describe_limited(weir_plugin_device *device, weir_device_info *info) {
  weir_status status = plain.device_describe(device, info);
  info->max_allocations = queued_limits.max_allocations;
  info->memory_total = queued_limits.memory_total;
  return status;
}

TEST_ROWS(B10_small_uploads_leave_room_for_buffers, 2) {
  enum { STREAMS = 12, MOST = 8 };
  queued = queues_fixture();
  queued->capabilities = WEIR_CAP_PINNED_MEMORY;
  plain = queued->table;
  queued->table.device_describe = describe_limited;
  queued_limits = row ? (weir_device_info){.memory_total = 2 * MIB} : (weir_device_info){.max_allocations = MOST};
  weir_device device = select_device("queues");
  weir_buffer buffer = new_buffer(device, 8);
  weir_stream streams[STREAMS];
  for (int i = 0; i < STREAMS; i++) {
    streams[i] = new_stream(device);
    OK(weir_upload(streams[i], buffer, 0, "text", 4));
    OK(weir_stream_sync(streams[i], PATIENCE));
  }
  EXPECT_EQUAL(1 + 2, queued->live_blocks);
  if (row) return;
  OK(weir_registry_release_all(PATIENCE));
  for (int i = 1; i < MOST; i++) new_buffer(device, 8);
  expect_no_room(device, 8, "all of its 8 allocations");
  EXPECT_EQUAL(MOST, queued->live_blocks);
}

TEST_ROWS(B10_ranges_of_a_launch_are_aligned, 4) {
  if (row & 1) use_checker();
  weir_device device = chip_with(row & 2 ? WEIR_CAP_SUBALLOCATION : 0, (weir_device_info){.range_alignment = 4096});
  weir_stream stream = new_stream(device);
  weir_kernel kernel = any_kernel(device);
  for (size_t size = 4097; size < 20000; size += 3000) {
    weir_buffer buffer = new_buffer(device, size);
    weir_arg args[] = {weir_arg_buffer(new_buffer(device, 1), WEIR_READ), weir_arg_range(buffer, 4096, 1, WEIR_READ)};
    OK(launch_with(stream, kernel, args, 2));
    args[1].offset = 2048;
    EXPECT_STATUS(WEIR_INVALID_ARGUMENT, launch_with(stream, kernel, args, 2));
    EXPECT_MESSAGE("argument 1 starts at 2048 in its buffer, and the device needs a multiple of 4096");
  }
  OK(weir_stream_sync(stream, PATIENCE));
  EXPECT_EQUAL(6, plugin->calls[ENTRY_LAUNCH]);
}

TEST(B10_values_and_buffers_of_a_launch_count_together) {
  weir_device device = chip_with(0, (weir_device_info){.max_value_bytes = 128});
  weir_stream stream = new_stream(device);
  weir_kernel kernel = any_kernel(device);
  const char bytes[128] = "";
  weir_arg args[] = {weir_arg_value(bytes, 1), weir_arg_buffer(new_buffer(device, 1000), WEIR_READ),
                     weir_arg_value(bytes, 120)};
  EXPECT_STATUS(WEIR_LIMIT_EXCEEDED, launch_with(stream, kernel, args, 3));
  EXPECT_MESSAGE("come to 129 bytes, and the device's limit is 128");
  args[2].length--;
  OK(launch_with(stream, kernel, args, 3));
  OK(weir_stream_sync(stream, PATIENCE));
  EXPECT_EQUAL(1, plugin->calls[ENTRY_LAUNCH]);
}

/* Devices 0 and 1 reach each other, and so do 1 and 2. Device 0 also names 3, which does not name it. */
TEST_ROWS(B10_only_devices_that_reach_each_other_copy_directly, 2) {
  static const uint8_t peers[] = {0xa, 0x5, 0x2, 0x4};
  enum { SIZE = 1000 };
  plugin = complete_fixture("chip");
  plugin->device_count = 4;
  for (int i = 0; i < 4; i++) plugin->declared[i].peers[0] = peers[i];
  for (unsigned pair = 0; pair < 16; pair++) {
    unsigned from = pair / 4;
    unsigned to = pair % 4;
    weir_device source = select_device(text("chip:%u", from));
    weir_stream stream = new_stream(source);
    weir_buffer src = new_buffer(source, SIZE);
    weir_buffer dst = new_buffer(select_device(text("chip:%u", to)), SIZE);
    unsigned char *bytes = patterned_bytes(SIZE, pair);
    const weir_pitch pitch = {SIZE / 2, 0};
    plugin->peer_copies = 0;
    OK(weir_upload(stream, src, 0, bytes, SIZE));
    OK(weir_stream_sync(stream, PATIENCE));
    OK(weir_fill(stream, dst, 0, SIZE, "x", 1));
    if (row) OK(weir_copy_strided(stream, dst, 0, pitch, src, 0, pitch, (weir_extent){SIZE / 2 - 1, 2, 1}));
    if (row) bytes[SIZE / 2 - 1] = bytes[SIZE - 1] = 'x';
    if (!row) OK(weir_copy(stream, dst, 0, src, 0, SIZE));
    expect_holds(stream, dst, bytes, SIZE);
    EXPECT_EQUAL((peers[from] >> to & 1) && (peers[to] >> from & 1), plugin->peer_copies > 0);
    free(bytes);
  }
}
