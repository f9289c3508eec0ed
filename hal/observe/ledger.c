/* Indexes accesses by bytes and by line, and searches both indexes for those that are unordered. */
#include "observe/ledger.h"

#include <stdlib.h>

/* The accesses of one line. Whatever comes after the newest comes after them all. */
typedef struct group {
  tree_node by_line;
  list_link by_recency;
  uint64_t serial; /* of the last that was added */
  tree accesses;
  list in_order;
} group;

static uint64_t serial;

static group *find_group(const ledger *self, const line *of) {
  tree_node *node = tree_lookup(&self->groups, of->number);
  return node ? CONTAINER_OF(node, group, by_line) : NULL;
}

static group *group_at(list_link *link) { return link ? CONTAINER_OF(link, group, by_recency) : NULL; }
static access *access_at(list_link *link) { return link ? CONTAINER_OF(link, access, in_order) : NULL; }
static access *newest_of(const group *of) { return CONTAINER_OF(of->in_order.last, access, in_order); }

bool ledger_add(ledger *self, access *added) {
  group *own = find_group(self, added->by.at.line);
  if (own) {
    list_remove(&self->by_recency, &own->by_recency);
  } else {
    if (!(own = calloc(1, sizeof *own))) return false;
    own->by_line.start = added->by.at.line->number;
    tree_insert(&self->groups, &own->by_line);
  }
  own->serial = ++serial;
  list_append(&self->by_recency, &own->by_recency);
  added->group = own;
  added->in_ledger = added->in_group =
      (tree_node){.start = added->bytes.start, .end = added->bytes.start + added->bytes.size};
  tree_insert(&self->accesses, &added->in_ledger);
  tree_insert(&own->accesses, &added->in_group);
  list_append(&own->in_order, &added->in_order);
  return true;
}

void ledger_remove(ledger *self, access *removed) {
  group *own = removed->group;
  tree_remove(&self->accesses, &removed->in_ledger);
  tree_remove(&own->accesses, &removed->in_group);
  list_remove(&own->in_order, &removed->in_order);
  if (own->in_order.first) return;
  tree_remove(&self->groups, &own->by_line);
  list_remove(&self->by_recency, &own->by_recency);
  free(own);
  if (self->accesses.root) return;
  if (self->cleared.at.line) line_drop_user(self->cleared.at.line);
  if (self->summary.line) line_drop_user(self->summary.line);
  *self = (ledger){0};
}

static vector_clock clock_of(const actor *by) {
  vector_clock latest = clock_at((tick){by->at.line, UINT64_MAX});
  latest.host_time = MAX(latest.host_time, by->host_time);
  return latest;
}

bool access_is_before(const access *old, const actor *by) {
  if (old->by.at.line == by->at.line) return true;
  vector_clock known = clock_of(by);
  return (old->seen_at && old->seen_at <= known.host_time) || clock_covers(known, old->by.at);
}

/* ---- By bytes ---- */

typedef struct walk {
  const observed_access *bytes;
  bool in_group;
  access_visitor *visit;
  void *arg;
} walk;

/* False if it was told to stop. */
static bool walk_overlaps(tree_node *node, const walk *self) {
  for (; node && node->furthest_end > self->bytes->start; node = node->right) {
    if (!walk_overlaps(node->left, self)) return false;
    if (node->start >= self->bytes->start + self->bytes->size) break;
    access *each = self->in_group ? CONTAINER_OF(node, access, in_group) : CONTAINER_OF(node, access, in_ledger);
    if (node->end <= self->bytes->start) continue;
    check_steps++;
    if (self->visit(each, self->arg) == VISIT_NO_MORE) return false;
  }
  return true;
}

void ledger_each_overlap(const ledger *self, const access *like, const observed_access *bytes, access_visitor *visit,
                         void *arg) {
  (void)walk_overlaps(like ? like->group->accesses.root : self->accesses.root,
                      &(walk){bytes, like != NULL, visit, arg});
}

static bool touches(const group *some, const observed_access *bytes) {
  return tree_next_overlap(&some->accesses, bytes->start, bytes->start + bytes->size, (tree_place){0});
}

/* ---- What an operation does not come after ---- */

typedef struct search {
  const actor *by;
  const observed_access *bytes;
  access_visitor *visit;
  void *arg;
  int64_t budget;
  bool over;
} search;

static bool may_go_on(search *self) {
  check_steps++;
  return !self->over && --self->budget >= 0;
}

static next_visit tell(search *self, access *found) {
  next_visit next = self->visit(found, self->arg);
  self->over = next == VISIT_NO_MORE;
  return next;
}

static next_visit tell_if_unordered(access *found, void *arg) {
  search *self = arg;
  if (!may_go_on(self)) return VISIT_NO_MORE;
  return access_is_before(found, self->by) ? VISIT_NEXT : tell(self, found);
}

static void search_by_bytes(const ledger *in, search *self) {
  self->over |= walk_overlaps(in->accesses.root, &(walk){self->bytes, false, tell_if_unordered, self});
}

static void search_group(const group *some, search *self) {
  uint64_t end = self->bytes->start + self->bytes->size;
  for (access *each = newest_of(some); each && !access_is_before(each, self->by) && may_go_on(self);
       each = access_at(each->in_order.previous)) {
    bool overlaps = each->in_group.start < end && each->in_group.end > self->bytes->start;
    if (overlaps && tell(self, each) != VISIT_NEXT) return;
  }
}

/* Whether the operation's clock includes that of `cleared`, so that it follows the older accesses too. */
static bool is_cleared_too(const ledger *in, const search *self) {
  enum { STEPS_FOR_A_PATH = 64 };
  int64_t budget = self->budget + STEPS_FOR_A_PATH;
  vector_clock known = clock_of(self->by);
  if (known.host_time < in->cleared.host_time) return false;
  if (in->cleared.at.line == self->by->at.line) return true;
  return (!in->cleared.own.line || clock_covers(known, in->cleared.own)) &&
         ticks_include(known.ticks, clock_at_least(in->cleared.at).ticks, &budget);
}

static void note_cleared(ledger *in, const actor *by) {
  line *before = in->cleared.at.line;
  const group *own = find_group(in, by->at.line);
  in->cleared.at = (tick){line_add_user(by->at.line), by->at.count};
  in->cleared.own = own ? newest_of(own)->by.at : (tick){0};
  in->cleared.host_time = clock_of(by).host_time;
  in->cleared.serial = serial;
  if (before) line_drop_user(before);
}

static void search_by_line(ledger *in, search *self) {
  bool after_all = true;
  bool asked = false;
  for (const group *each = group_at(in->by_recency.last); each; each = group_at(each->by_recency.previous)) {
    if (!may_go_on(self)) return;
    if (!asked && each->serial <= in->cleared.serial) {
      if (is_cleared_too(in, self)) break;
      asked = true;
    }
    if (access_is_before(newest_of(each), self->by)) continue;
    if (touches(each, self->bytes)) search_group(each, self);
    after_all &= access_is_before(newest_of(each), self->by); /* the visitor may have waited for it */
  }
  if (after_all) note_cleared(in, self->by);
  self->over |= self->budget >= 0;
}

/* Going by line is quick where the operation comes after most accesses, and going by bytes where it touches few. They
 * take turns with a growing budget, so the search costs a few times as much as the better one. */
void ledger_each_unordered(ledger *self, const actor *by, const observed_access *bytes, access_visitor *visit,
                           void *arg) {
  search run = {.by = by, .bytes = bytes, .visit = visit, .arg = arg, .over = !self->accesses.root};
  for (int64_t budget = 8; !run.over; budget *= 4) {
    run.budget = budget;
    search_by_line(self, &run);
    run.budget = budget;
    if (!run.over) search_by_bytes(self, &run);
  }
}

tick ledger_summary(ledger *self, const observed_access *bytes) {
  const tree_node *first = tree_first(&self->accesses);
  if (!first || first->start < bytes->start || self->accesses.root->furthest_end > bytes->start + bytes->size)
    return (tick){0};
  if (!self->summary.line && !(self->summary.line = line_create("a buffer"))) return (tick){0};
  /* A postponed wait needs the clock as it was. */
  self->summary.count += self->summary.line->clock_users > 1;
  for (const group *each = group_at(self->by_recency.last); each && each->serial > self->summarised;
       each = group_at(each->by_recency.previous))
    clock_join(self->summary.line, self->summary.count, newest_of(each)->by.at, 0);
  self->summarised = serial;
  return self->summary;
}
