/* How much memory Weir keeps, and the program's limit on what it uses. */
#include <unistd.h>

#include "conformance/kit/kit.h"

#define BLOCK pool_block()

static weir_status take_a_moment(void *unused) {
  (void)unused;
  usleep(500);
  return WEIR_OK;
}

CASE(M7, cap_holds_behind_host_functions, CORE) {
  need_whole_blocks();
  for (weir_memory memory = WEIR_MEMORY_DEVICE; memory <= WEIR_MEMORY_PINNED; memory++) {
    SCOPED_STREAM loader = new_stream(), stream = new_stream();
    OK(weir_device_set_memory_cap(target.device, memory, 3 * BLOCK));
    for (int step = 0; step < 40; step++) {
      SCOPED_BUFFER staging = buffer_of(target.device, memory, BLOCK);
      OK(weir_stream_call(step < 20 ? stream : loader, take_a_moment, NULL));
      OK(weir_stream_wait_stream(stream, loader));
      OK(weir_fill(stream, staging, 0, 8, "x", 1));
    }
    uint64_t reserved = memory_stats(memory).peak_reserved;
    EXPECT(reserved <= 4 * BLOCK, "expected the cap and one buffer at most, saw %ju bytes", (uintmax_t)reserved);
  }
}

CASE(M7, allocation_goes_on_behind_a_hold_that_only_it_can_signal, CORE) {
  enum { STEPS = 12 };
  size_t size = fitting_bytes(BLOCK, STEPS);
  SCOPED_STREAM stream = new_stream();
  OK(weir_device_set_memory_cap(target.device, WEIR_MEMORY_DEVICE, size));
  SCOPED_EVENT hold = hold_stream(stream);
  for (int step = 0; step < STEPS; step++) {
    SCOPED_BUFFER each = new_buffer(size);
    OK(weir_fill(stream, each, 0, 8, "x", 1));
  }
  EXPECT_EQUAL(STEPS * size, memory_stats(WEIR_MEMORY_DEVICE).pending);
  LET_GO(hold);
}

CASE(M7, cap_holds_on_a_stream_whose_native_handle_was_asked_for, CORE, .needs = WEIR_CAP_NATIVE_QUEUES) {
  need_whole_blocks();
  SCOPED_STREAM stream = new_stream();
  void *native = NULL;
  OK(weir_stream_native(stream, &native));
  OK(weir_device_set_memory_cap(target.device, WEIR_MEMORY_DEVICE, 3 * BLOCK));
  for (int step = 0; step < 40; step++) {
    SCOPED_BUFFER each = new_buffer(BLOCK);
    OK(weir_stream_call(stream, take_a_moment, NULL));
    OK(weir_fill(stream, each, 0, 8, "x", 1));
  }
  uint64_t reserved = memory_stats(WEIR_MEMORY_DEVICE).peak_reserved;
  EXPECT(reserved <= 4 * BLOCK, "expected the cap and one buffer at most, saw %ju bytes", (uintmax_t)reserved);
}

static void expect_refused(weir_stream stream, size_t size) {
  weir_buffer refused;
  EXPECT_STATUS(WEIR_OUT_OF_MEMORY, weir_buffer_alloc_on(stream, WEIR_MEMORY_DEVICE, size, &refused));
  EXPECT_STATUS(WEIR_OUT_OF_MEMORY, weir_buffer_alloc(target.device, WEIR_MEMORY_DEVICE, size, &refused));
  EXPECT_MESSAGE("limit");
}

CASE(M9, limit_counts_live_buffers_to_the_byte, CORE) {
  SCOPED_STREAM stream = new_stream(), other = new_stream();
  SCOPED_EVENT hold = hold_stream(stream);
  EXPECT_EQUAL(UINT64_MAX, memory_stats(WEIR_MEMORY_DEVICE).limit);
  OK(weir_device_set_memory_limit(target.device, WEIR_MEMORY_DEVICE, 3000));
  EXPECT_EQUAL(3000, memory_stats(WEIR_MEMORY_DEVICE).limit);
  SCOPED_BUFFER first = new_buffer(1000), second = buffer_on(stream, 2000), empty = new_buffer(0);
  SCOPED_BUFFER of_another_kind = buffer_of(target.device, WEIR_MEMORY_PINNED, 5000);
  expect_refused(other, 1);
  drop_buffer(&second);
  expect_refused(other, 2001);
  second = buffer_on(other, 2000);
  expect_refused(stream, 2000);
  EXPECT_EQUAL(3000, memory_stats(WEIR_MEMORY_DEVICE).peak_in_use);
  LET_GO(hold);
}

CASE(M9, lower_limit_leaves_buffers_alone_and_stops_their_reuse, CORE) {
  SCOPED_STREAM stream = new_stream();
  SCOPED_MIRROR kept = new_mirror(1000);
  SCOPED_BUFFER early = buffer_on(stream, 1000), late = buffer_on(stream, 1000);
  drop_buffer(&early);
  OK(weir_device_set_memory_limit(target.device, WEIR_MEMORY_DEVICE, 1500));
  drop_buffer(&late);
  expect_refused(stream, 1000);
  mirror_check(stream, &kept);
  OK(weir_device_set_memory_limit(target.device, WEIR_MEMORY_DEVICE, UINT64_MAX));
  late = buffer_on(stream, 1000);
  EXPECT_STATUS(WEIR_INVALID_ARGUMENT, weir_device_set_memory_limit(target.device, 3, 0));
}

CASE(M9, buffer_that_many_streams_have_yet_to_pass_is_released_all_the_same, CORE) {
  SCOPED_EVENT hold = held_event();
  weir_buffer shared = new_buffer(1000);
  OK(weir_device_set_memory_limit(target.device, WEIR_MEMORY_DEVICE, 1000));
  for (int i = 0; i < 70; i++) {
    SCOPED_STREAM reader = new_stream();
    OK(weir_stream_wait_event(reader, hold));
    OK(weir_buffer_use(shared, reader, WEIR_READ));
  }
  OK(weir_buffer_release(shared));
  EXPECT_EQUAL(0, memory_stats(WEIR_MEMORY_DEVICE).in_use);
  SCOPED_BUFFER next = new_buffer(1000);
  LET_GO(hold);
}

static weir_status take_and_give(size_t index, void *live) {
  weir_stream stream;
  weir_status status = weir_stream_create(target.device, NULL, &stream);
  for (int round = 0; round < 300 && status == WEIR_OK; round++) {
    weir_buffer each;
    weir_status taken = index % 2 ? weir_buffer_alloc(target.device, WEIR_MEMORY_DEVICE, KIB, &each)
                                  : weir_buffer_alloc_on(stream, WEIR_MEMORY_DEVICE, KIB, &each);
    if (taken == WEIR_OUT_OF_MEMORY) continue;
    status = ++*(atomic_int *)live > 2 ? weir_fail(WEIR_FAILED, "expected two buffers at most, saw more") : taken;
    if (round % 8 == 0) sched_yield();
    --*(atomic_int *)live;
    (void)weir_buffer_release(each);
  }
  (void)weir_stream_destroy(stream);
  return status;
}

CASE(M9, limit_holds_among_threads, CORE) {
  atomic_int live = 0;
  OK(weir_device_set_memory_limit(target.device, WEIR_MEMORY_DEVICE, 2 * KIB));
  OK(run_crew(take_and_give, &live));
  SCOPED_BUFFER all = new_buffer(2 * KIB);
}

static weir_status take_what_fits(size_t index, void *unused) {
  weir_stream stream;
  weir_status status = weir_stream_create(target.device, NULL, &stream);
  for (size_t round = 0; round < 5000 && status == WEIR_OK; round++) {
    weir_buffer each;
    status = (index + round) % 2 ? weir_buffer_alloc(target.device, WEIR_MEMORY_DEVICE, KIB, &each)
                                 : weir_buffer_alloc_on(stream, WEIR_MEMORY_DEVICE, KIB, &each);
    if (status == WEIR_OK) status = weir_buffer_release(each);
  }
  (void)unused, (void)weir_stream_destroy(stream);
  return status;
}

CASE(M9, threads_are_refused_nothing_that_fits, CORE) {
  OK(weir_device_set_memory_limit(target.device, WEIR_MEMORY_DEVICE, CREW * KIB));
  OK(run_crew(take_what_fits, NULL));
}
