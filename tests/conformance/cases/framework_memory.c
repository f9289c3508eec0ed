/* What a tensor framework's allocator needs: pointers, uses that last, and statistics that can be reset. */
#include "conformance/kit/graphs.h"
#include "conformance/kit/kit.h"

static char *pointer_of(weir_buffer buffer) {
  void *pointer = NULL;
  OK(weir_buffer_pointer(buffer, &pointer));
  return pointer;
}

CASE(M13, every_byte_of_every_buffer_has_a_pointer_that_finds_it, CORE) {
  enum { BUFFERS = 6 };
  SCOPED_STREAM stream = new_stream();
  SCOPED_BUFFER empty = new_buffer(0);
  EXPECT(!pointer_of(empty), "expected an empty buffer to have no pointer");
  /* The second round gets the buffers that the first left in the stream's cache. */
  for (int round = 0; round < 2; round++) {
    weir_buffer buffers[BUFFERS], found;
    char *pointers[BUFFERS];
    size_t offset = 0;
    for (size_t i = 0; i < BUFFERS; i++) buffers[i] = buffer_on(stream, 1 + 300 * i);
    for (size_t i = 0; i < BUFFERS; i++) pointers[i] = pointer_of(buffers[i]);
    for (size_t i = 0; i < BUFFERS; i++) {
      EXPECT(pointers[i] && (uintptr_t)pointers[i] % 256 == 0, "expected an aligned pointer, saw %p", pointers[i]);
      EXPECT(pointers[i] == pointer_of(buffers[i]), "expected the same pointer each time");
      EXPECT(buffer_info(buffers[i]).address == (device_has(WEIR_CAP_ADDRESSES) ? pointers[i] : NULL),
             "expected the pointer to be the address, and opaque memory still to have none");
      OK(weir_buffer_find(pointers[i] + 300 * i, &found, &offset));
      EXPECT_EQUAL(buffers[i].id, found.id);
      EXPECT_EQUAL(300 * i, offset);
      EXPECT_STATUS(WEIR_NOT_FOUND, weir_buffer_find(pointers[i] + 300 * i + 1, &found, NULL));
      OK(weir_buffer_release(buffers[i]));
      EXPECT_STATUS(WEIR_NOT_FOUND, weir_buffer_find(pointers[i], &found, NULL));
      EXPECT_STATUS(WEIR_STALE_HANDLE, weir_buffer_pointer(buffers[i], (void **)&pointers[i]));
    }
  }
}

CASE(M4, use_until_release_covers_the_work_that_is_queued_after_it, CORE) {
  for (int destroyed = 0; destroyed < 2; destroyed++) {
    SCOPED_STREAM stream = new_stream();
    char host[8] = "";
    witness released;
    weir_buffer buffer = witness_wrap(&released, host, sizeof host);
    OK(weir_buffer_use_until_release(buffer, stream));
    SCOPED_EVENT hold = hold_stream(stream), held = recorded_event(stream);
    if (destroyed) OK(weir_stream_destroy(stream));
    OK(weir_buffer_release(buffer));
    SCOPED_EVENT later = destroyed ? held_event() : hold_stream(stream);
    EXPECT_STATUS(WEIR_NOT_READY, weir_event_sync(held, A_MOMENT_NS));
    EXPECT_EQUAL(0, released.runs);
    LET_GO(hold);
    EXPECT_CALLBACK(WEIR_OK, &released);
    LET_GO(later);
  }
}

CASE(M4, use_until_release_keeps_the_pool_from_handing_the_memory_on, CORE) {
  for (int own = 0; own < 2; own++) {
    SCOPED_STREAM maker = new_stream(), reader = new_stream();
    weir_stream user = own ? maker : reader;
    SCOPED_BUFFER buffer = buffer_on(maker, KIB);
    FINISH(maker);
    OK(weir_buffer_use_until_release(buffer, user));
    SCOPED_EVENT hold = hold_stream(user);
    OK(weir_buffer_release(buffer));
    /* The pool rounds a buffer up to the device's alignment. */
    EXPECT(memory_stats(WEIR_MEMORY_DEVICE).pending >= KIB, "expected the released memory to be pending");
    LET_GO(hold);
    FINISH(user);
    EXPECT_EQUAL(0, memory_stats(WEIR_MEMORY_DEVICE).pending);
  }
}

CASE(M4, use_until_release_keeps_a_capture_from_sharing_the_memory, CORE) {
  SCOPED_STREAM stream = new_stream(), side = new_stream();
  CAPTURE(stream);
  SCOPED_BUFFER lent = buffer_on(stream, KIB);
  char *first = pointer_of(lent);
  OK(weir_fill(stream, lent, 0, KIB, "a", 1));
  WAIT(side, stream);
  OK(weir_buffer_use_until_release(lent, side));
  CALL(side, do_nothing, NULL);
  drop_buffer(&lent);
  SCOPED_BUFFER next = buffer_on(stream, KIB);
  EXPECT(pointer_of(next) != first, "expected other memory than the branch may still read");
  SCOPED_GRAPH graph = captured(stream);
}

static void reset(uint64_t flags) { OK(weir_device_reset_memory_stats(target.device, WEIR_MEMORY_DEVICE, flags)); }

CASE(M12, peaks_and_totals_are_exact_from_each_reset, CORE) {
  enum { SLOTS = 5, ROUNDS = 6, STEPS = 40 };
  SCOPED_STREAM stream = new_stream();
  weir_buffer buffers[SLOTS] = {{0}};
  uint64_t sizes[SLOTS] = {0}, in_use = 0, peak = 0, allocated = 0, released = 0;
  for (int round = 0; round < ROUNDS; round++) {
    /* Few sizes, so that most buffers come from the stream's cache; and smaller ones later, under the first peak. */
    for (int step = 0; step < STEPS; step++) {
      size_t at = random_below(SLOTS);
      OK(weir_buffer_release(buffers[at]));
      in_use -= sizes[at];
      released += sizes[at];
      sizes[at] = (1 + random_below(3)) * 100 * (uint64_t)(ROUNDS - round);
      buffers[at] = buffer_on(stream, sizes[at]);
      allocated += sizes[at];
      if ((in_use += sizes[at]) > peak) peak = in_use;
    }
    weir_memory_stats stats = memory_stats(WEIR_MEMORY_DEVICE);
    EXPECT_EQUAL(peak, stats.peak_in_use);
    EXPECT_EQUAL(allocated, stats.total_allocated);
    EXPECT_EQUAL(released, stats.total_released);
    reset(round % 2 ? WEIR_RESET_TOTALS : WEIR_RESET_PEAKS);
    if (round % 2) allocated = released = 0;
    if (round % 2 == 0) peak = in_use;
  }
  for (size_t i = 0; i < SLOTS; i++) OK(weir_buffer_release(buffers[i]));
}

CASE(M12, reserved_bytes_and_driver_calls_are_reset_too, CORE) {
  SCOPED_BUFFER buffer = new_buffer(KIB);
  weir_memory_stats first = memory_stats(WEIR_MEMORY_DEVICE);
  EXPECT_EQUAL(first.in_use + first.cached, first.total_reserved);
  reset(WEIR_RESET_TOTALS);
  OK(weir_buffer_release(buffer));
  OK(weir_device_trim(target.device));
  EXPECT_EQUAL(first.total_reserved, memory_stats(WEIR_MEMORY_DEVICE).peak_reserved);
  reset(WEIR_RESET_PEAKS);
  weir_memory_stats then = memory_stats(WEIR_MEMORY_DEVICE);
  EXPECT_EQUAL(0, then.peak_reserved + then.peak_in_use + then.total_reserved + then.driver_allocs);
  EXPECT_EQUAL(first.total_reserved, then.total_returned);
  EXPECT_EQUAL(1, then.driver_frees);
  EXPECT_STATUS(WEIR_UNSUPPORTED, weir_device_reset_memory_stats(target.device, WEIR_MEMORY_DEVICE, 4));
}
