/* Linking launches, and unlinking those that are done. */
#include "capture/succession.h"

#include <stdlib.h>

static spinlock joining = {.rank = RANK_RECORDS};
static atomic_bool any_broken;

bool successions_any_broken(void) { return load_relaxed(&any_broken); }
void successions_lock(void) { lock_take(&joining); }
void successions_unlock(void) { lock_drop(&joining); }
void successions_after_fork(void) { lock_reset(&joining); }

static void release(successor *self) {
  while (self && ref_drop(&self->refs)) {
    successor *before = self->earlier;
    timeline_release(self->at.timeline);
    free(self);
    self = before;
  }
}

succession *succession_create(bool is_fragile) {
  succession *made = malloc(sizeof *made);
  if (made) *made = (succession){.refs = 1, .is_fragile = is_fragile, .broken_at = UINT64_MAX};
  return made;
}

point succession_last(const succession *self) {
  successions_lock();
  point last = self->latest ? (point){timeline_retain(self->latest->at.timeline), self->latest->at.count} : (point){0};
  successions_unlock();
  return last;
}

void succession_release(succession *self) {
  if (!ref_drop(&self->refs)) return;
  release(self->latest);
  free(self);
}

bool succession_join(succession *self, successor *added, point at) {
  ref_take(&added->refs);
  added->at = (point){timeline_retain(at.timeline), at.count};
  added->of = self;
  added->number = self->latest ? self->latest->number + 1 : 0;
  added->earlier = self->latest;
  self->latest = added;
  return added->earlier && added->earlier->at.timeline != at.timeline;
}

successor *succession_extend(succession *self, point at) {
  successions_lock();
  successor *latest = self->latest;
  /* A stream that is recovered after a break must come after the broken place, and not be a part of it (F7). */
  bool extends = latest && latest->at.timeline == at.timeline && latest->is_shared && !succession_is_broken(self);
  if (extends) latest->at.count = at.count;
  successions_unlock();
  return extends ? latest : NULL;
}

bool successors_create(size_t count, successor **out_first) {
  successor *first = NULL;
  for (size_t i = 0; i < count; i++) {
    successor *made = malloc(sizeof *made);
    if (!made) {
      successors_release(first);
      return false;
    }
    *made = (successor){.refs = 1, .next_of_launch = first};
    first = made;
  }
  *out_first = first;
  return true;
}

/* An earlier launch on the same stream has had its turn by now, and the stream itself orders the two. */
static point awaited_by(successor *self) {
  for (successor *before = NULL; (before = self->earlier); release(before)) {
    if (before->at.timeline != self->at.timeline && !point_passed(before->at)) return before->at;
    self->earlier = before->earlier;
    if (self->earlier) ref_take(&self->earlier->refs);
  }
  return (point){0};
}

point successors_awaited(successor *first) {
  point found = {0};
  for (successor *each = first; each; each = each->next_of_launch) {
    point own = awaited_by(each);
    if (own.timeline) found = own;
  }
  return found;
}

void successors_break(const successor *first) {
  successions_lock();
  for (const successor *each = first; each; each = each->next_of_launch) {
    if (!each->of->is_fragile) continue;
    store_release(&each->of->broken_at, MIN(each->number, load_relaxed(&each->of->broken_at)));
    store_relaxed(&any_broken, true);
  }
  successions_unlock();
}

bool successors_follow_break(const successor *first) {
  bool follows = false;
  for (const successor *each = first; each; each = each->next_of_launch)
    follows |= each->number > load_acquire(&each->of->broken_at);
  return follows;
}

void successors_release(successor *first) {
  for (successor *each = NULL; (each = first); release(each)) first = each->next_of_launch;
}
