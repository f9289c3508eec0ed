/* Running the loops over items, and the other constructs of the kernel language. */
#include "races.h"
#include "run.h"

enum { MADE_UP_GROUPS = 30011, MOST_STRIDED_TURNS = 512 };

static const char *const axis_names[] = {"x", "y", "z"};

/* Inside WEIR_FOR_Y or WEIR_FOR_Z, what concerns the whole group is right if the group has one item along that axis. */
static void need_single_items(run *self, const node *at, unsigned axes) {
  self->facts.single_axes |= axes;
  for (int axis = 0; axis < 3; axis++) {
    if (axes >> axis & 1) self->facts.single_at[axis] = at;
  }
}

static bool is_in_grid_rows_only(const run *self) {
  for (int axis = 0; axis < 3; axis++) {
    if (self->item_loops[axis] && (!axis || self->item_loops[axis]->items != GRID_ITEMS)) return false;
  }
  return true;
}

/* False if it is refused. */
static bool check_whole_group(run *self, const node *at, const char *what) {
  if (is_in_grid_rows_only(self)) {
    need_single_items(self, at, axes_in_loops(self));
    self->now.cooperates = true;
    return true;
  }
  if (self->item_loops[0] && self->item_loops[0]->items == COLLECTIVE_ITEMS) {
    run_refuse(self, at, "one operation of the whole group is inside another", "put the inner one in a variable first");
  } else if (run_may_refuse(self, at)) {
    run_refuse(self, at, formatted("%s is inside a loop over items, where cpu runs one item at a time", what),
               "end the loop before it and begin another after it; keep what an item needs in a WEIR_PRIVATE");
  }
  return false;
}

static bool check_nesting(run *self, const node *loop) {
  if (loop->items == STRIDED_ITEMS) return check_whole_group(self, loop, "WEIR_FOR_STRIDED");
  if (loop->items == COLLECTIVE_ITEMS) return check_whole_group(self, loop, "an operation of the whole group");
  for (int axis = 0; axis < 3; axis++) {
    if (!(loop->number >> axis & 1) || !self->item_loops[axis]) continue;
    if (run_may_refuse(self, loop)) {
      run_refuse(
          self, loop,
          formatted("this loop over items is inside another along %s (%s); a GPU would run it for one item, and cpu "
                    "for all",
                    axis_names[axis], place_text(self->item_loops[axis]->place)),
          "write the inner one as an ordinary `for`");
    }
    return false;
  }
  return true;
}

static bool prove_turn(run *self, const node *loop, state *left) {
  state_merge(self, left, state_copy(&self->now));
  for (int axis = 0; axis < 3; axis++) {
    /* WEIR_FOR_X(i, 1) is for one item. */
    if (self->item_loops[axis] == loop && loop->items == GRID_ITEMS && self->indices[axis].is_known)
      self->now.only[axis] = FIRST_TESTED_ITEM + GRID_ITEMS;
  }
  run_node(self, loop->children[1]);
  unsigned axes = 0;
  for (int axis = 0; axis < 3; axis++) axes |= (unsigned)(self->item_loops[axis] == loop) << axis;
  state_end_turn(&self->now, axes);
  return is_reached(&self->now);
}

static void prove_loop(run *self, const node *loop, unsigned axes, value count) {
  state left = {0};
  bool is_for_one = loop->items == GRID_ITEMS && count.is_known && count.number == 1;
  for (uint8_t axis = 0; axis < 4; axis++) {
    if (axis == STRIDED_AXIS ? loop->items != STRIDED_ITEMS : !(axes >> axis & 1)) continue;
    self->indices[axis] =
        is_for_one ? value_number(0) : (value){.name = name_from(ITEM_INDEX, axis), .index_of = axis + 1};
  }
  run_until_settled(self, loop, prove_turn, &left);
  self->now = left;
}

static void try_loop(run *self, const node *loop, unsigned axes, value count) {
  uint32_t sizes[3];
  for (int axis = 0; axis < 3; axis++) sizes[axis] = axes >> axis & 1 ? self->group_size[axis] : 1;
  uint64_t items = (uint64_t)sizes[0] * sizes[1] * sizes[2];
  uint64_t turns = items;
  doubt within = self->now.doubt;
  if (loop->children[0] && !count.is_known) within = LIKELY;
  if (loop->children[0] && count.is_known) {
    uint64_t most = loop->items == STRIDED_ITEMS && items < MOST_STRIDED_TURNS ? MOST_STRIDED_TURNS : items;
    turns = (uint64_t)count.number < most ? (uint64_t)count.number : most;
    self->races->lost_scratch |= loop->items == STRIDED_ITEMS && turns < (uint64_t)count.number;
  }
  for (uint64_t turn = 0; turn < turns && is_reached(&self->now); turn++) {
    uint64_t rest = turn;
    for (int axis = 0; axis < 3; rest /= sizes[axis++]) {
      if (axes >> axis & 1) self->indices[axis] = value_number(self->item[axis] = (int32_t)(rest % sizes[axis]));
    }
    if (loop->items == STRIDED_ITEMS) self->indices[STRIDED_AXIS] = value_number((int64_t)turn);
    self->now.doubt = within;
    run_node(self, loop->children[1]);
  }
}

static void run_item_loop(run *self, const node *loop) {
  value count = run_node(self, loop->children[0]);
  if (!is_reached(&self->now) || !check_nesting(self, loop)) return;
  unsigned axes = (unsigned)loop->number & ~axes_in_loops(self);
  doubt before = self->now.doubt;
  self->facts.item_axes |= loop->items <= GROUP_ITEMS ? axes : AXIS_X;
  self->facts.group_axes |= loop->items == GRID_ITEMS ? axes : 0;
  self->now.cooperates |= loop->items != GRID_ITEMS;
  self->item_loops_run++;
  self->x_loops_run += axes & AXIS_X;
  for (int axis = 0; axis < 3; axis++) {
    if (axes >> axis & 1) self->item_loops[axis] = loop;
  }
  (self->races && before == CERTAIN ? try_loop : prove_loop)(self, loop, axes, count);
  for (int axis = 0; axis < 3; axis++) {
    if (!(axes >> axis & 1)) continue;
    self->item_loops[axis] = NULL;
    self->item[axis] = -1;
  }
  self->now.doubt = before;
}

/* On cpu, WEIR_OWN finds the item from the indices of WEIR_FOR_LOCAL alone. */
static void check_own(run *self, const node *at) {
  for (int axis = 1; axis < 3; axis++) {
    if (!self->item_loops[axis] && !self->facts.repeated_at[axis]) self->facts.repeated_at[axis] = at;
    if (!self->item_loops[axis]) self->facts.stored_axes |= 1U << axis;
    if (self->item_loops[axis] && self->item_loops[axis]->items == GRID_ITEMS) need_single_items(self, at, 1U << axis);
  }
}

/* cpu sees from its first group whether a kernel must get its groups one by one, and a loop's body may not show it. */
static void note_scratch(run *self, const node *at) {
  self->facts.uses_scratch = true;
  if (!self->now.cooperates && self->item_loops[0]) {
    if (!self->facts.scratch_loop) self->facts.scratch_loop = self->x_loops_run;
    if (self->facts.scratch_loop != self->x_loops_run) {
      run_refuse(self, at, "a second loop over the grid uses scratch memory, which belongs to one group",
                 "take the pointer from WEIR_SCRATCH before the first loop");
    }
  }
  self->now.cooperates = true;
}

value run_construct(run *self, const node *at) {
  if (at->kind == ITEM_LOOP) {
    run_item_loop(self, at);
    return (value){0};
  }
  value axis = at->count ? run_node(self, at->children[0]) : (value){0};
  bool is_tried = self->races && axis.is_known && (uint64_t)axis.number < 3;
  value unknown = value_from(at->kind, axis, axis);
  switch (at->kind) {
    case ITEM_INDEX:
      return self->indices[axis.number & 3];
    case OWN_INDEX:
      check_own(self, at);
      return value_number(0);
    case GROUP_INDEX:
      if (self->item_loops[0] && self->item_loops[0]->items == GRID_ITEMS)
        run_refuse(self, at, "WEIR_FOR_GROUP is inside WEIR_FOR_X, which on cpu goes through many groups",
                   "put WEIR_FOR_GROUP outside");
      self->facts.group_axes |= 1U << (axis.number & 3);
      self->now.cooperates = true;
      return is_tried ? value_number(0) : unknown;
    case GROUP_COUNT:
      return is_tried ? value_made_up(MADE_UP_GROUPS + 1000 * axis.number) : unknown;
    case GROUP_SIZE:
      return axis.is_known && (uint64_t)axis.number < 3 && self->group_size[axis.number]
                 ? value_number(self->group_size[axis.number])
                 : unknown;
    case SCRATCH:
      note_scratch(self, at);
      return value_pointer(SCRATCH_OBJECT);
    default:
      check_whole_group(self, at, "a barrier");
      self->facts.has_barriers = true;
      if (self->races) self->races->barriers++;
      return (value){0};
  }
}
