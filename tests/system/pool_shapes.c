/* What the pool reserves when sizes change, and when the work ahead is slow or stuck. Little of it is ever touched. */
#include "harness/plugins.h"
#include "harness/process.h"
#include "harness/work.h"
#include "support/random.h"

static weir_device device;

static void open_chip(void) {
  minimal_fixture("chip")->capabilities = WEIR_CAP_SUBALLOCATION;
  device = select_device("chip");
}

static weir_memory_stats stats(void) {
  weir_memory_stats now = {.size = sizeof now};
  OK(weir_device_get_memory_stats(device, WEIR_MEMORY_DEVICE, &now));
  return now;
}

static weir_status take_a_moment(void *unused) { return (void)unused, nap(1000000), WEIR_OK; }

enum { ON_ITS_STREAM, ON_NO_STREAM, ON_ANOTHER_STREAM, PLACES };

static void expect_within_a_half(void) {
  double ratio = (double)stats().peak_reserved / (double)stats().peak_in_use;
  EXPECT(ratio <= 1.5, "the peak reserved is %.3f times the peak in use", ratio);
  OK(weir_shutdown(PATIENCE));
}

enum { RISING, RANDOM, FOUR_BUCKETS, PATTERNS };

static size_t rows_at(int pattern, size_t step, uint64_t *seed) {
  /* Until a size has differed from the one before, the program is a steady pipeline, and may run ahead. */
  if (pattern == RISING || step < 2) return 8000 + 300 * step;
  return 8000 + (pattern == RANDOM ? random_next(seed) % 12000 : random_next(seed) % 4 * 4000);
}

/* A step has one temporary, three of two sizes, or twelve of one size. */
TEST_ROWS(M7_changing_shapes_reserve_at_most_half_more_than_they_use, 3 * PATTERNS * PLACES) {
  uint64_t seed = 3;
  int place = row / (3 * PATTERNS);
  size_t count = (size_t[]){1, 3, 12}[row / PATTERNS % 3];
  open_chip();
  weir_stream compute = new_stream(device), maker = place == ON_ANOTHER_STREAM ? new_stream(device) : compute;
  for (size_t step = 0; step < 40; step++) {
    size_t rows = rows_at(row % PATTERNS, step, &seed);
    weir_buffer made[12];
    OK(weir_stream_call(compute, take_a_moment, NULL));
    for (size_t i = 0; i < count; i++) {
      size_t size = rows * (count < 12 && i < 2 ? 6000 : 1500);
      OK(place == ON_NO_STREAM ? weir_buffer_alloc(device, WEIR_MEMORY_DEVICE, size, &made[i])
                               : weir_buffer_alloc_on(maker, WEIR_MEMORY_DEVICE, size, &made[i]));
      OK(weir_stream_wait_buffer(compute, made[i], WEIR_WRITE));
      OK(weir_fill(compute, made[i], 0, 8, "x", 1));
    }
    for (size_t i = 0; i < count; i++) OK(weir_buffer_release(made[i]));
  }
  expect_within_a_half();
}

/* Each step keeps a result that would fit into the tail of a temporary's segment. */
TEST_ROWS(M7_results_that_are_kept_do_not_hold_the_temporaries_memory, 3) {
  open_chip();
  for (size_t step = 1; step <= 200; step++) {
    size_t size = 60 * MIB * step / 200;
    weir_buffer made[6];
    for (size_t i = 0; i < COUNT_OF(made); i++) {
      made[i] = new_buffer(device, size);
      if (i == 3) new_buffer(device, size / (size_t[]){10, 50, 100}[row]);
    }
    for (size_t i = 0; i < COUNT_OF(made); i++) OK(weir_buffer_release(made[i]));
  }
  expect_within_a_half();
}

static atomic_int waits;

static void *count_wait(void *unused) {
  waits++;
  return unused;
}

static void count_waits(void) {
  OK(weir_device_set_memory_cap(device, WEIR_MEMORY_DEVICE, 1024 * MIB));
  OK(weir_wait_hooks_set(&(weir_wait_hooks){.size = sizeof(weir_wait_hooks), .before = count_wait}));
}

/* One stream runs ahead with one shape, or each of several has a shape of its own. */
TEST_ROWS(M7_allocation_waits_for_nothing_under_the_cap, 2) {
  open_chip();
  weir_stream stream = new_stream(device);
  count_waits();
  for (size_t i = 0; i < 8; i++) {
    weir_buffer made;
    if (row) stream = new_stream(device);
    hold_stream(stream);
    OK(row ? weir_buffer_alloc_on(stream, WEIR_MEMORY_DEVICE, (100 + i) * MIB, &made)
           : weir_buffer_alloc(device, WEIR_MEMORY_DEVICE, 100 * MIB, &made));
    OK(weir_fill(stream, made, 0, 8, "x", 1));
    OK(weir_buffer_release(made));
  }
  EXPECT_EQUAL(0, waits);
  OK(weir_shutdown(PATIENCE));
}

TEST(M7_host_function_that_waits_for_the_allocating_thread_delays_it_only_now_and_then) {
  gate stuck;
  open_chip();
  weir_stream stream = new_stream(device);
  stick_stream(stream, &stuck);
  count_waits();
  for (size_t i = 0; i < 30; i++) {
    weir_buffer made = new_buffer(device, 64 * MIB);
    OK(weir_fill(stream, made, 0, 8, "x", 1));
    OK(weir_buffer_release(made));
  }
  EXPECT_EQUAL(1, waits);
  gate_let_one_pass(&stuck);
  OK(weir_shutdown(PATIENCE));
}

TEST(M7_release_behind_a_host_function_comes_before_out_of_memory) {
  open_chip();
  weir_stream stream = new_stream(device);
  OK(weir_device_set_memory_cap(device, WEIR_MEMORY_DEVICE, UINT64_MAX));
  for (int step = 0; step < 5; step++) {
    weir_buffer most = new_buffer(device, 10240 * MIB);
    OK(weir_stream_call(stream, take_a_moment, NULL));
    OK(weir_fill(stream, most, 0, 8, "x", 1));
    OK(weir_buffer_release(most));
  }
  OK(weir_shutdown(PATIENCE));
}

TEST_ROWS(M7_small_buffer_does_not_hold_a_huge_block, 3) {
  const size_t huge = 601 * MIB, sizes[] = {MIB / 4, 3 * MIB, 40 * MIB};
  open_chip();
  weir_buffer first = new_buffer(device, huge);
  if (row) OK(weir_buffer_release(first));
  new_buffer(device, sizes[row]);
  OK(weir_buffer_release(first));
  OK(weir_buffer_release(new_buffer(device, huge)));
  EXPECT(stats().peak_reserved < huge + huge / 8, "%ju bytes were reserved", (uintmax_t)stats().peak_reserved);
  OK(weir_device_trim(device));
  EXPECT(stats().cached <= 16 * MIB, "%ju bytes are still cached", (uintmax_t)stats().cached);
}

TEST(M7_phases_of_huge_and_small_buffers_come_to_share_their_memory) {
  weir_buffer parts[60];
  uint64_t settled = 0;
  open_chip();
  for (int step = 0; step < 8; step++) {
    OK(weir_buffer_release(new_buffer(device, 600 * MIB)));
    for (size_t i = 0; i < COUNT_OF(parts); i++) parts[i] = new_buffer(device, 10 * MIB);
    for (size_t i = 0; i < COUNT_OF(parts); i++) OK(weir_buffer_release(parts[i]));
    if (step == 3) settled = stats().driver_allocs;
  }
  EXPECT_EQUAL(settled, stats().driver_allocs);
  EXPECT(stats().peak_reserved <= 900 * MIB, "%ju bytes were reserved", (uintmax_t)stats().peak_reserved);
}

TEST(M7_small_buffer_takes_part_of_a_huge_block_when_nothing_else_is_left) {
  open_chip();
  new_buffer(device, 16384 * MIB - MIB);
  new_buffer(device, 100);
  EXPECT_EQUAL(1, stats().driver_allocs);
}

static atomic_bool stop;

/* It reuses its own memory without a wait, so some of its releases are always pending. */
static void *churn(void *stream) {
  for (size_t step = 0; !stop; step++) {
    weir_buffer made;
    OK(weir_buffer_alloc_on(*(weir_stream *)stream, WEIR_MEMORY_DEVICE, (5 + step % 2) * MIB, &made));
    OK(weir_fill(*(weir_stream *)stream, made, 0, MIB, "x", 1));
    OK(weir_buffer_release(made));
    waits++;
  }
  return NULL;
}

TEST(M7_allocation_does_not_wait_for_releases_that_come_after_it) {
  weir_stream stream;
  weir_buffer refused;
  open_chip();
  OK(weir_stream_create(device, &(weir_stream_desc){.size = sizeof(weir_stream_desc), .max_pending = 64}, &stream));
  pthread_t other = start_thread(churn, &stream);
  EXPECT_EVENTUALLY(waits > 100, "the other thread does not allocate");
  OK(weir_device_set_memory_cap(device, WEIR_MEMORY_DEVICE, MIB));
  new_buffer(device, 8 * MIB);
  EXPECT_STATUS(WEIR_OUT_OF_MEMORY, weir_buffer_alloc(device, WEIR_MEMORY_DEVICE, 20000 * MIB, &refused));
  stop = true;
  pthread_join(other, NULL);
}

static gate *in_fill;

static void stop_in_fill(fixture_entry entry) {
  if (entry == ENTRY_FILL) stop_at_gate(in_fill);
}

/* Each buffer has two streams' claims, and those of the last are pending when the others' are swept. */
TEST(M5_memory_that_has_passed_is_not_joined_to_memory_that_has_not) {
  gate stuck;
  fixture *plugin = complete_fixture("chip");
  plugin->table.flags = WEIR_PLUGIN_CONCURRENT;
  plugin->capabilities |= WEIR_CAP_SUBALLOCATION;
  device = select_device("chip");
  weir_stream maker = new_stream(device), reader = new_stream(device);
  weir_buffer made[16];
  weir_event start = hold_stream(maker);
  OK(weir_stream_wait_event(reader, start));
  for (size_t i = 0; i < COUNT_OF(made); i++) OK(weir_buffer_alloc_on(maker, WEIR_MEMORY_DEVICE, MIB / 8, &made[i]));
  gate_init(&stuck);
  in_fill = &stuck;
  plugin->inside_entry = stop_in_fill;
  for (size_t i = 0; i < COUNT_OF(made); i++) {
    OK(weir_fill(reader, made[i], 0, 8, "x", 1));
    OK(weir_buffer_release(made[i]));
  }
  OK(weir_event_signal(start, WEIR_OK));
  OK(weir_stream_sync(maker, PATIENCE));
  for (size_t i = 0; i < COUNT_OF(made); i++) {
    gate_await_arrival(&stuck);
    if (i + 1 == COUNT_OF(made)) EXPECT_EQUAL(MIB / 8, stats().pending);
    gate_let_one_pass(&stuck);
  }
  OK(weir_shutdown(PATIENCE));
}
