/* A binary trie by the number of the line, without the nodes that would have one child. */
#include "observe/ticks.h"

#include <stdlib.h>

#include "observe/check.h"

struct tick_set {
  uint32_t refs;
  bool visited;
  uint64_t prefix, bit; /* what its lines' numbers share, and the highest bit that they do not; 0 for a single tick */
  uint64_t owner, made_at, swept_in;
  union {
    tick at;
    tick_set *sides[2];
  };
};

static uint64_t alive, ever_made;

uint64_t ticks_alive(void) { return alive; }
uint64_t ticks_ever_made(void) { return ever_made; }
void ticks_after_fork(void) { alive = 0; }

tick_set *ticks_retain(tick_set *self) {
  if (self) self->refs++;
  return self;
}

void ticks_release(tick_set *self) {
  if (!self || --self->refs) return;
  if (!self->bit) line_release(self->at.line);
  for (int i = 0; self->bit && i < 2; i++) ticks_release(self->sides[i]);
  alive--;
  free(self);
}

// NOLINTBEGIN(clang-analyzer-unix.Malloc): it does not follow the counts of references

static tick_set *make(uint64_t prefix, uint64_t bit, const line *owner) {
  tick_set *made = malloc(sizeof *made);
  if (!made) {
    check_give_up();
    return NULL;
  }
  *made = (tick_set){.refs = 1, .prefix = prefix, .bit = bit, .owner = owner->number, .made_at = ++ever_made};
  alive++;
  return made;
}

static uint64_t above(uint64_t number, uint64_t bit) { return number & ~(2 * bit - 1); }

static bool is_below(const tick_set *part, const tick_set *whole) {
  return part->bit < whole->bit && above(part->prefix, whole->bit) == whole->prefix;
}

static bool is_same_place(const tick_set *a, const tick_set *b) { return a->bit == b->bit && a->prefix == b->prefix; }

/* Whether `a` includes `b`, for nodes at one place. A line's clock only grows, so its later node includes its earlier.
 * Of two equal ticks the later wins too, since it may stand for an allocation that had no count of its own. */
static bool supersedes(const tick_set *a, const tick_set *b) {
  if (!a->bit && a->at.count != b->at.count) return a->at.count > b->at.count;
  return a->made_at >= b->made_at && (!a->bit || a->owner == b->owner);
}

static bool has_sides(const tick_set *self, tick_set *const sides[2]) {
  return self->bit && self->sides[0] == sides[0] && self->sides[1] == sides[1];
}

/* Takes over `sides`, which hold all of `a` and `b`. */
static tick_set *branch(tick_set *a, tick_set *b, tick_set *const sides[2], uint64_t bit, const line *owner) {
  tick_set *same = has_sides(a, sides) ? a : has_sides(b, sides) ? b : NULL;
  tick_set *made = same ? NULL : make(above(a->prefix, bit), bit, owner);
  for (int i = 0; i < 2; i++) {
    if (made) made->sides[i] = sides[i];
    if (!made) ticks_release(sides[i]);
  }
  return made ? made : ticks_retain(same ? same : a);
}

tick_set *ticks_union(tick_set *self, tick_set *other, const line *owner) {
  check_steps++;
  if (!self || !other) return ticks_retain(self ? self : other);
  if (is_below(self, other)) return ticks_union(other, self, owner);
  tick_set *sides[2];
  uint64_t bit = self->bit;
  if (is_same_place(self, other)) {
    if (supersedes(self, other)) return ticks_retain(self);
    if (supersedes(other, self)) return ticks_retain(other);
    for (int i = 0; i < 2; i++) sides[i] = ticks_union(self->sides[i], other->sides[i], owner);
  } else if (is_below(other, self)) {
    bool side = other->prefix & bit;
    sides[side] = ticks_union(self->sides[side], other, owner);
    sides[!side] = ticks_retain(self->sides[!side]);
  } else {
    bit = UINT64_C(1) << (63 - __builtin_clzll(self->prefix ^ other->prefix));
    bool side = other->prefix & bit;
    sides[side] = ticks_retain(other);
    sides[!side] = ticks_retain(self);
  }
  return branch(self, other, sides, bit, owner);
}

tick_set *ticks_with(tick_set *self, tick added, const line *owner) {
  tick_set *single = make(added.line->number, 0, owner);
  if (single) single->at = (tick){line_retain(added.line), added.count};
  tick_set *joined = ticks_union(self, single, owner);
  ticks_release(single);
  return joined;
}

uint64_t ticks_past(const tick_set *self, const line *of) {
  while (self && self->bit) self = self->sides[(of->number & self->bit) != 0];
  return self && self->at.line == of ? MIN(self->at.count, UINT64_MAX - 1) + 1 : 0;
}

bool ticks_include(const tick_set *self, const tick_set *other, int64_t *budget) {
  check_steps++;
  if (!other) return true;
  if (!self || --*budget < 0) return false;
  if (is_below(other, self)) return ticks_include(self->sides[(other->prefix & self->bit) != 0], other, budget);
  if (!is_same_place(self, other)) return false;
  if (!self->bit) return self->at.count >= other->at.count;
  return supersedes(self, other) || (ticks_include(self->sides[0], other->sides[0], budget) &&
                                     ticks_include(self->sides[1], other->sides[1], budget));
}

void ticks_each_unvisited(tick_set *self, void (*visit)(tick at)) {
  check_steps++;
  if (!self || self->visited) return;
  self->visited = true;
  if (!self->bit) visit(self->at);
  for (int i = 0; self->bit && i < 2; i++) ticks_each_unvisited(self->sides[i], visit);
}

tick_set *ticks_sweep(tick_set *self, bool (*matters)(tick at), uint64_t round) {
  check_steps++;
  if (!self) return NULL;
  for (int i = 0; self->bit && self->swept_in != round && i < 2; i++)
    self->sides[i] = ticks_sweep(self->sides[i], matters, round);
  self->swept_in = round;
  if (self->bit ? self->sides[0] && self->sides[1] : matters(self->at)) return self;
  tick_set *rest = self->bit ? ticks_retain(self->sides[!self->sides[0]]) : NULL;
  ticks_release(self);
  return rest;
}

// NOLINTEND(clang-analyzer-unix.Malloc)
