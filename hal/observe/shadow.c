/* The accesses that the checker remembers, by the bytes that they touch. */
#include <inttypes.h>
#include <stdlib.h>

#include "observe/check.h"
#include "observe/finding.h"

enum { MOST_ACCESSES = 1 << 17, MOST_REPLACED = 16 };

typedef struct space {
  tree_node by_id;
  tree accesses;
} space;

typedef struct access {
  tree_node by_bytes;
  space *space;
  list_link in_line, by_age;
  uint64_t seen_at; /* the host's time, or 0 */
  actor by;
  observed_access bytes;
} access;

static tree spaces;
static list by_age, retired;
static uint64_t access_count;

void shadow_after_fork(void) {
  spaces = (tree){0};
  by_age = retired = (list){0};
  access_count = 0;
}

static space *find_space(uint64_t id) {
  tree_node *node = tree_at_least(&spaces, id);
  return node && node->start == id ? CONTAINER_OF(node, space, by_id) : NULL;
}

static void forget(access *old) {
  line *owner = old->by.at.line;
  list_remove(old->seen_at ? &owner->retired : &owner->accesses, &old->in_line);
  list_remove(old->seen_at ? &retired : &by_age, &old->by_age);
  tree_remove(&old->space->accesses, &old->by_bytes);
  if (!old->space->accesses.root) {
    tree_remove(&spaces, &old->space->by_id);
    free(old->space);
  }
  access_count--;
  line_drop_user(owner);
  free(old);
}

static access *first_of(const list *in_line) {
  // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): forget takes an access off this list, which it finds through the access
  return in_line->first ? CONTAINER_OF(in_line->first, access, in_line) : NULL;
}

bool shadow_remembers(tick at) {
  const access *oldest = first_of(at.line->retired.first ? &at.line->retired : &at.line->accesses);
  return oldest && oldest->by.at.count <= at.count;
}

void shadow_retire(tick at, uint64_t host_time, bool keep) {
  line_retain(at.line);
  for (access *each = NULL; !keep && (each = first_of(&at.line->retired)) && each->by.at.count <= at.count;)
    forget(each);
  for (access *each = NULL; (each = first_of(&at.line->accesses)) && each->by.at.count <= at.count;) {
    if (!keep) {
      forget(each);
      continue;
    }
    list_append(&at.line->retired, list_pop(&at.line->accesses));
    list_remove(&by_age, &each->by_age);
    list_append(&retired, &each->by_age);
    each->seen_at = host_time;
  }
  line_release(at.line);
}

void shadow_drop_retired(void) {
  while (retired.first) forget(CONTAINER_OF(retired.first, access, by_age));
}

static void each_overlap(const observed_access *bytes, void (*visit)(tree_node *node, void *arg), void *arg) {
  const space *in = find_space(bytes->space);
  if (in) tree_each_overlap(&in->accesses, bytes->start, bytes->start + bytes->size, visit, arg);
}

static void describe(text *out, const actor *by, const observed_access *bytes) {
  text_add(out, "\n  %s", by->kind);
  if (by->name[0]) text_add(out, " ");
  if (by->name[0]) text_add_quoted(out, by->name);
  text_add(out, ", operation %" PRIu64 " of %s,\n    %s ", by->at.count, by->at.line->description,
           bytes->writes ? "writes" : "reads");
  if (bytes->buffer) {
    text_add(out, "bytes %" PRIu64 " to %" PRIu64 " of buffer 0x%" PRIx64, bytes->offset,
             bytes->offset + bytes->size - 1, bytes->buffer);
  } else {
    text_add(out, "%" PRIu64 " bytes of host memory from 0x%" PRIx64, bytes->size, bytes->offset);
  }
  text_add(out, "\n    ");
  finding_add_site(out, by->site);
}

static void report(const access *one, const actor *by, const observed_access *bytes) {
  char buffer[2 * MESSAGE_SIZE - 64];
  text out = text_in(buffer, sizeof buffer);
  bool queued_first = one->by.serial < by->serial;
  const actor *first = queued_first ? &one->by : by;
  const actor *second = queued_first ? by : &one->by;
  describe(&out, first, queued_first ? &one->bytes : bytes);
  describe(&out, second, queued_first ? bytes : &one->bytes);
  text_add(
      &out,
      "\n  To order them, make %s wait for %s\n    before the second call, with weir_stream_wait_stream, an event%s.",
      second->at.line->description, first->at.line->description,
      bytes->buffer ? " or weir_stream_wait_buffer" : " or a sync");
  finding_print("a race: nothing orders these two operations%s", buffer);
}

typedef struct comparison {
  const actor *by;
  const observed_access *bytes;
  const vector_clock *clock;
  uint64_t host_time;
  access *replaced[MOST_REPLACED];
  size_t replaced_count;
} comparison;

static void compare(tree_node *node, void *arg) {
  comparison *self = arg;
  access *old = CONTAINER_OF(node, access, by_bytes);
  bool ordered = old->by.at.line == self->by->at.line || (old->seen_at && old->seen_at <= self->host_time) ||
                 clock_covers(self->clock, old->by.at);
  if (!ordered && (old->bytes.writes || self->bytes->writes) &&
      finding_is_new((uintptr_t)old->by.site, (uintptr_t)self->by->site)) {
    report(old, self->by, self->bytes);
  }
  /* Whatever would race with the old one then races with the new one too. */
  bool inside = node->start >= self->bytes->start && node->end <= self->bytes->start + self->bytes->size;
  if (ordered && inside && (self->bytes->writes || !old->bytes.writes) && self->replaced_count < MOST_REPLACED) {
    self->replaced[self->replaced_count++] = old;
  }
}

static void remember(const actor *by, const observed_access *bytes) {
  space *in = find_space(bytes->space);
  access *made = malloc(sizeof *made);
  if (made && !in && (in = calloc(1, sizeof *in))) {
    in->by_id.start = bytes->space;
    tree_insert(&spaces, &in->by_id);
  }
  if (!made || !in) {
    free(made);
    return;
  }
  *made = (access){
      .by_bytes = {.start = bytes->start, .end = bytes->start + bytes->size}, .space = in, .by = *by, .bytes = *bytes};
  tree_insert(&in->accesses, &made->by_bytes);
  line_retain(by->at.line)->clock_users++;
  list_append(&by->at.line->accesses, &made->in_line);
  list_append(&by_age, &made->by_age);
  if (++access_count > MOST_ACCESSES)
    forget(CONTAINER_OF(retired.first ? retired.first : by_age.first, access, by_age));
}

void shadow_access(const actor *by, const observed_access *bytes) {
  comparison run = {.by = by, .bytes = bytes, .clock = clock_at(by->at.line, UINT64_MAX)};
  run.host_time = MAX(by->host_time, run.clock ? run.clock->host_time : 0);
  each_overlap(bytes, compare, &run);
  while (run.replaced_count) forget(run.replaced[--run.replaced_count]);
  remember(by, bytes);
}

typedef struct awaiting {
  bool reads_too;
  void (*visit)(tick at, void *arg);
  void *arg;
} awaiting;

static void visit_if_awaited(tree_node *node, void *arg) {
  const awaiting *self = arg;
  const access *each = CONTAINER_OF(node, access, by_bytes);
  if (each->bytes.writes || self->reads_too) self->visit(each->by.at, self->arg);
}

void shadow_each_awaited(const observed_access *bytes, void (*visit)(tick at, void *arg), void *arg) {
  each_overlap(bytes, visit_if_awaited, &(awaiting){bytes->writes, visit, arg});
}

typedef struct returning {
  uint64_t buffer;
  access *found[MOST_REPLACED];
  size_t count;
} returning;

static void note_if_returned(tree_node *node, void *arg) {
  returning *self = arg;
  access *each = CONTAINER_OF(node, access, by_bytes);
  if (each->bytes.buffer == self->buffer && self->count < MOST_REPLACED) self->found[self->count++] = each;
}

void shadow_forget(const observed_access *bytes) {
  for (bool more = true; more;) {
    returning run = {.buffer = bytes->buffer};
    each_overlap(bytes, note_if_returned, &run);
    more = run.count == MOST_REPLACED;
    while (run.count) forget(run.found[--run.count]);
  }
}
