/* What the CUDA and HIP stand-ins do alike with rows. */
#include <stdlib.h>

#include "drivers/check/gpu.h"

static gpu_rows flat(char *start, size_t pitch) { return (gpu_rows){start, pitch, 0}; }

TEST(rows_have_each_ends_pitch_and_may_end_with_their_allocation) {
  gpu_use(0);
  char *to = device_text("............"), *from = device_text("ab-cd-ef");
  WORKS(gpu_copy_2d(flat(to, 5), flat(from, 3), 2, 3, NULL));
  expect_text("ab...cd...ef", to);
  WORKS(gpu_fill_2d(flat(to + 3, 4), 'x', 1, 3, NULL));
  expect_text("ab.x.cdx..ex", to);
}

TEST(slices_have_each_ends_height) {
  gpu_use(0);
  char *to = device_text("..............");
  WORKS(gpu_copy_3d((gpu_rows){to, 3, 3}, (gpu_rows){device_text("abcdefgh"), 2, 2}, 2, 2, 2, NULL));
  expect_text("ab.cd....ef.gh", to);
}

TEST(rows_that_do_not_fit_are_refused) {
  gpu_use(0);
  char *small = device_text("........"), *large = device_memory(64);
  EXPECT_EQUAL(INVALID_VALUE, gpu_copy_2d(flat(small + 1, 3), flat(large, 3), 2, 3, NULL));
  EXPECT_EQUAL(INVALID_VALUE, gpu_copy_2d(flat(large, 3), flat(small + 1, 3), 2, 3, NULL));
  EXPECT_EQUAL(INVALID_VALUE, gpu_copy_2d(flat(small, 4), flat(large, 4), 2, SIZE_MAX / 4 + 2, NULL));
  EXPECT_EQUAL(INVALID_VALUE, gpu_copy_3d((gpu_rows){small, 2, 1}, (gpu_rows){large, 2, 2}, 1, 2, 2, NULL));
  EXPECT_EQUAL(INVALID_VALUE, gpu_copy_3d((gpu_rows){small, 1, 2}, (gpu_rows){large, 2, 2}, 2, 2, 2, NULL));
  EXPECT_EQUAL(INVALID_VALUE, gpu_fill_2d(flat(small + 1, 3), 'x', 2, 3, NULL));
  EXPECT_EQUAL(INVALID_VALUE, gpu_fill_2d(flat(small, 1), 'x', 2, 3, NULL));
  EXPECT_EQUAL(INVALID_VALUE, gpu_fill_2d(flat((char[8]){0}, 3), 'x', 2, 3, NULL));
  expect_text("........", small);
}

TEST(a_copy_may_not_pass_the_greatest_pitch) {
  setenv("STANDIN_MAX_PITCH", "16", 1);
  gpu_use(0);
  char *to = device_memory(64), *from = device_memory(64);
  EXPECT_EQUAL(16, gpu_max_pitch());
  WORKS(gpu_copy_2d(flat(to, 16), flat(from, 16), 2, 2, NULL));
  EXPECT_EQUAL(INVALID_VALUE, gpu_copy_2d(flat(to, 17), flat(from, 16), 2, 2, NULL));
  EXPECT_EQUAL(INVALID_VALUE, gpu_copy_3d((gpu_rows){to, 2, 1}, (gpu_rows){from, 17, 1}, 2, 1, 2, NULL));
}

TEST(rows_of_pinned_memory_wait_their_turn) {
  gpu_use(0);
  char *memory = device_text("abcd"), *pinned = memset(gpu_pinned(4), '.', 4);
  void *busy = busy_stream(false, FOR_GOOD);
  WORKS(gpu_copy_2d(flat(pinned, 2), flat(memory, 2), 1, 2, busy));
  WORKS(gpu_fill_2d(flat(pinned + 1, 2), 'x', 1, 2, busy));
  expect_text("....", pinned);
}

TEST(rows_of_pageable_memory_block) {
  gpu_use(0);
  char *memory = device_memory(4);
  void *busy = busy_stream(false, BRIEFLY);
  WORKS(gpu_copy_2d(flat(memory, 2), flat((char[]){"abc"}, 2), 1, 2, busy));
  WORKS(gpu_query(busy));
}

TEST(the_ends_of_a_copy_may_interleave) {
  gpu_use(0);
  char *memory = device_text("a.b.c.");
  WORKS(gpu_copy_2d(flat(memory + 1, 2), flat(memory, 2), 1, 3, NULL));
  expect_text("aabbcc", memory);
}

FATAL_TEST(rows_that_share_a_byte_are_fatal, "overlap") {
  char *memory = device_memory(16);
  gpu_copy_2d(flat(memory + 2, 3), flat(memory, 4), 1, 3, NULL);
}
