/* Running statements and functions. */
#include <stdlib.h>
#include <string.h>

#include "races.h"
#include "run.h"

enum {
  MOST_CELLS = 1024,    /* of one variable in a careful proof */
  CAREFUL_TURNS = 1024, /* that it takes one by one */
  CAREFUL_RESERVE = 20000000,
  TRIAL_TURNS = 40,
  TRIAL_TURNS_OF_GROUP = 4, /* for a loop around loops over items */
};

void run_until_settled(run *self, const node *loop, bool (*turn)(run *self, const node *loop, state *left),
                       state *left) {
  state start = state_take(&self->now);
  start.doubt = UNLIKELY;
  do {
    self->now = state_copy(&start);
    if (!turn(self, loop, left)) break;
  } while (state_merge(self, &start, state_take(&self->now)));
  state_drop(&start);
}

static void run_body(run *self, const node *body, state *left) {
  state continued = {0};
  exits outer = self->exits;
  self->exits.broken = left;
  self->exits.continued = &continued;
  run_node(self, body);
  self->exits = outer;
  state_merge(self, &self->now, continued);
}

static bool take_turn(run *self, const node *loop, state *left) {
  if (loop->number) run_body(self, loop->children[1], left);
  if (loop->children[0]) state_merge(self, left, run_test(self, loop->children[0]));
  if (!loop->number) run_body(self, loop->children[1], left);
  run_node(self, loop->children[2]);
  return is_reached(&self->now);
}

static bool takes_turn_alone(const run *self, unsigned turns, bool has_item_loops, const state *left) {
  if (self->races) return turns < (has_item_loops ? TRIAL_TURNS_OF_GROUP : TRIAL_TURNS) && !is_reached(left);
  if (!self->is_careful) return false;
  return !turns ||
         (turns < CAREFUL_TURNS && !is_reached(left) && axes_in_loops(self) && self->steps_left > CAREFUL_RESERVE);
}

/* By a return, or by a goto whose label is yet to come. */
static bool has_jumped_away(const frame *own) {
  bool away = is_reached(&own->returned);
  for (size_t i = 0; i < own->label_count; i++) away |= is_reached(&own->labels[i]);
  return away;
}

static void run_loop(run *self, const node *loop) {
  state left = {0};
  doubt before = self->now.doubt;
  uint64_t jumps = self->jumps;
  uint64_t item_loops = self->item_loops_run;
  bool goes_on = true;
  /* A trial does not follow a jump into a loop. */
  if (!is_reached(&self->now) && self->races && self->exits.chosen) self->steps_left = 0;
  if (loop->kind == ONCE) {
    run_body(self, loop->children[0], &left);
    goes_on = false;
  }
  for (unsigned turns = 0; goes_on && takes_turn_alone(self, turns, item_loops != self->item_loops_run, &left);
       turns++) {
    uint64_t assumed = self->assumptions_used;
    uint64_t elements = self->elements_used;
    goes_on = take_turn(self, loop, &left);
    /* Each further turn would be one more case to prove, which is worth it only to follow an array. */
    if (assumed != self->assumptions_used && elements == self->elements_used) break;
  }
  if (goes_on) run_until_settled(self, loop, take_turn, &left);
  state_merge(self, &self->now, left);
  if (has_jumped_away(self->frame)) return;
  self->now.doubt = before;
  self->jumps = jumps;
}

static bool is_default(const node *option) { return option->number > option->last; }

static bool is_chosen(const exits *from, const node *option) {
  if (!from->choice.is_known) return true;
  const node *match = NULL;
  for (const node *each = from->choosing->next_case; each; each = each->next_case) {
    if ((from->choice.number >= each->number && from->choice.number <= each->last) || (is_default(each) && !match))
      match = each;
  }
  return match == option;
}

static void run_switch(run *self, const node *at) {
  state left = {0};
  exits outer = self->exits;
  value choice = run_node(self, at->children[0]);
  state chosen = state_take(&self->now);
  if (!choice.is_known) chosen.doubt = UNLIKELY;
  self->exits = (exits){&left, outer.continued, &chosen, at, choice};
  bool has_default = false;
  for (const node *each = at->next_case; each; each = each->next_case) has_default |= is_default(each);
  if (!has_default && is_chosen(&self->exits, NULL)) left = state_copy(&chosen);
  run_node(self, at->children[1]);
  self->exits = outer;
  state_drop(&chosen);
  state_merge(self, &self->now, left);
}

static void run_declaration(run *self, const node *at) {
  value address = value_pointer((uint32_t)(self->frame->first_object + at->variable->index));
  const object *made = &self->objects[address.target];
  if (!is_reached(&self->now)) return;
  if (made->kind == PRIVATE) {
    if (self->item_loops[0])
      run_refuse(self, at, "a WEIR_PRIVATE is declared inside a loop over items",
                 "declare it before the loop, or use an ordinary variable");
    return;
  }
  memset(self->now.cells + made->first_cell, 0, made->cell_count * sizeof(cell));
  if (at->children[0]) run_store(self, at, address, run_node(self, at->children[0]), false);
}

static void jump(run *self, state *to) {
  self->jumps++;
  if (to) state_merge(self, to, state_take(&self->now));
}

value run_statement(run *self, const node *at) {
  frame *own = self->frame;
  value result = {0};
  switch (at->kind) {
    case BLOCK:
      for (size_t i = 0; i < at->count; i++) result = run_node(self, at->children[i]);
      return result;
    case DECLARE:
      run_declaration(self, at);
      break;
    case LOOP:
    case ONCE:
      run_loop(self, at);
      break;
    case SWITCH:
      run_switch(self, at);
      break;
    case CASE:
      if (is_chosen(&self->exits, at)) state_merge(self, &self->now, state_copy(self->exits.chosen));
      return run_node(self, at->children[0]);
    case LABEL:
      /* A jump back to it counts in the function's next pass, which a trial does not make. */
      if (at->last && self->races) self->steps_left = 0;
      state_merge(self, &self->now,
                  at->last ? state_copy(&own->labels[at->number]) : state_take(&own->labels[at->number]));
      return run_node(self, at->children[0]);
    case GOTO:
      self->jumps++;
      own->must_repeat |= state_merge(self, &own->labels[at->number], state_take(&self->now)) && at->last;
      break;
    case BREAK:
      jump(self, self->exits.broken);
      break;
    case CONTINUE:
      jump(self, self->exits.continued);
      break;
    default:
      result = run_node(self, at->children[0]);
      if (!is_reached(&self->now)) break;
      if (is_reached(&own->returned)) run_merge_values(self, &result, own->result);
      own->result = result;
      jump(self, &own->returned);
  }
  return result;
}

/* Variables that are never in scope together share their cells. Returns how many cells there are with the function's.
 */
static size_t add_objects(run *self, const function *called) {
  size_t first = self->object_count;
  size_t end = self->now.count;
  self->object_count += called->variable_count;
  if (self->object_count > self->object_room)
    self->objects = resize(self->objects, self->object_room = 2 * self->object_count, sizeof(object));
  for (size_t i = 0; i < called->variable_count; i++) {
    const variable *each = called->variables[i];
    const object *outer = &self->objects[first + (each->outer ? each->outer->index : i)];
    size_t first_cell = each->outer ? outer->first_cell + outer->cell_count : self->now.count;
    int64_t pieces = each->type.size / each->grain;
    bool is_split = self->is_careful && pieces > 1 && pieces <= MOST_CELLS && each->type.size % each->grain == 0;
    size_t cells = is_split ? (size_t)pieces : 1;
    self->objects[first + i] = (object){each->is_private ? PRIVATE : AUTOMATIC, each, first_cell, cells, false, false};
    if (first_cell + cells > end) end = first_cell + cells;
    *(each->is_private ? &self->private_bytes : &self->automatic_bytes) += (uint64_t)each->type.size;
  }
  if (self->private_bytes > self->facts.private_bytes) self->facts.private_bytes = self->private_bytes;
  if (self->automatic_bytes > self->facts.automatic_bytes) self->facts.automatic_bytes = self->automatic_bytes;
  return end;
}

static void run_passes(run *self, const function *called) {
  frame *own = self->frame;
  state start = own->labels ? state_copy(&self->now) : (state){0};
  do {
    own->must_repeat = false;
    if (!is_reached(&self->now)) self->now = state_copy(&start);
    run_node(self, called->body);
    state_merge(self, &own->returned, state_take(&self->now));
  } while (own->must_repeat);
  state_drop(&start);
}

value run_function(run *self, const node *at, function *called, const value *arguments, size_t count) {
  if (called->is_running) run_refuse(self, at, "this call is recursive, which a GPU does not allow", "use a loop");
  if (called->is_running || !is_reached(&self->now)) return (value){0};
  frame own = {self->object_count, called->label_count,
               .labels = called->label_count ? allocate(called->label_count, sizeof(state)) : NULL};
  frame *caller = self->frame;
  state before = self->now;
  uint64_t counters[] = {self->jumps, self->private_bytes, self->automatic_bytes};
  size_t cells = add_objects(self, called);
  self->now.cells = resize(self->now.cells, cells, sizeof(cell));
  memset(self->now.cells + before.count, 0, (cells - before.count) * sizeof(cell));
  self->now.count = cells;
  self->frame = &own;
  for (size_t i = 0; i < count && i < called->parameter_count; i++) {
    const object *parameter = &self->objects[own.first_object + i];
    if (parameter->variable->type.kind == OTHER_TYPE) run_escape(self, arguments[i]);
    self->now.cells[parameter->first_cell].held = arguments[i];
  }
  called->is_running = true;
  run_passes(self, called);
  called->is_running = false;
  for (size_t i = 0; i < called->label_count; i++) state_drop(&own.labels[i]);
  free(own.labels);
  self->now = own.returned;
  self->now.count = is_reached(&self->now) ? before.count : 0;
  self->now.doubt = before.doubt;
  self->object_count = own.first_object;
  self->frame = caller;
  self->jumps = counters[0];
  self->private_bytes = counters[1];
  self->automatic_bytes = counters[2];
  return own.result;
}
