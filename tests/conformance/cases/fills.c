/* Fills, and operations of no size. */
#include "conformance/kit/kit.h"

static const size_t widths[] = {1, 2, 4, 8, 16};

static void fill_aligned_ranges(size_t width) {
  static const size_t repeats[] = {1, 2, 3, 5, 8, 15, 16, 17, 63, 255, 256, 257, 1025, 4097};
  SCOPED_STREAM stream = new_stream();
  SCOPED_MIRROR dst = new_mirror(4500 * width);
  for (size_t i = 0; i < COUNT(repeats); i++) {
    mirror_fill(stream, &dst, 0, repeats[i] * width, width);
    mirror_check(stream, &dst);
    mirror_fill(stream, &dst, (1 + random_below(300)) * width, repeats[i] * width, width);
    mirror_check(stream, &dst);
  }
}

CASE(M2, fills_with_1_byte, PLUGIN, .checks = "P4", .entries = "fill") { fill_aligned_ranges(1); }
CASE(M2, fills_with_2_bytes, PLUGIN, .checks = "P4", .entries = "fill") { fill_aligned_ranges(2); }
CASE(M2, fills_with_4_bytes, PLUGIN, .checks = "P4", .entries = "fill") { fill_aligned_ranges(4); }
CASE(M2, fills_with_8_bytes, PLUGIN, .checks = "P4", .entries = "fill") { fill_aligned_ranges(8); }
CASE(M2, fills_with_16_bytes, PLUGIN, .checks = "P4, P14", .entries = "fill, fill_strided") { fill_aligned_ranges(16); }

CASE(M2, unaligned_fill_starts_with_the_first_byte, PLUGIN, .checks = "P3, P4, P14",
     .entries = "fill, fill_strided, copy") {
  static const size_t repeats[] = {1, 2, 37, 1031};
  SCOPED_STREAM stream = new_stream();
  SCOPED_MIRROR dst = new_mirror(17 * KIB);
  for (size_t w = 0; w < COUNT(widths); w++) {
    for (size_t offset = 1; offset < 16; offset++) {
      for (size_t i = 0; i < COUNT(repeats); i++) {
        mirror_fill(stream, &dst, offset, repeats[i] * widths[w], widths[w]);
        mirror_check(stream, &dst);
      }
    }
  }
}

CASE(M2, fills_with_patterns_that_invite_shortcuts, PLUGIN, .checks = "P4, P14", .entries = "fill, fill_strided") {
  /* All alike, alike but for one byte, alike halves, and what a float would not keep. */
  static const uint8_t patterns[][LONGEST_PATTERN] = {
      {0},
      {255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255},
      {[7] = 128},
      {[3] = 128},
      {[15] = 128},
      {[8] = 1},
      {1},
      {7, 7, 7, 7, 9, 9, 9, 9, 7, 7, 7, 7, 9, 9, 9, 9},
      {7, 7, 7, 7, 7, 7, 7, 7, 9, 9, 9, 9, 9, 9, 9, 9},
      {7, 7, 9, 9, 7, 7, 9, 9, 7, 7, 9, 9, 7, 7, 9, 8},
      {7, 9, 9, 7, 7, 9, 9, 7, 7, 9, 9, 7, 7, 9, 9, 7},
      {1, 0, 128, 127, 0, 0, 240, 127, 1, 0, 0, 0, 0, 0, 240, 127}};
  SCOPED_STREAM stream = new_stream();
  SCOPED_MIRROR dst = new_mirror(KIB);
  for (size_t w = 0; w < COUNT(widths); w++) {
    for (size_t p = 0; p < COUNT(patterns); p++) {
      mirror_upload(stream, &dst, 0, KIB);
      OK(weir_fill(stream, dst.buffer, 64, 800, patterns[p], widths[w]));
      for (size_t i = 0; i < 800; i++) dst.model[64 + i] = patterns[p][i % widths[w]];
      (void)snprintf(dst.latest, sizeof dst.latest, "a fill with %zu bytes of pattern %zu", widths[w], p);
      mirror_check(stream, &dst);
    }
  }
}

CASE(M2, fills_every_kind_of_memory, PLUGIN, .checks = "P4, P14", .entries = "alloc, fill, fill_strided") {
  SCOPED_STREAM stream = new_stream();
  weir_memory kinds[3];
  for (size_t i = 0, count = memory_kinds(kinds); i < count; i++) {
    SCOPED_MIRROR dst = mirror_in(target.device, kinds[i], 17 * KIB);
    for (size_t w = 0; w < COUNT(widths); w++) {
      mirror_fill(stream, &dst, 272, 1001 * widths[w], widths[w]);
      mirror_fill(stream, &dst, 9001, 501 * widths[w], widths[w]);
      mirror_check(stream, &dst);
    }
  }
}

CASE(M2, large_fills_keep_their_phase_and_tail, PLUGIN, .checks = "P4, P14", .entries = "fill, fill_strided, copy") {
  size_t unit = fitting_mebibyte(6, 6);
  SCOPED_STREAM stream = new_stream();
  SCOPED_MIRROR dst = new_mirror(6 * unit);
  for (size_t w = 0; w < COUNT(widths); w++) {
    mirror_fill(stream, &dst, 3 * widths[w], 5 * unit + 1031 * widths[w], widths[w]);
    mirror_check(stream, &dst);
  }
  mirror_fill(stream, &dst, 5, 5 * unit + 24, 8);
  mirror_check(stream, &dst);
  mirror_fill(stream, &dst, 13, 5 * unit + 48, 16);
  mirror_check(stream, &dst);
}

CASE(M2, pattern_is_copied_at_the_call, CORE) {
  SCOPED_STREAM stream = new_stream();
  SCOPED_BUFFER buffer = new_buffer(16);
  SCOPED_EVENT hold = hold_stream(stream);
  char pattern[] = "upstream";
  OK(weir_fill(stream, buffer, 0, 16, pattern, 8));
  memset(pattern, '?', 8);
  LET_GO(hold);
  expect_contents(stream, buffer, 0, "upstreamupstream", 16, "a fill whose pattern changed after the call");
}

CASE(M2, queued_fills_each_keep_their_pattern, PLUGIN, .checks = "P4, P5, P14", .entries = "fill, fill_strided") {
  SCOPED_STREAM stream = new_stream();
  for (trial t = trial_begin(); trial_next(&t);) {
    trial_occupy(&t, stream);
    for (size_t i = 0; i < 16; i++) mirror_fill(stream, &t.result, i * 256, 240, widths[i % COUNT(widths)]);
    trial_confirm(&t);
    mirror_check(stream, &t.result);
  }
}

static void queue_empty_operations(weir_stream stream, weir_buffer buffer, size_t offset) {
  static uint8_t host[8];
  OK(weir_upload(stream, buffer, offset, host, 0));
  OK(weir_upload_staged(stream, buffer, offset, host, 0));
  OK(weir_download(stream, host, buffer, offset, 0));
  OK(weir_copy(stream, buffer, offset, buffer, offset, 0));
  OK(weir_fill(stream, buffer, offset, 0, host, 4));
}

CASE(M1, size_zero_changes_nothing, CORE) {
  SCOPED_STREAM stream = new_stream();
  SCOPED_MIRROR data = new_mirror(100);
  queue_empty_operations(stream, data.buffer, 0);
  queue_empty_operations(stream, data.buffer, 37);
  queue_empty_operations(stream, data.buffer, 100);
  OK(weir_upload(stream, data.buffer, 0, NULL, 0));
  OK(weir_upload_staged(stream, data.buffer, 0, NULL, 0));
  OK(weir_download(stream, NULL, data.buffer, 0, 0));
  mirror_check(stream, &data);
}

CASE(M1, depending_on_an_empty_copy_completes, CORE) {
  SCOPED_STREAM first = new_stream(), second = new_stream();
  SCOPED_BUFFER buffer = new_buffer(8);
  queue_empty_operations(first, buffer, 0);
  SCOPED_EVENT copied = recorded_event(first);
  OK(weir_stream_wait_event(second, copied));
  OK(weir_stream_wait_buffer(second, buffer, WEIR_WRITE));
  witness told;
  witness_notify(&told, second);
  EXPECT_CALLBACK(WEIR_OK, &told);
  OK(weir_event_sync(copied, WEIR_FOREVER));
}

CASE(M1, empty_buffers_work_everywhere, CORE) {
  SCOPED_STREAM stream = new_stream();
  weir_memory kinds[3];
  for (size_t i = 0, count = memory_kinds(kinds); i < count; i++) {
    SCOPED_BUFFER empty = buffer_of(target.device, kinds[i], 0), other = {0};
    OK(weir_buffer_alloc_on(stream, kinds[i], 0, &other));
    EXPECT(empty.id != other.id, "expected two empty buffers to have different handles");
    void *address = &address;
    OK(weir_buffer_address(empty, &address));
    EXPECT(!address, "expected NULL as the address of an empty buffer, saw %p", address);
    EXPECT_EQUAL(0, buffer_info(empty).length);
    queue_empty_operations(stream, empty, 0);
    OK(weir_buffer_use(other, stream, WEIR_WRITE));
  }
  FINISH(stream);
}
