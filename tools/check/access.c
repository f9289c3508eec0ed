/* Loads and stores: of variables, which cpu shares among items and a GPU does not, and of memory, which both share. */
#include "races.h"
#include "run.h"

static object *target_of(const run *self, value address) {
  return &self->objects[address.target < self->object_count ? address.target : 0];
}

static uint32_t bit_of(value address) { return UINT32_C(1) << address.target % 32; }

static void note_touch(run *self, value address, bool writes) {
  if (!self->watchers || !address.target) return;
  if (self->touch_count == self->touch_room)
    self->touches = resize(self->touches, self->touch_room = 2 * self->touch_room + 64, sizeof(touch));
  uint64_t name = address.is_known ? name_from(address.target, (uint64_t)address.number) : address.name;
  self->touches[self->touch_count++] = (touch){address.target, name, writes};
}

typedef struct span {
  cell *first, *end;
  bool is_exact; /* the access covers just these cells, and all of each */
} span;

static span cells_at(const run *self, const object *of, value address, int64_t size) {
  cell *first = self->now.cells + of->first_cell;
  int64_t whole = of->variable->type.size;
  if (!address.is_known || address.number < 0 || size <= 0 || address.number > whole - size)
    return (span){first, first + of->cell_count, false};
  int64_t grain = of->cell_count > 1 ? of->variable->grain : whole;
  return (span){first + address.number / grain, first + (address.number + size + grain - 1) / grain,
                address.number % grain == 0 && size % grain == 0};
}

static void refuse_read(run *self, const node *at, const object *of, const cell *read, bool is_in_loop) {
  const char *name = of->variable->name;
  self->saw_other_items_value = true;
  if (!run_may_refuse(self, at)) return;
  const char *advice =
      formatted(is_in_loop ? "declare it inside the loop; or, for each item to keep its own across loops, write "
                             "WEIR_PRIVATE(type, %s) and WEIR_OWN(%s)"
                           : "write WEIR_PRIVATE(type, %s), and combine the items' values with "
                             "WEIR_GROUP_SUM(WEIR_OWN(%s)) or pass one through WEIR_SCRATCH",
                name, name);
  if (of->variable->type.kind == ARRAY)
    advice = formatted("%s; an array that the items share is a part of WEIR_SCRATCH", advice);
  run_refuse(self, at,
             formatted("`%s` is written in a loop over items (%s), and on cpu this read could get another item's value",
                       name, place_text((read->written_at ? read->written_at : at)->place)),
             advice);
}

static void check_read(run *self, const node *at, const object *of, span cells) {
  for (const cell *each = cells.first; each < cells.end && !self->races; each++) {
    for (int axis = 0; axis < 3; axis++) {
      uint32_t writer = each->writer[axis];
      if (writer > THIS_ITEM && writer != self->now.only[axis]) refuse_read(self, at, of, each, self->item_loops[axis]);
    }
  }
}

static bool is_scalar(type of) { return of.kind != OTHER_TYPE && of.kind != ARRAY; }

static value load_variable(run *self, const node *at, const object *of, value address) {
  span cells = cells_at(self, of, address, at->type.size);
  check_read(self, at, of, cells);
  if (cells.is_exact && of->variable->type.kind == at->type.kind && is_scalar(at->type)) return cells.first->held;
  for (const cell *each = cells.first; each < cells.end; each++) run_escape(self, each->held);
  value part = value_from(MEMBER, cells.first->held, address);
  return (value){.name = part.name ? name_from(part.name, name_of_type(at->type)) : 0,
                 .read_from = part.read_from,
                 .is_fixed = part.is_fixed};
}

static void store_variable(run *self, const node *at, const object *of, span cells, value stored) {
  bool is_followed = cells.is_exact && of->variable->type.kind == at->type.kind && is_scalar(at->type) &&
                     of->variable->type.is_signed == at->type.is_signed;
  if (!is_followed) run_escape(self, stored);
  for (cell *each = cells.first; each < cells.end; each++) {
    if (!cells.is_exact) run_escape(self, each->held);
    each->held =
        is_followed ? stored : (value){.name = cells.is_exact ? stored.name : 0, .read_from = stored.read_from};
    for (int axis = 0; axis < 3; axis++) {
      uint32_t writer = !self->item_loops[axis] ? NO_ITEM : self->now.only[axis] ? self->now.only[axis] : THIS_ITEM;
      each->writer[axis] = cells.is_exact ? writer : either_writer(each->writer[axis], writer);
    }
    if (cells.is_exact || axes_in_loops(self)) each->written_at = at;
  }
}

/* A launch in which an index runs past a variable's end is undefined, so nothing need be proved of it. */
static bool goes_on(run *self, const node *at, value address) {
  const object *of = target_of(self, address);
  if (self->assumptions && of->kind == AUTOMATIC && of->cell_count > 1) {
    self->elements_used++;
    if (address.is_known && address.number > of->variable->type.size - at->type.size) state_drop(&self->now);
  }
  return is_reached(&self->now);
}

value run_load(run *self, const node *at, value address) {
  if (!goes_on(self, at, address)) return (value){0};
  const object *of = target_of(self, address);
  value loaded = value_named(address.name ? name_from(DEREFERENCE, address.name) : 0);
  note_touch(self, address, false);
  if (of->kind == AUTOMATIC) loaded = load_variable(self, at, of, address);
  if (of->kind == PRIVATE) races_note_private(self, at, of);
  if (of->kind == PRIVATE) loaded.name = name_from(loaded.name, races_item(self));
  if (of->kind == BUFFER) loaded.read_from = bit_of(address);
  if (of->kind == BUFFER || of->kind == SCRATCH_MEMORY) races_note(self, at, address, READS, loaded);
  for (size_t i = 0; (address.reaches & REACHES_VARIABLES) && i < self->object_count; i++) {
    if (self->objects[i].kind == AUTOMATIC && self->objects[i].has_escaped)
      load_variable(self, at, &self->objects[i], (value){0});
  }
  if (at->type.kind == POINTER && !loaded.target && !loaded.reaches && !loaded.is_known)
    loaded.reaches = REACHES_VARIABLES | REACHES_MEMORY;
  return loaded;
}

/* Outside the loops along an axis, a GPU does this for each item along it, and cpu once. */
static void note_memory_write(run *self, const node *at, const object *of, bool may_be_repeated) {
  unsigned outside = ALL_AXES & ~axes_in_loops(self);
  self->facts.stored_axes |= outside;
  if (!may_be_repeated && (outside & AXIS_X) && !self->now.cooperates) self->facts.fused_update = at;
  self->facts.writes_buffers |= of->kind != SCRATCH_MEMORY;
  for (int axis = 0; axis < 3 && !may_be_repeated; axis++) {
    if ((outside >> axis & 1) && !self->facts.repeated_at[axis]) self->facts.repeated_at[axis] = at;
  }
}

static void refuse_static(run *self, const node *at) {
  run_refuse(self, at, "this changes a static variable, which all items and launches would share on cpu",
             "make it an ordinary variable, or pass a buffer");
}

void run_store(run *self, const node *at, value address, value stored, bool updates) {
  if (!goes_on(self, at, address)) return;
  const object *of = target_of(self, address);
  note_touch(self, address, true);
  if (of->kind == AUTOMATIC) {
    store_variable(self, at, of, cells_at(self, of, address, at->type.size), stored);
    return;
  }
  run_escape(self, stored);
  if (of->kind == PRIVATE) self->objects[address.target].is_set = true;
  if (of->kind == STATICS) refuse_static(self, at);
  if (of->kind == BUFFER || of->kind == SCRATCH_MEMORY || (address.reaches & REACHES_MEMORY)) {
    note_memory_write(self, at, of, !updates && !(of->kind == BUFFER && (stored.read_from & bit_of(address))));
    races_note(self, at, address, WRITES, stored);
  }
  for (size_t i = 0; (address.reaches & REACHES_VARIABLES) && i < self->object_count; i++) {
    const object *each = &self->objects[i];
    if (each->kind == AUTOMATIC && each->has_escaped)
      store_variable(self, at, each, cells_at(self, each, (value){0}, 0), stored);
  }
}

void run_atomic(run *self, const node *at, value address) {
  const object *of = target_of(self, address);
  if (!is_reached(&self->now)) return;
  note_touch(self, address, true);
  if (of->kind == STATICS) refuse_static(self, at);
  if (of->kind >= PRIVATE) {
    run_refuse(self, at, "an atomic cannot work on a variable, of which each item has its own",
               "give it a pointer into a buffer or into WEIR_SCRATCH");
  }
  self->facts.has_atomics = true;
  note_memory_write(self, at, of, false);
  races_note(self, at, address, IS_ATOMIC, (value){0});
}
