/* Sizes and offsets that do not fit in 32 bits. Only a few probes are read or compared. */
#include "conformance/kit/kit.h"

#ifdef __has_feature
#if __has_feature(thread_sanitizer)
#define SHADOWS_EVERY_ACCESS
#endif
#endif
#ifdef __SANITIZE_THREAD__
#define SHADOWS_EVERY_ACCESS
#endif

enum { PROBE = 4096, BEYOND = 16 * PROBE };

/* 4 GiB where the device has room for `buffers` of that size and one to spare. Else less, and it says so. */
static size_t boundary(size_t buffers) {
  uint64_t total = target.info.memory_total;
  if (total == 0 || total / (buffers + 1) >= 4 * GIB) return 4 * GIB;
  size_t lesser = total / (2 * buffers + 2) / BEYOND * BEYOND;
  (void)fprintf(stderr, "note: the device is too small for M1's 4 GiB; testing %zu MiB instead\n", lesser / MIB);
  return lesser;
}

CASE(M1, offsets_past_4_gib, PLUGIN, .entries = "alloc, copy, fill") {
  size_t high = boundary(1);
  SCOPED_STREAM stream = new_stream();
  SCOPED_BUFFER huge = new_buffer(high + BEYOND);
  /* An offset cut to 32 bits lands in `low`. */
  SCOPED_BYTES *low = random_bytes(BEYOND), *past = random_bytes(BEYOND);
  OK(weir_upload(stream, huge, 0, low, BEYOND));
  OK(weir_upload(stream, huge, high, past, BEYOND));
  expect_contents(stream, huge, 0, low, BEYOND, "the start of a buffer after an upload past 4 GiB");

  OK(weir_fill(stream, huge, high + 8, PROBE, "sluice!", 8));
  for (size_t i = 0; i < PROBE; i += 8) memcpy(past + 8 + i, "sluice!", 8);
  OK(weir_copy(stream, huge, high + 20001, huge, 7, PROBE));
  memcpy(past + 20001, low + 7, PROBE);
  OK(weir_copy(stream, huge, 30003, huge, high + 40005, PROBE));
  memcpy(low + 30003, past + 40005, PROBE);
  expect_contents(stream, huge, high, past, BEYOND, "the bytes past 4 GiB after a fill and copies there");
  expect_contents(stream, huge, 0, low, BEYOND, "the start of a buffer after a fill and copies past 4 GiB");

  OK(weir_upload(stream, huge, high - 1001, low, PROBE));
  expect_contents(stream, huge, high - 1001, low, PROBE, "an upload across 4 GiB");
  expect_contents(stream, huge, high, low + 1001, PROBE - 1001, "the far part of an upload across 4 GiB");
}

CASE(M1, sizes_past_4_gib, PLUGIN, .entries = "alloc, copy, fill") {
#ifdef SHADOWS_EVERY_ACCESS
  size_t size = 64 * MIB + BEYOND;
  (void)fprintf(stderr, "note: ThreadSanitizer cannot shadow M1's 4 GiB; testing 64 MiB instead\n");
#else
  size_t size = boundary(2) + BEYOND;
#endif
  const size_t probes[] = {
      0, BEYOND, size / 4, size / 2 - PROBE, size / 2, size / 4 * 3, size - BEYOND - PROBE / 2, size - PROBE};
  SCOPED_STREAM stream = new_stream();
  SCOPED_BUFFER dst = new_buffer(size + PROBE), src = new_buffer(size);
  SCOPED_BYTES *marks = random_bytes(COUNT(probes) * PROBE), *guard = random_bytes(PROBE),
               *filled = zeroed_bytes(PROBE);
  for (size_t i = 0; i < COUNT(probes); i++) OK(weir_upload(stream, src, probes[i], marks + i * PROBE, PROBE));
  OK(weir_upload(stream, dst, size, guard, PROBE));

  /* One byte wide, so that the count of elements is past 32 bits too. */
  uint8_t pattern = (uint8_t)(1 + random_below(255));
  memset(filled, pattern, PROBE);
  OK(weir_fill(stream, dst, 0, size, &pattern, 1));
  for (size_t i = 0; i < COUNT(probes); i++) {
    expect_contents(stream, dst, probes[i], filled, PROBE, "a probe in a fill of more than 4 GiB");
  }
  OK(weir_copy(stream, dst, 0, src, 0, size));
  for (size_t i = 0; i < COUNT(probes); i++) {
    expect_contents(stream, dst, probes[i], marks + i * PROBE, PROBE, "a probe in a copy of more than 4 GiB");
  }
  expect_contents(stream, dst, size, guard, PROBE, "the bytes after a fill and a copy of more than 4 GiB");
}
