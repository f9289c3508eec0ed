/* Running expressions. */
#include <stdlib.h>
#include <string.h>

#include "run.h"

static value address_of(run *self, const node *at) {
  switch (at->kind) {
    case VARIABLE:
      return value_pointer(at->variable->is_static ? STATICS_OBJECT
                                                   : (uint32_t)(self->frame->first_object + at->variable->index));
    case DEREFERENCE:
      return run_node(self, at->children[0]);
    case MEMBER: {
      static const type bytes = {POINTER, false, sizeof(void *), 1};
      value record = address_of(self, at->children[0]);
      return value_operate(ADD, record, bytes, value_number(at->number), (type){INTEGER, true, 8, 0}, bytes);
    }
    default: /* a temporary, such as a struct that a function returns */
      return value_named(run_node(self, at).name);
  }
}

/* ---- Operands whose order is not defined ---- */

/* In what remains, so that a very long expression costs no more than its length. */
enum { MOST_PAIRS = 1 << 16 };

static void check_order(run *self, const node *at, size_t first, size_t middle) {
  if (first == middle) return;
  if ((middle - first) * (self->touch_count - middle) > MOST_PAIRS)
    first = middle - MOST_PAIRS / (self->touch_count - middle);
  for (const touch *a = self->touches + first; a < self->touches + middle; a++) {
    for (const touch *b = self->touches + middle; b < self->touches + self->touch_count; b++) {
      if (a->target != b->target || a->target >= self->object_count || !(a->writes || b->writes) || !a->name ||
          a->name != b->name || !run_may_refuse(self, at))
        continue;
      const variable *changed = self->objects[a->target].variable;
      run_refuse(
          self, at,
          formatted("one operand changes `%s` and another uses it, and compilers evaluate them in different orders",
                    changed ? changed->name : "memory"),
          "put each in a statement of its own");
    }
  }
}

static bool may_be_swapped(const node *at) {
  operation how = at->operation;
  return at->has_twins && (how == ADD || how == MULTIPLY || (how >= BIT_AND && how <= BIT_XOR) || how >= EQUAL);
}

/* For an assignment, the first is the address, and `out_old` gets what is there if the assignment needs it. */
static void run_operands(run *self, const node *at, value *out, value *out_old) {
  bool is_watched = at->has_call && at->count > 1 && !self->races && !may_be_swapped(at);
  size_t first = self->touch_count;
  self->watchers += is_watched;
  for (size_t i = 0; i < at->count; i++) {
    size_t middle = self->touch_count;
    out[i] = out_old && !i ? address_of(self, at->children[i]) : run_node(self, at->children[i]);
    if (out_old && !i && at->operation) *out_old = run_load(self, at->children[0], out[0]);
    if (is_watched) check_order(self, at, first, middle);
  }
  self->watchers -= is_watched;
  if (!self->watchers) self->touch_count = 0;
}

/* ---- Arithmetic ---- */

static void note_arithmetic(run *self, const node *at, type of) {
  facts *known = &self->facts;
  if (of.size > 8 && (of.kind == FLOATING || of.kind == INTEGER))
    run_refuse(self, at, "a GPU has no arithmetic of more than 64 bits", "use double or uint64_t");
  if (of.kind != FLOATING) return;
  bool rounds = at->operation == DIVIDE || (at->name && !strcmp(at->name, "sqrtf"));
  if (of.size == 8 && !known->uses_doubles) known->uses_doubles = at;
  if (of.size == 4 && !known->uses_floats) known->uses_floats = at;
  if (of.size == 4 && rounds && !known->uses_rounding) known->uses_rounding = at;
}

/* An address that becomes an integer may come back as any pointer. */
static value run_cast(run *self, const node *at) {
  type from = at->children[0]->type;
  value result = value_cast(run_node(self, at->children[0]), from, at->type);
  self->facts.truncates |= from.kind == FLOATING && at->type.kind == INTEGER;
  if (at->type.kind == INTEGER) run_escape(self, result);
  if (at->type.kind == POINTER && from.kind == INTEGER && !result.is_known) {
    result.target = 0;
    result.reaches = REACHES_VARIABLES | REACHES_MEMORY;
  }
  return result;
}

static value run_binary(run *self, const node *at) {
  value operands[2] = {{0}};
  run_operands(self, at, operands, NULL);
  note_arithmetic(self, at, at->children[0]->type);
  return value_operate(at->operation, operands[0], at->children[0]->type, operands[1], at->children[1]->type, at->type);
}

static value run_assignment(run *self, const node *at) {
  const node *place = at->children[0];
  type given = at->children[1]->type;
  value operands[2] = {{0}};
  value old = {0};
  run_operands(self, at, operands, &old);
  value stored = operands[1];
  if (at->operation) {
    /* clang has converted the right operand to the type that both are computed in, except for a shift or a step. */
    bool keeps_type = at->operation == SHIFT_LEFT || at->operation == SHIFT_RIGHT || given.size < place->type.size ||
                      place->type.kind == POINTER || place->type.kind == FLOATING;
    type in = keeps_type ? place->type : given;
    self->facts.truncates |= given.kind == FLOATING && place->type.kind == INTEGER;
    note_arithmetic(self, at, given.kind == FLOATING ? given : place->type);
    stored = value_cast(value_operate(at->operation, value_cast(old, place->type, in), in, stored, given, in), in,
                        place->type);
  }
  run_store(self, place, operands[0], stored, at->operation != NO_OPERATION);
  return at->number ? old : stored;
}

/* Of a function such as frexpf or memcpy. */
static void pass_to_library(run *self, const node *call, const node *argument, value address) {
  if (argument->type.kind != POINTER && argument->type.kind != ARRAY) return;
  bool only_writes = call->name && (!strncmp(call->name, "frexp", 5) || !strncmp(call->name, "modf", 4));
  node *place = allocate(1, sizeof *place);
  *place = (node){.kind = OPAQUE, .type = {.size = only_writes ? argument->type.stride : 0}, .place = call->place};
  bool is_variable = address.target < self->object_count && self->objects[address.target].kind == AUTOMATIC;
  if (!only_writes) address.is_known = false;
  if (!only_writes) run_load(self, place, address);
  if (only_writes || is_variable) run_store(self, place, address, (value){0}, false);
}

static value run_call(run *self, const node *at) {
  value few[8];
  value *arguments = at->count <= 8 ? few : allocate(at->count, sizeof *arguments);
  value result = value_named(name_from(CALL, (uintptr_t)at));
  run_operands(self, at, arguments, NULL);
  if (at->kind == ATOMIC && at->count) {
    run_atomic(self, at, arguments[0]);
    result.name = name_from(result.name, self->steps_left);
  } else if (at->callee && at->callee->body) {
    result = run_function(self, at, at->callee, arguments, at->count);
  } else {
    if (at->count) note_arithmetic(self, at, at->type);
    for (size_t i = 0; i < at->count; i++) {
      self->facts.truncates |=
          at->type.kind == INTEGER && at->name && (strstr(at->name, "round") || strstr(at->name, "rint"));
      pass_to_library(self, at, at->children[i], arguments[i]);
      result = value_from(CALL, result, arguments[i]);
      result.target = 0;
      result.reaches = at->type.kind == POINTER ? REACHES_VARIABLES | REACHES_MEMORY : 0;
      if (result.reaches) run_escape(self, arguments[i]);
    }
  }
  if (arguments != few) free(arguments);
  return result;
}

static value run_opaque(run *self, const node *at) {
  value result = value_named(name_from(OPAQUE, at->count));
  for (size_t i = 0; i < at->count; i++) {
    value operand = run_node(self, at->children[i]);
    run_escape(self, operand);
    result = value_from(OPAQUE, result, operand);
  }
  result.target = 0;
  result.reaches = at->type.kind == POINTER ? REACHES_VARIABLES | REACHES_MEMORY : 0;
  return result;
}

/* ---- Conditions ---- */

/* Notes that only one item is in `where`, if `index` is a loop's and `number` is known. */
static void note_only(const run *self, state *where, value index, value number) {
  if (!index.index_of || !number.is_known || number.target || (uint64_t)number.number >= UINT32_C(1) << 24) return;
  bool is_strided = index.index_of == STRIDED_AXIS + 1;
  for (int axis = 0; axis < 3; axis++) {
    const node *loop = self->item_loops[axis];
    if (loop && (is_strided || axis + 1 == index.index_of))
      where->only[axis] = FIRST_TESTED_ITEM + 4 * (uint32_t)number.number + loop->items;
  }
}

/* NULL if the proof does not assume anything of this condition. */
static const assumption *assume(run *self, value condition) {
  assumptions *made = self->assumptions;
  if (!made || !condition.is_fixed || !condition.name || !axes_in_loops(self)) return NULL;
  size_t i = 0;
  while (i < made->count && made->each[i].name != condition.name) i++;
  if (i == MOST_ASSUMPTIONS) return NULL;
  if (i == made->count) made->each[made->count++] = (assumption){condition.name, true};
  self->assumptions_used++;
  return &made->each[i];
}

static state fork_on(run *self, operation how, const value operands[2], value result) {
  if (result.is_known && !result.target) return result.number ? (state){0} : state_take(&self->now);
  if (!is_reached(&self->now)) return (state){0};
  const assumption *assumed = assume(self, result);
  if (assumed) return assumed->holds ? (state){0} : state_take(&self->now);
  /* Many items pass a test of order, and often just one a test of equality. */
  self->now.doubt = self->now.doubt == CERTAIN && how >= LESS && how <= AT_LEAST ? LIKELY : UNLIKELY;
  state otherwise = state_copy(&self->now);
  for (int side = 0; side < 2 && how >= EQUAL; side++)
    note_only(self, how == EQUAL ? &self->now : &otherwise, operands[side], operands[!side]);
  if (operands[1].is_known && operands[1].number == (how == LESS || how == AT_LEAST) && how >= LESS && how <= AT_LEAST)
    note_only(self, how == LESS || how == AT_MOST ? &self->now : &otherwise, operands[0], value_number(0));
  return otherwise;
}

state run_test(run *self, const node *condition) {
  if (condition->kind == NOT || condition->kind == AND || condition->kind == OR) {
    state otherwise = run_test(self, condition->children[0]);
    if (condition->kind == AND) {
      state_merge(self, &otherwise, run_test(self, condition->children[1]));
      return otherwise;
    }
    state holds = state_take(&self->now);
    self->now = otherwise;
    if (condition->kind == NOT) return holds;
    otherwise = run_test(self, condition->children[1]);
    state_merge(self, &self->now, holds);
    return otherwise;
  }
  value operands[2] = {{0}, value_number(0)};
  if (condition->kind != BINARY || condition->operation < LESS) {
    operands[0] = run_node(self, condition);
    return fork_on(self, UNEQUAL, operands, operands[0]);
  }
  const type *left = &condition->children[0]->type;
  run_operands(self, condition, operands, NULL);
  note_arithmetic(self, condition, *left);
  return fork_on(self, condition->operation, operands,
                 value_operate(condition->operation, operands[0], *left, operands[1], condition->children[1]->type,
                               condition->type));
}

/* Also for !, && and ||, as a choice between 1 and 0. */
static value run_choice(run *self, const node *at) {
  doubt before = self->now.doubt;
  uint64_t jumps = self->jumps;
  bool was_reached = is_reached(&self->now);
  state otherwise = run_test(self, at->kind == CHOICE ? at->children[0] : at);
  value first = at->kind == CHOICE ? run_node(self, at->children[1]) : value_number(1);
  state after_first = state_take(&self->now);
  self->now = otherwise;
  value second = at->kind == CHOICE && at->count > 2 ? run_node(self, at->children[2]) : value_number(0);
  if (!is_reached(&self->now)) second = first;
  if (is_reached(&after_first)) run_merge_values(self, &second, first);
  state_merge(self, &self->now, after_first);
  if (was_reached && jumps == self->jumps) self->now.doubt = before;
  return second;
}

value run_node(run *self, const node *at) {
  if (!self->steps_left) state_drop(&self->now);
  if (!at || !self->steps_left || (!is_reached(&self->now) && !at->has_label)) return (value){0};
  self->steps_left--;
  switch (at->kind) {
    case NUMBER:
      return value_cast(value_number(at->number), at->type, at->type);
    case CONSTANT:
      return value_fixed(name_from(2, (uint64_t)at->number));
    case VARIABLE:
    case MEMBER:
    case DEREFERENCE:
      return at->type.kind == ARRAY ? address_of(self, at) : run_load(self, at, address_of(self, at));
    case ADDRESS:
      return address_of(self, at->children[0]);
    case CAST:
      return run_cast(self, at);
    case BINARY:
      return run_binary(self, at);
    case NOT:
    case AND:
    case OR:
    case CHOICE:
      return run_choice(self, at);
    case ASSIGN:
      return run_assignment(self, at);
    case CALL:
    case ATOMIC:
      return run_call(self, at);
    case OPAQUE:
      return run_opaque(self, at);
    default:
      return at->kind >= ITEM_LOOP ? run_construct(self, at) : run_statement(self, at);
  }
}
