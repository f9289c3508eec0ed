/* Whether two sets of rows share a byte, without visiting every pair of rows.
 *
 * They do if some row of one begins less than a width from some row of the other. That distance is a constant plus
 * multiples of up to four pitches, so the question is whether such a sum can fall in a window. */
#include "base/span.h"

#include "base/compiler.h"

/* From 0 to `most` times the pitch. */
typedef struct term {
  int64_t pitch, most;
} term;

/* `terms` are in order of falling pitch and end with a pitch of 0. Equal pitches become one term. */
static void add_term(term *terms, term added) {
  if (!added.pitch || !added.most) return;
  for (; terms->pitch && terms->pitch != added.pitch; terms++) {
    term passed = *terms;
    if (passed.pitch > added.pitch) continue;
    *terms = added;
    added = passed;
  }
  *terms = (term){added.pitch, terms->most + added.most};
}

/* Whether a sum of the terms can lie from `low` to `high`. `reach` is the largest sum. */
static bool can_sum_to(const term *terms, int64_t reach, int64_t low, int64_t high) {
  if (high < 0 || low > reach) return false;
  if (!terms->pitch) return true;
  int64_t rest = reach - terms->pitch * terms->most;
  int64_t last = MIN(high / terms->pitch, terms->most);
  for (int64_t times = low > rest ? (low - rest - 1) / terms->pitch + 1 : 0; times <= last; times++) {
    if (can_sum_to(terms + 1, rest, low - times * terms->pitch, high - times * terms->pitch)) return true;
  }
  return false;
}

bool rows_meet(uint64_t a_start, const row_layout *a, uint64_t b_start, const row_layout *b) {
  /* Columns of one matrix are the usual case, and most are told apart by where they lie within a row. */
  uint64_t pitch = a->pitches[0];
  if (pitch && pitch == b->pitches[0] && a->counts[1] == 1 && b->counts[1] == 1) {
    uint64_t ahead = b_start >= a_start ? (b_start - a_start) % pitch : pitch - (a_start - b_start) % pitch;
    if (ahead >= a->width && ahead + b->width <= pitch) return false;
  }
  term terms[5] = {0};
  int64_t reach[2] = {0};
  for (int side = 0; side < 2; side++) {
    for (int axis = 0; axis < 2; axis++) {
      const row_layout *each = side ? b : a;
      term added = {(int64_t)each->pitches[axis], (int64_t)each->counts[axis] - 1};
      reach[side] += added.pitch * added.most;
      add_term(terms, added);
    }
  }
  /* The rows of `b` are counted back from its last, so that every term is added. */
  int64_t distance = (int64_t)(b_start - a_start) + reach[1];
  return can_sum_to(terms, reach[0] + reach[1], distance - (int64_t)a->width + 1, distance + (int64_t)b->width - 1);
}
