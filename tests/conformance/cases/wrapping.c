/* Buffers made of the caller's memory. */
#include "conformance/kit/kit.h"

static weir_buffer wrap(weir_memory memory, void *address, size_t size) {
  weir_buffer buffer;
  OK(weir_buffer_wrap(target.device, memory, address, size, NULL, NULL, &buffer));
  return buffer;
}

CASE(M3, wrapped_host_memory_copies_at_any_alignment, PLUGIN, .checks = "P3, P4, P13", .entries = "wrap, copy, fill") {
  enum { SIZE = 5003, EDGE = 32 };
  SCOPED_STREAM stream = new_stream();
  SCOPED_MIRROR device = new_mirror(SIZE);
  for (size_t lead = EDGE; lead < EDGE + 9; lead++) {
    SCOPED_BYTES *host = zeroed_bytes(lead + SIZE + EDGE);
    witness released;
    SCOPED_MIRROR wrapped = mirror_of(witness_wrap(&released, host + lead, SIZE));
    mirror_fill(stream, &wrapped, 8, 1000, 8);
    mirror_copy(stream, &device, 3, &wrapped, 1, 2001);
    mirror_copy(stream, &wrapped, SIZE - 2500, &device, 100, 2500);
    mirror_check(stream, &device);
    OK(weir_buffer_release(wrapped.buffer));
    EXPECT_CALLBACK(WEIR_OK, &released);
    expect_bytes(wrapped.model, host + lead, SIZE, wrapped.latest);
    expect_all_bytes(0, host, lead, "the memory before a wrapped range");
    expect_all_bytes(0, host + lead + SIZE, EDGE, "the memory after a wrapped range");
  }
}

/* Wraps the middle of an allocation, and uses both names for it. */
static void wrap_part_of(weir_memory memory) {
  enum { START = 1024, SIZE = 3000 };
  SCOPED_STREAM stream = new_stream();
  SCOPED_MIRROR whole = mirror_in(target.device, memory, 8 * KIB), other = new_mirror(KIB);
  witness released;
  witness_init(&released);
  weir_buffer part;
  OK(weir_buffer_wrap(target.device, memory, (char *)address_of(whole.buffer) + START, SIZE, witness_callback,
                      &released, &part));
  expect_contents(stream, part, 7, whole.model + START + 7, SIZE - 7, "wrapped memory");
  OK(weir_copy(stream, part, 101, other.buffer, 3, 999));
  memcpy(whole.model + START + 101, other.model + 3, 999);
  OK(weir_fill(stream, part, 2000, 1000, "w", 1));
  memset(whole.model + START + 2000, 'w', 1000);
  OK(weir_buffer_release(part));
  EXPECT_CALLBACK(WEIR_OK, &released);
  OK(weir_device_trim(target.device));
  expect_contents(stream, whole.buffer, 0, whole.model, whole.size,
                  "memory whose wrapper wrote to it and was released");
}

CASE(M3, wrapped_device_memory_stays_the_owners, PLUGIN, .checks = "P1, P13", .entries = "wrap, unwrap, copy, fill",
     .needs = WEIR_CAP_WRAP_MEMORY | WEIR_CAP_ADDRESSES) {
  wrap_part_of(WEIR_MEMORY_DEVICE);
}

CASE(M3, wrapped_unified_memory_stays_the_owners, PLUGIN, .checks = "P13", .entries = "wrap, unwrap, copy, fill",
     .needs = WEIR_CAP_WRAP_MEMORY | WEIR_CAP_UNIFIED_MEMORY) {
  wrap_part_of(WEIR_MEMORY_UNIFIED);
}

CASE(M3, wrapped_pinned_memory_stays_the_owners, PLUGIN, .checks = "P13", .entries = "wrap, unwrap, copy, fill") {
  wrap_part_of(WEIR_MEMORY_PINNED);
}

CASE(M1, wrapping_device_memory_is_unsupported_unless_declared, CORE, .lacks = WEIR_CAP_WRAP_MEMORY) {
  char host[64];
  weir_buffer buffer;
  EXPECT_STATUS(WEIR_UNSUPPORTED, weir_buffer_wrap(target.device, WEIR_MEMORY_DEVICE, host, 64, NULL, NULL, &buffer));
  EXPECT_STATUS(WEIR_UNSUPPORTED, weir_buffer_wrap(target.device, WEIR_MEMORY_UNIFIED, host, 64, NULL, NULL, &buffer));
}

CASE(M1, wrapped_buffer_is_described_but_not_counted, CORE) {
  static char host[1001];
  uint64_t in_use = memory_stats(WEIR_MEMORY_PINNED).in_use;
  SCOPED_BUFFER buffer = wrap(WEIR_MEMORY_PINNED, host + 1, 1000);
  weir_buffer_info info = buffer_info(buffer);
  EXPECT_EQUAL(1, info.wrapped);
  EXPECT_EQUAL(1000, info.length);
  EXPECT_EQUAL(WEIR_MEMORY_PINNED, info.memory);
  EXPECT(info.address == host + 1 && address_of(buffer) == host + 1, "expected the address that was wrapped");
  EXPECT_EQUAL(in_use, memory_stats(WEIR_MEMORY_PINNED).in_use);
}

static void expect_found(const void *address, weir_buffer expected, size_t expected_offset) {
  weir_buffer found;
  size_t offset;
  OK(weir_buffer_find(address, &found, &offset));
  EXPECT_EQUAL(expected.id, found.id);
  EXPECT_EQUAL(expected_offset, offset);
}

CASE(M1, find_prefers_the_wrapper_that_starts_last, CORE) {
  static char host[1000];
  SCOPED_BUFFER inner = wrap(WEIR_MEMORY_PINNED, host + 200, 100), outer = wrap(WEIR_MEMORY_PINNED, host, 1000);
  SCOPED_BUFFER across = wrap(WEIR_MEMORY_PINNED, host + 250, 200);
  expect_found(host + 199, outer, 199);
  expect_found(host + 200, inner, 0);
  expect_found(host + 260, across, 10);
  expect_found(host + 450, outer, 450);
  OK(weir_buffer_release(across));
  expect_found(host + 260, inner, 60);
  OK(weir_buffer_release(inner));
  expect_found(host + 260, outer, 260);
}

CASE(M1, overlap_through_two_wrappers_is_refused, ARGUMENT) {
  static char host[300];
  SCOPED_STREAM stream = new_stream();
  SCOPED_BUFFER first = wrap(WEIR_MEMORY_PINNED, host, 200), second = wrap(WEIR_MEMORY_PINNED, host + 100, 200);
  EXPECT_STATUS(WEIR_INVALID_ARGUMENT, weir_copy(stream, first, 0, second, 0, 101));
  OK(weir_copy(stream, first, 0, second, 0, 100));
  FINISH(stream);
}

CASE(C3, on_release_runs_once_and_outside_the_release, CORE) {
  char host[64];
  witness released;
  weir_buffer buffer = witness_wrap(&released, host, sizeof host);
  OK(weir_device_sync(target.device, WEIR_FOREVER));
  EXPECT_EQUAL(0, released.runs);
  OK(weir_buffer_release(buffer));
  OK(weir_buffer_release(buffer));
  EXPECT_CALLBACK(WEIR_OK, &released);
  EXPECT(!pthread_equal(released.thread, pthread_self()), "expected on_release on another thread than the caller's");
  OK(weir_shutdown(WEIR_FOREVER));
  reselect_device();
  EXPECT_EQUAL(1, released.runs);
}

CASE(M1, empty_range_can_be_wrapped, CORE) {
  char host[1];
  witness released;
  weir_buffer buffer = witness_wrap(&released, host, 0), found;
  EXPECT_STATUS(WEIR_NOT_FOUND, weir_buffer_find(host, &found, NULL));
  OK(weir_buffer_release(buffer));
  EXPECT_CALLBACK(WEIR_OK, &released);
}
