/* Generates random bytes from the case's seed, and compares bytes and buffers. */
#include "conformance/kit/data.h"

#include <stdlib.h>

#include "conformance/kit/objects.h"
#include "support/random.h"

enum { GUARD = 64, GUARD_BYTE = 0xc7 };

void drop_bytes(uint8_t *const *bytes) { free(*bytes); }

uint64_t random_bits(void) {
  static uint64_t state, seeded_with, device_id;
  /* The shutdown between two cases of one process changes the device's handle, which restarts the sequence. */
  if (seeded_with != target.seed || device_id != target.device.id) {
    state = seeded_with = target.seed;
    device_id = target.device.id;
  }
  return random_next(&state);
}

size_t random_below(size_t bound) { return random_bits() % bound; }

void randomize(void *bytes, size_t size) { scramble(bytes, size, random_bits()); }

void random_pattern(uint8_t out_pattern[LONGEST_PATTERN]) {
  uint64_t bits = random_bits();
  for (size_t i = 0; i < LONGEST_PATTERN; i++) out_pattern[i] = (uint8_t)(bits + i * ((bits >> 8) | 1));
}

void scramble(void *bytes, size_t size, uint64_t seed) {
  uint64_t block[64];
  for (size_t done = 0; done < size; done += sizeof block) {
    size_t part = size - done < sizeof block ? size - done : sizeof block;
    for (size_t i = 0; i * 8 < part; i++) block[i] = random_next(&seed);
    memcpy((uint8_t *)bytes + done, block, part);
  }
}

uint8_t *zeroed_bytes(size_t size) {
  uint8_t *bytes = calloc(size ? size : 1, 1);
  EXPECT(bytes, "the host has no room for %zu bytes", size);
  return bytes;
}

uint8_t *random_bytes(size_t size) {
  uint8_t *bytes = zeroed_bytes(size);
  randomize(bytes, size);
  return bytes;
}

void expect_bytes(const void *expected, const void *seen, size_t size, const char *what) {
  if (memcmp(expected, seen, size) == 0) return;
  const uint8_t *want = expected, *got = seen;
  size_t first = 0, last = size - 1;
  while (first < last && want[first] == got[first]) first++;
  while (last > first && want[last] == got[last]) last--;
  FAIL("%s: bytes %zu to %zu of %zu differ; expected 0x%02x at the first, saw 0x%02x", what, first, last, size,
       want[first], got[first]);
}

void expect_all_bytes(uint8_t expected, const void *seen, size_t size, const char *what) {
  const uint8_t *got = seen;
  for (size_t i = 0; i < size; i++) {
    EXPECT(got[i] == expected, "%s: expected 0x%02x at byte %zu of %zu, saw 0x%02x", what, expected, i, size, got[i]);
  }
}

/* Starts as the opposite of what should arrive, so that no missing byte can be right by chance. */
static void write_opposite(uint8_t *bytes, const uint8_t *of, size_t size) {
  size_t i = 0;
  for (uint64_t word; i + sizeof word <= size; i += sizeof word) {
    memcpy(&word, of + i, sizeof word);
    word = ~word;
    memcpy(bytes + i, &word, sizeof word);
  }
  for (; i < size; i++) bytes[i] = (uint8_t)~of[i];
}

void expect_contents(weir_stream stream, weir_buffer buffer, size_t offset, const void *expected, size_t size,
                     const char *what) {
  size_t lead = GUARD + random_below(16);
  SCOPED_BYTES *landing = zeroed_bytes(lead + size + GUARD);
  uint8_t *seen = landing + lead;
  memset(landing, GUARD_BYTE, lead);
  write_opposite(seen, expected, size);
  memset(seen + size, GUARD_BYTE, GUARD);
  OK(weir_download(stream, seen, buffer, offset, size));
  FINISH(stream);
  expect_bytes(expected, seen, size, what);
  expect_all_bytes(GUARD_BYTE, landing, lead, "host memory before a download's destination");
  expect_all_bytes(GUARD_BYTE, seen + size, GUARD, "host memory after a download's destination");
}
