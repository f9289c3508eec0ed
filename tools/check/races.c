/* Records each address's reads and writes during a trial, and reports those that conflict. */
#include "races.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

typedef struct visit {
  const node *at; /* NULL if there was none */
  int32_t item[3];
  doubt doubt;
} visit;

/* Since the latest barrier, except for the key and `was_filled`. */
typedef struct history {
  uint32_t target;
  int64_t offset;
  bool was_filled;
  uint64_t barriers;
  visit write, reads[2], atomic; /* the reads are by two different items */
  uint64_t written;              /* the name of the value */
  bool was_updated;              /* its writer had read it first */
  bool has_writers, writers_agree;
} history;

uint64_t races_item(const run *self) {
  return self->races ? name_from(name_from((uint64_t)self->item[0], (uint64_t)self->item[1]), (uint64_t)self->item[2])
                     : 0;
}

static int by_address(const void *first, const void *second) {
  const history *a = first;
  const history *b = second;
  return a->target != b->target ? (a->target > b->target) - (a->target < b->target)
                                : (a->offset > b->offset) - (a->offset < b->offset);
}

static history *history_at(races *self, value address) {
  history wanted = {.target = address.target, .offset = address.number, .barriers = self->barriers};
  history **found = tfind(&wanted, &self->addresses, by_address);
  if (!found) found = tsearch(memcpy(allocate(1, sizeof wanted), &wanted, sizeof wanted), &self->addresses, by_address);
  if (!found) abort();
  wanted.was_filled = (*found)->was_filled || (*found)->write.at || (*found)->atomic.at;
  if ((*found)->barriers != self->barriers) **found = wanted;
  return *found;
}

static bool can_be_two_items(const run *self, const visit *a, const visit *b) {
  for (int axis = 0; axis < 3; axis++) {
    if (self->group_size[axis] > 1 && (a->item[axis] != b->item[axis] || a->item[axis] < 0)) return true;
  }
  return false;
}

/* Whether each item that makes visit `b` has made `a` too. */
static bool includes(const visit *a, const visit *b) {
  for (int axis = 0; axis < 3; axis++) {
    if (a->item[axis] >= 0 && a->item[axis] != b->item[axis]) return false;
  }
  return a->at != NULL;
}

static bool conflicts(const run *self, const visit *earlier, const visit *later, doubt most) {
  return earlier->at && earlier->doubt <= most && later->doubt <= most && can_be_two_items(self, earlier, later);
}

static void report(run *self, const history *of, const visit *earlier, const visit *later, use how) {
  const object *memory = &self->objects[of->target];
  bool is_read = earlier == &of->reads[0] || earlier == &of->reads[1];
  race found = {earlier->at,
                later->at,
                !is_read,
                how != READS,
                later->item[0] < 0 && how != READS,
                memory->kind == BUFFER ? memory->variable->name : NULL};
  if (!self->races->any.first) self->races->any = found;
  if (memory->kind == SCRATCH_MEMORY && !of->was_filled && !self->races->lost_scratch && !self->races->unfilled.first &&
      !of->atomic.at && (how == READS ? !of->has_writers : is_read && !of->write.at && !includes(later, earlier)))
    self->races->unfilled = found;
}

static void note_read(run *self, history *of, const visit *now) {
  if (includes(&of->write, now) || of->writers_agree) return;
  if (conflicts(self, &of->write, now, CERTAIN)) report(self, of, &of->write, now, READS);
  if (of->reads[0].at && memcmp(of->reads[0].item, now->item, sizeof now->item) != 0) of->reads[1] = of->reads[0];
  of->reads[0] = *now;
}

/* Under a condition on the data, one item alone may pass. But two that both count or sum there are taken to be a race.
 */
static void note_write(run *self, history *of, const visit *now, value stored) {
  bool updates = includes(&of->reads[0], now);
  bool agrees = of->write.at && (of->written == stored.name || !of->written || !stored.name);
  if (conflicts(self, &of->write, now, updates && of->was_updated ? LIKELY : CERTAIN) && (updates || !agrees))
    report(self, of, &of->write, now, WRITES);
  for (int i = 0; i < 2; i++) {
    if (conflicts(self, &of->reads[i], now, CERTAIN)) report(self, of, &of->reads[i], now, WRITES);
  }
  if (conflicts(self, &of->atomic, now, CERTAIN)) report(self, of, &of->atomic, now, WRITES);
  bool is_another = of->write.at && can_be_two_items(self, &of->write, now);
  of->writers_agree = is_another && agrees && !updates;
  of->has_writers |= is_another;
  of->write = *now;
  of->written = stored.name;
  of->was_updated = updates;
}

void races_note(run *self, const node *at, value address, use how, value stored) {
  if (!self->races) return;
  visit now = {at, {self->item[0], self->item[1], self->item[2]}, self->now.doubt};
  bool is_recorded = address.target && address.is_known && now.doubt < UNLIKELY;
  if (how != READS && address.target < FIRST_BUFFER && (!is_recorded || now.doubt)) self->races->lost_scratch = true;
  if (!is_recorded) return;
  history *of = history_at(self->races, address);
  if (how == READS) note_read(self, of, &now);
  if (how == WRITES) note_write(self, of, &now, stored);
  if (how != IS_ATOMIC) return;
  if (conflicts(self, &of->write, &now, CERTAIN)) report(self, of, &of->write, &now, how);
  of->atomic = now;
}

void races_note_private(run *self, const node *read, const object *of) {
  if (!self->races || self->races->unset_at || self->now.doubt || of->is_set || of->has_escaped) return;
  self->races->unset_at = read;
  self->races->unset_name = of->variable->name;
}

void races_free(races *self) { tdestroy(self->addresses, free); }
