/* Runs the proof and the trials on one kernel, and checks its axes and its memory. */
#include "kernel.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "races.h"

enum {
  PROOF_STEPS = 30000000,
  MOST_CASES = 4096,
  TRIAL_STEPS = 2000000,
  MOST_BYTES_OF_ITEM = 512 << 10, /* as CUDA allows */
  MOST_PRIVATE_BYTES = 4 << 20,   /* of a group; half of the least stack that a kernel has on cpu */
};

/* Large, so that the first few items' rows do not overlap. `falling` turns their order around. */
static value made_up_argument(const variable *parameter, bool falling) {
  int64_t rank = falling ? 40 - (int64_t)parameter->index : (int64_t)parameter->index;
  return value_made_up(10007 + 1291 * rank + 3 * rank * rank);
}

static void run_kernel(run *self, function *kernel, bool falling) {
  size_t count = kernel->parameter_count;
  value *arguments = allocate(count, sizeof *arguments);
  self->objects = allocate(self->object_room = FIRST_BUFFER + count, sizeof(object));
  self->objects[STATICS_OBJECT].kind = STATICS;
  self->objects[SCRATCH_OBJECT].kind = SCRATCH_MEMORY;
  self->object_count = FIRST_BUFFER;
  for (size_t i = 0; i < count; i++) {
    const variable *each = kernel->variables[i];
    arguments[i] = value_fixed(name_from(VARIABLE, i));
    if (self->races && each->type.kind == INTEGER && each->type.size >= 4)
      arguments[i] = made_up_argument(each, falling);
    if (each->type.kind != POINTER) continue;
    arguments[i] = value_pointer((uint32_t)self->object_count);
    self->objects[self->object_count++] = (object){.kind = BUFFER, .variable = each};
  }
  self->now.cells = allocate(1, sizeof(cell));
  for (int axis = 0; axis < 3; axis++) self->item[axis] = -1;
  run_function(self, kernel->body, kernel, arguments, count);
  state_drop(&self->now);
  free(arguments);
  free(self->objects);
  free(self->touches);
}

/* Proves it for each combination of the conditions that are the same for every item, as far as the steps last. */
static bool prove_case_by_case(function *kernel) {
  assumptions made = {0};
  uint64_t steps = PROOF_STEPS;
  for (int cases = 0; cases < MOST_CASES; cases++) {
    run proof = {.steps_left = steps, .is_careful = true, .assumptions = &made};
    memcpy(proof.group_size, kernel->shape, sizeof proof.group_size);
    run_kernel(&proof, kernel, false);
    if (proof.refusal_count || !(steps = proof.steps_left)) return false;
    while (made.count && !made.each[made.count - 1].holds) made.count--;
    if (!made.count) return true;
    made.each[made.count - 1].holds = false;
  }
  return false;
}

/* Most kernels need no care, which takes longer. False if it is refused. */
static bool prove(function *kernel, facts *out_facts) {
  run proof;
  for (int careful = 0; careful < 2; careful++) {
    proof = (run){.steps_left = PROOF_STEPS, .is_careful = careful};
    memcpy(proof.group_size, kernel->shape, sizeof proof.group_size);
    run_kernel(&proof, kernel, false);
    if (!proof.saw_other_items_value) break;
  }
  if (proof.saw_other_items_value && prove_case_by_case(kernel)) proof.refusal_count = 0;
  for (size_t i = 0; i < proof.refusal_count; i++)
    refuse(proof.refusals[i].at->place, proof.refusals[i].problem, proof.refusals[i].advice);
  if (!proof.steps_left) {
    refuse(kernel->place, formatted("%s has too many nested loops and calls to check", kernel->name),
           "split it, or build with --unchecked");
  }
  *out_facts = proof.facts;
  return !proof.refusal_count && proof.steps_left;
}

static void refuse_repeated(const node *at, char axis) {
  if (at->kind == OWN_INDEX) {
    refuse(at->place,
           formatted("WEIR_OWN is in a loop that has no index along %c, and the group's other loops have", axis),
           "give each WEIR_FOR_LOCAL an index for each axis of the group");
  } else {
    refuse(at->place,
           formatted("this update is outside the loops over the items along %c: a GPU would do it for each of them, "
                     "and cpu once",
                     axis),
           "move it into such a loop; for one item alone, write WEIR_FOR_LOCAL (t) if (t == 0), or WEIR_FOR_X (i, 1)");
  }
}

/* Gives the axes along which a group must have one item. */
static unsigned check_axes(const function *kernel, const facts *known) {
  unsigned single = known->single_axes | (known->stored_axes & ~known->item_axes);
  for (int axis = 0; axis < 3; axis++) {
    char name = (char)('x' + axis);
    bool is_single = kernel->shape[axis] ? kernel->shape[axis] == 1 : single >> axis & 1;
    if (!is_single && known->repeated_at[axis]) refuse_repeated(known->repeated_at[axis], name);
    if (!is_single && known->single_at[axis]) {
      refuse(known->single_at[axis]->place,
             formatted("this concerns the whole group, and is inside a loop over its %" PRIu32 " items along %c",
                       kernel->shape[axis], name),
             "use WEIR_FOR_GROUP (x, y) and WEIR_FOR_LOCAL (x, y)");
    }
  }
  if (known->fused_update && (known->group_axes & AXIS_X)) {
    refuse(known->fused_update->place,
           "this update is outside the loops along x: a GPU would do it for each group, and cpu once for many",
           "move it into WEIR_FOR_GROUP or WEIR_FOR_X");
  }
  return single;
}

/* Gives the most items that a group may have, or 0 for any number. */
static uint64_t check_memory(const function *kernel, const facts *known) {
  uint64_t most = known->private_bytes ? MOST_PRIVATE_BYTES / known->private_bytes : 0;
  uint64_t bytes = known->private_bytes + known->automatic_bytes;
  if (bytes > MOST_BYTES_OF_ITEM || (most && (uint64_t)kernel->shape[0] * kernel->shape[1] * kernel->shape[2] > most)) {
    refuse(kernel->place,
           formatted("an item of %s has %" PRIu64 " bytes of variables, which is too many", kernel->name, bytes),
           "keep them in a buffer: an item may have 512 KiB, and a group 4 MiB of WEIR_PRIVATE");
  }
  return most;
}

static races try_group(function *kernel, unsigned axes, bool is_large) {
  static const uint32_t large[] = {256, 16, 6};
  races found = {0};
  run trial = {.steps_left = TRIAL_STEPS, .races = &found};
  for (int axis = 0; axis < 3; axis++) {
    uint32_t size = !(axes >> axis & 1) ? 1 : is_large ? large[__builtin_popcount(axes) - 1] : 4;
    trial.group_size[axis] = kernel->shape[axis] ? kernel->shape[axis] : size;
  }
  run_kernel(&trial, kernel, is_large);
  races_free(&found);
  return found;
}

/* A kernel may be written for one size of group, or one order of sizes. So a race counts if two trials have one. */
static void check_races(function *kernel, const facts *known, unsigned axes) {
  races small = try_group(kernel, axes, false);
  if (!small.any.first && !small.unset_at && (!known->uses_scratch || kernel->shape[0])) return;
  races large = try_group(kernel, axes, true);
  if (small.unset_at && large.unset_at) {
    refuse(small.unset_at->place, formatted("`%s` is read before any item has set it", small.unset_name),
           formatted("first write WEIR_FOR_LOCAL (t) WEIR_OWN(%s) = 0;", small.unset_name));
  }
  race found = small.any.first && large.any.first ? small.any : small.unfilled.first ? small.unfilled : large.unfilled;
  if (!found.first) return;
  refuse(found.second->place,
         formatted("an item %s %s%s here where another %s (%s), with no barrier between",
                   found.second_writes ? "writes" : "reads", found.memory ? "buffer " : "scratch memory",
                   found.memory ? found.memory : "", found.first_writes ? "writes" : "reads",
                   place_text(found.first->place)),
         found.is_outside_loops
             ? "every item runs what is outside the loops; for one alone, write WEIR_FOR_LOCAL (t) if (t == 0)"
             : "end the loop, and put WEIR_BARRIER() between the two; or give each item a place of its own, or use "
               "WEIR_GROUP_SUM or WEIR_ATOMIC_ADD");
}

static void print_need(const char *need, const node *at) {
  if (at) printf("needs %s %s\n", need, place_text(at->place));
}

void kernel_check(function *kernel) {
  facts known;
  if (!prove(kernel, &known)) return;
  unsigned single = check_axes(kernel, &known);
  uint64_t most_items = check_memory(kernel, &known);
  if (!anything_refused()) check_races(kernel, &known, known.item_axes & ~single);
  /* Groups that no loop tells apart would all write the same places, unless they share out the work by atomics. */
  unsigned single_groups = known.writes_buffers && !known.has_atomics ? ALL_AXES & ~known.group_axes : 0;
  if (known.fused_update) single_groups |= AXIS_X;
  printf("kernel %s %u %u %" PRIu64 "\n", kernel->name, single, single_groups, most_items);
  if (known.truncates) puts("truncates");
  if (known.has_barriers) printf("needs barriers %s\n", kernel->name);
  print_need("doubles", known.uses_doubles);
  print_need("rounding", known.uses_rounding);
  print_need("subnormals", known.uses_floats);
}
