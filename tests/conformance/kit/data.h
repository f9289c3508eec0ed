/* Seeded data, and comparisons that say where bytes differ. For the main thread only, except `scramble`. */
#ifndef CONFORMANCE_KIT_DATA_H
#define CONFORMANCE_KIT_DATA_H

#include "conformance/case.h"

#define SCOPED_BYTES __attribute__((cleanup(drop_bytes))) uint8_t
void drop_bytes(uint8_t *const *bytes);

/* One sequence for each case, which follows from target.seed. */
uint64_t random_bits(void);
size_t random_below(size_t bound);
void randomize(void *bytes, size_t size);

/* No two bytes are alike, so a pattern that is cut short or rotated shows. */
enum { LONGEST_PATTERN = 16 };
void random_pattern(uint8_t out_pattern[LONGEST_PATTERN]);

/* Writes bytes that depend on `seed` alone. */
void scramble(void *bytes, size_t size, uint64_t seed);

/* The caller frees these. */
uint8_t *zeroed_bytes(size_t size);
uint8_t *random_bytes(size_t size);

/* `what` describes the bytes in the failure's message. */
void expect_bytes(const void *expected, const void *seen, size_t size, const char *what);
void expect_all_bytes(uint8_t expected, const void *seen, size_t size, const char *what);

/* Downloads a range on `stream` and waits. Every byte must arrive, and none beside the destination may change. */
void expect_contents(weir_stream stream, weir_buffer buffer, size_t offset, const void *expected, size_t size,
                     const char *what);

#endif
