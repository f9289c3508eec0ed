/* Copying and merging what is known at a point of the code. */
#include <stdlib.h>
#include <string.h>

#include "run.h"

state state_copy(const state *self) {
  state copy = *self;
  if (is_reached(self))
    copy.cells = memcpy(resize(NULL, self->count, sizeof(cell)), self->cells, self->count * sizeof(cell));
  return copy;
}

state state_take(state *self) {
  state taken = *self;
  *self = (state){0};
  return taken;
}

void state_drop(state *self) { free(state_take(self).cells); }

static uint8_t lose_target(void *context, uint32_t target) {
  run *self = context;
  if (!target || target >= self->object_count) return 0;
  self->objects[target].has_escaped = true;
  return self->objects[target].kind >= PRIVATE ? REACHES_VARIABLES : REACHES_MEMORY;
}

void run_escape(run *self, value pointer) { lose_target(self, pointer.target); }

void run_merge_values(run *self, value *into, value other) { value_merge(into, other, lose_target, self); }

/* THIS_ITEM wins over a tested item. If that one wrote in an earlier turn, the loop's next pass finds OTHER_ITEM there.
 */
uint32_t either_writer(uint32_t first, uint32_t second) {
  if (first == second || second == NO_ITEM) return first;
  if (first == NO_ITEM) return second;
  bool is_own = (first == THIS_ITEM || second == THIS_ITEM) && first != OTHER_ITEM && second != OTHER_ITEM;
  return is_own ? THIS_ITEM : OTHER_ITEM;
}

bool state_merge(run *self, state *into, state other) {
  if (!is_reached(&other)) return false;
  if (!is_reached(into)) {
    *into = other;
    return true;
  }
  bool changed = false;
  for (size_t i = 0; i < into->count && i < other.count; i++) {
    cell *own = &into->cells[i];
    changed |= value_merge(&own->held, other.cells[i].held, lose_target, self);
    for (int axis = 0; axis < 3; axis++) {
      uint32_t writer = either_writer(own->writer[axis], other.cells[i].writer[axis]);
      if (writer == own->writer[axis]) continue;
      own->writer[axis] = writer;
      own->written_at = other.cells[i].written_at;
      changed = true;
    }
  }
  for (int axis = 0; axis < 3; axis++) {
    if (into->only[axis] == other.only[axis] || into->only[axis] == NO_ITEM) continue;
    into->only[axis] = NO_ITEM;
    changed = true;
  }
  changed |= into->cooperates && !other.cooperates;
  into->cooperates &= other.cooperates;
  if (other.doubt > into->doubt) into->doubt = other.doubt;
  self->steps_left -= self->steps_left < into->count / 16 ? self->steps_left : into->count / 16;
  state_drop(&other);
  return changed;
}

void state_end_turn(state *self, unsigned axes) {
  for (int axis = 0; axis < 3; axis++) {
    if (!(axes >> axis & 1)) continue;
    self->only[axis] = NO_ITEM;
    for (size_t i = 0; i < self->count; i++) {
      if (self->cells[i].writer[axis] == THIS_ITEM) self->cells[i].writer[axis] = OTHER_ITEM;
    }
  }
}

bool run_may_refuse(const run *self, const node *at) {
  for (size_t i = 0; i < self->refusal_count; i++) {
    if (self->refusals[i].at == at) return false;
  }
  return !self->races && self->refusal_count < MOST_REFUSALS;
}

void run_refuse(run *self, const node *at, const char *problem, const char *advice) {
  if (run_may_refuse(self, at)) self->refusals[self->refusal_count++] = (refusal){at, problem, advice};
}
