/* Whether rows meet, against marking every byte. */
#include "base/span.h"

#include "support/random.h"
#include "support/test.h"

enum { SPACE = 1024 };

static bool visit(bool *bytes, uint64_t start, const row_layout *rows, bool marks) {
  bool met = false;
  for (uint64_t i = 0; i < rows->counts[0] * rows->counts[1]; i++) {
    bool *row = bytes + start + i % rows->counts[0] * rows->pitches[0] + i / rows->counts[0] * rows->pitches[1];
    for (uint64_t x = 0; x < rows->width; x++) {
      met |= row[x];
      row[x] |= marks;
    }
  }
  return met;
}

TEST(M11_rows_meet_exactly_when_they_share_a_byte) {
  uint64_t seed = 1;
  int meetings = 0;
  for (int round = 0; round < 50000; round++) {
    bool bytes[SPACE] = {0};
    row_layout rows[2];
    uint64_t starts[2];
    for (int side = 0; side < 2; side++) {
      starts[side] = random_next(&seed) % 100;
      rows[side].width = 1 + random_next(&seed) % 4;
      for (int axis = 0; axis < 2; axis++) {
        rows[side].counts[axis] = 1 + random_next(&seed) % 5;
        rows[side].pitches[axis] =
            side && random_next(&seed) % 2 ? rows[0].pitches[random_next(&seed) % 2] : random_next(&seed) % 60;
      }
    }
    visit(bytes, starts[0], &rows[0], true);
    bool expected = visit(bytes, starts[1], &rows[1], false);
    EXPECT(rows_meet(starts[0], &rows[0], starts[1], &rows[1]) == expected, "round %d", round);
    meetings += expected;
  }
  EXPECT(meetings > 10000 && meetings < 40000, "%d of the pairs meet", meetings);
}

/* Going through the rows would take years. */
TEST(M11_columns_of_one_matrix_are_told_apart_at_once) {
  row_layout column = {4, {1 << 28, 1 << 27}, {8, UINT64_C(8) << 28}};
  EXPECT(!rows_meet(0, &column, 4, &column), "they interleave");
  EXPECT(rows_meet(0, &column, 5, &column), "they share a byte");
}
