/* Running a kernel without its data. There are two kinds of run.
 *
 * A proof stands for every launch. It takes both ways of a branch that it cannot decide, and repeats a loop until what
 * it knows stops changing. For each variable it follows which item wrote it last, since on cpu that is whose value a
 * read gets.
 *
 * A trial is one group of one made-up launch, item by item. It records which item touches which address between
 * barriers. */
#ifndef CHECK_RUN_H
#define CHECK_RUN_H

#include "report.h"
#include "value.h"

/* Along one axis, who may have written a variable last. Greater numbers stand for the one item that passed a test such
 * as `t == 0`. */
enum { NO_ITEM, THIS_ITEM, OTHER_ITEM, FIRST_TESTED_ITEM };

/* A scalar, or a piece of an array or struct, or all of a large one. */
typedef struct cell {
  value held;
  uint32_t writer[3];
  const node *written_at; /* in a loop over items */
} cell;

/* How likely it is that a real launch gets here as a trial did. */
typedef enum doubt { CERTAIN, LIKELY, UNLIKELY } doubt;

/* What is known at one point of the code. All zero is a point that is never reached. */
typedef struct state {
  cell *cells;
  size_t count;
  uint32_t only[3]; /* along each axis, the one item that can be here, or NO_ITEM */
  doubt doubt;
  bool cooperates; /* the kernel has surely shown by here that it knows of groups, so cpu gives it one at a time */
} state;

typedef enum object_kind { NO_OBJECT, STATICS, SCRATCH_MEMORY, BUFFER, PRIVATE, AUTOMATIC } object_kind;

/* The first objects. The buffers follow, and then the variables of the functions that are running. */
enum { STATICS_OBJECT = 1, SCRATCH_OBJECT, FIRST_BUFFER };

typedef struct object {
  object_kind kind;
  const variable *variable;
  size_t first_cell, cell_count;
  bool is_set;      /* a private variable, by any item */
  bool has_escaped; /* a pointer with no one target may lead to it */
} object;

typedef struct frame {
  size_t first_object, label_count;
  state returned, *labels;
  value result;
  bool must_repeat;
} frame;

/* The states that have left the innermost loop or switch, and that which entered the switch. */
typedef struct exits {
  state *broken, *continued;
  const state *chosen;
  const node *choosing;
  value choice;
} exits;

typedef struct touch {
  uint32_t target;
  uint64_t name; /* of the address */
  bool writes;
} touch;

typedef struct refusal {
  const node *at;
  const char *problem, *advice;
} refusal;

enum { MOST_REFUSALS = 16 };

/* What a proof finds besides refusals. An axis is a bit. */
typedef struct facts {
  unsigned item_axes, group_axes; /* that some loop is written for */
  unsigned single_axes;           /* along which a group must have one item */
  const node *single_at[3];       /* and why */
  unsigned stored_axes;           /* along which some store is outside the loops */
  const node *repeated_at[3];     /* for each axis, something outside its loops that may not be done twice */
  const node *fused_update;       /* such a thing along x, where cpu may be running many groups as one */
  uint64_t scratch_loop;          /* the number of the first loop that took WEIR_SCRATCH there */
  bool writes_buffers, has_atomics, has_barriers, uses_scratch;
  bool truncates; /* it converts a float to an integer */
  uint64_t private_bytes, automatic_bytes;
  const node *uses_floats, *uses_doubles, *uses_rounding;
} facts;

/* A condition that is the same for every item, such as `if (bias)`, can be proved for one outcome at a time. */
typedef struct assumption {
  uint64_t name;
  bool holds;
} assumption;

enum { MOST_ASSUMPTIONS = 128 };

typedef struct assumptions {
  assumption each[MOST_ASSUMPTIONS];
  size_t count;
} assumptions;

typedef struct run {
  state now;
  object *objects;
  size_t object_count, object_room;
  frame *frame;
  exits exits;
  const node *item_loops[3]; /* that are running, along each axis */
  uint64_t steps_left, jumps, item_loops_run, x_loops_run, private_bytes, automatic_bytes;

  /* Of a proof. A careful one unrolls loops, and follows each element of an array. */
  bool is_careful, saw_other_items_value;
  assumptions *assumptions; /* or NULL */
  uint64_t assumptions_used, elements_used;
  facts facts;
  refusal refusals[MOST_REFUSALS];
  size_t refusal_count;
  touch *touches; /* while operands are evaluated whose order is not defined */
  size_t touch_count, touch_room, watchers;

  /* Of a trial. */
  struct races *races;
  uint32_t group_size[3];
  value indices[4];
  int32_t item[3]; /* along each axis, or -1 outside its loops, where every item is */
} run;

static inline bool is_reached(const state *self) { return self->cells; }

static inline unsigned axes_in_loops(const run *self) {
  return (self->item_loops[0] ? 1U : 0) | (self->item_loops[1] ? 2U : 0) | (self->item_loops[2] ? 4U : 0);
}

/* ---- state.c ---- */

state state_copy(const state *self);
state state_take(state *self);
void state_drop(state *self);

/* Makes `into` stand for `other` too, which it takes. Returns whether `into` changed. */
bool state_merge(run *self, state *into, state other);

/* Who wrote last if it was either of these. */
uint32_t either_writer(uint32_t first, uint32_t second);

/* An item's turn along these axes is over, so what it wrote is now another item's. */
void state_end_turn(state *self, unsigned axes);

void run_merge_values(run *self, value *into, value other);

/* For a pointer that the run is about to lose sight of. */
void run_escape(run *self, value pointer);

/* Whether a proof has yet to refuse that node. If so, the caller must. */
bool run_may_refuse(const run *self, const node *at);
void run_refuse(run *self, const node *at, const char *problem, const char *advice);

/* ---- access.c ---- */

value run_load(run *self, const node *at, value address);

/* `updates` if the value was computed from the old one, as by += or an atomic. */
void run_store(run *self, const node *at, value address, value stored, bool updates);
void run_atomic(run *self, const node *at, value address);

/* ---- evaluate.c ---- */

value run_node(run *self, const node *at);

/* Goes on where the condition holds, and returns the state where it does not. */
state run_test(run *self, const node *condition);

/* ---- flow.c ---- */

value run_statement(run *self, const node *at);
value run_function(run *self, const node *at, function *called, const value *arguments, size_t count);

/* Runs `turn` until no further turn can tell anything new. It returns false once the loop is over. */
void run_until_settled(run *self, const node *loop, bool (*turn)(run *self, const node *loop, state *left),
                       state *left);

/* ---- items.c ---- */

value run_construct(run *self, const node *at);

#endif
