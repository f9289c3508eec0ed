/* What a libFuzzer target needs. */
#ifndef FUZZ_FUZZ_H
#define FUZZ_FUZZ_H

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define REQUIRE(condition)                                                         \
  do {                                                                             \
    if (condition) break;                                                          \
    (void)fprintf(stderr, "%s:%d: expected %s\n", __FILE__, __LINE__, #condition); \
    abort();                                                                       \
  } while (0)

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#endif
