/* Noting reads and writes of a buffer, and choosing the points that a wait for it needs. */
#include "resource/history.h"

#include <stdlib.h>

enum {
  FEW_USES = 4,        /* are left active, since a stream that comes back would need the resource's lock */
  MANY_USES = 64,      /* make a wait long */
  MOST_UNCHANGED = 64, /* spans that one write looks at in vain */
};

void prerequisites_free(prerequisites *self) {
  while (self->count) timeline_release(self->items[--self->count].at.timeline);
  free(self);
}

/* ---- Spans ---- */

static bool is_empty(span bytes) { return bytes.start >= bytes.end; }

static span joined(span a, span b) {
  return is_empty(a) ? b : is_empty(b) ? a : (span){MIN(a.start, b.start), MAX(a.end, b.end)};
}

static span without(span whole, span taken) {
  if (taken.start <= whole.start) return (span){MAX(whole.start, taken.end), whole.end};
  return taken.end >= whole.end ? (span){whole.start, MIN(whole.end, taken.start)} : whole;
}

static span written_by(const use *writer) { return (span){writer->written.start, writer->written.end}; }

/* False if that changes nothing. */
static bool set_written(use *writer, span bytes) {
  tree *written = &writer->resource->history.written;
  if (bytes.start == writer->written.start && bytes.end == writer->written.end) return false;
  if (!is_empty(written_by(writer))) tree_remove(written, &writer->written);
  writer->written.start = bytes.start;
  writer->written.end = bytes.end;
  if (!is_empty(bytes)) tree_insert(written, &writer->written);
  return true;
}

/* ---- Noting uses ---- */

static point last_write_of(use *writer) { return (point){writer->stream.timeline, load_relaxed(&writer->last_write)}; }
static bool has_succeeded(point at) { return point_passed(at) && !point_failure(at); }

/* With both locks. */
static void set_standing(use *moved, standing now) {
  assert(lock_is_held(moved->stream.lock) && lock_is_held(&moved->resource->slot.lock));
  history *self = &moved->resource->history;
  moved->awaited_in = 0;
  if (moved->standing == now && !moved->sealed_in) return;
  moved->sealed_in = 0;
  if (moved->standing != USE_IDLE) list_remove(&self->active[moved->standing], &moved->standing_link);
  if (now != USE_IDLE) list_append(&self->active[now], &moved->standing_link);
  moved->standing = now;
  if (now == USE_WRITING) return;
  set_written(moved, (span){0});
  store_relaxed(&moved->noted_start, NOTHING_NOTED);
}

/* False, and without the lock, if a release has taken the uses over. */
static bool lock_if_live(resource *used) {
  lock_take(&used->slot.lock);
  if (load_relaxed(&used->slot.id)) return true;
  lock_drop(&used->slot.lock);
  return false;
}

void history_note_read(use *reader) {
  if (!lock_if_live(reader->resource)) return;
  bool has_write_pending = load_relaxed(&reader->last_write) != NO_WRITE && !point_passed(last_write_of(reader));
  set_standing(reader, has_write_pending ? USE_WRITING : USE_READING);
  lock_drop(&reader->resource->slot.lock);
}

/* A program that knows of a failure, and then declares a write of those bytes, is repairing them. */
static bool repairs(write_kind kind, point earlier) {
  if (kind == WRITE_EXACT) return true;
  const failure *cause = point_failure(earlier);
  return cause && load_relaxed(&cause->seen);
}

/* False if another stream still answers for some of the bytes, and may have failed. */
static bool overwrite(history *self, const use *writer, span bytes, write_kind kind) {
  bool settled = true;
  tree_place place = {0};
  tree_node *node = NULL;
  for (int unchanged = 0; (node = tree_next_overlap(&self->written, bytes.start, bytes.end, place));) {
    use *other = CONTAINER_OF(node, use, written);
    place = tree_place_of(node);
    if (other == writer) continue;
    store_relaxed(&other->noted_start, NOTHING_NOTED);
    if (repairs(kind, last_write_of(other)) && set_written(other, without(written_by(other), bytes))) continue;
    settled = settled && has_succeeded(last_write_of(other));
    if (++unchanged == MOST_UNCHANGED) return false;
  }
  if (!self->failed_write.timeline) return settled;
  if (repairs(kind, self->failed_write)) self->failed_bytes = without(self->failed_bytes, bytes);
  if (!is_empty(self->failed_bytes)) return false;
  timeline_release(self->failed_write.timeline);
  self->failed_write.timeline = NULL;
  return settled;
}

static bool is_only_writer(const history *self) {
  return self->active[USE_WRITING].first == self->active[USE_WRITING].last && !self->failed_write.timeline;
}

void history_note_write(use *writer, uint64_t count, span bytes, write_kind kind) {
  history *self = &writer->resource->history;
  if (!lock_if_live(writer->resource)) return;
  set_standing(writer, USE_WRITING);
  if (self->fence != writer) self->fence = NULL; /* a fence would pass on the failure that this write repairs */
  bool alone = is_only_writer(self);
  /* A new span is exact. An only writer keeps a wide one, so that its later writes need no lock. */
  bool afresh = !alone && has_succeeded(last_write_of(writer));
  set_written(writer, afresh ? bytes : joined(written_by(writer), bytes));
  store_relaxed(&writer->last_write, count);
  bool settled = alone || is_empty(bytes) || overwrite(self, writer, bytes, kind);
  span noted = alone ? written_by(writer) : bytes;
  writer->noted_end = noted.end;
  store_relaxed(&writer->noted_start, settled ? noted.start : NOTHING_NOTED);
  lock_drop(&writer->resource->slot.lock);
}

/* Has the buffer itself remember the use's write, if that has failed. */
static void keep_failure(history *self, use *writer) {
  point write = last_write_of(writer);
  if (is_empty(written_by(writer)) || !point_failure(write)) return;
  bool first = !self->failed_write.timeline;
  self->failed_bytes = first ? written_by(writer) : joined(self->failed_bytes, written_by(writer));
  if (first || load_relaxed(&point_failure(self->failed_write)->seen)) {
    timeline_release(self->failed_write.timeline);
    self->failed_write = (point){timeline_retain(write.timeline), write.count};
  }
}

void history_leave(use *ended) {
  history *self = &ended->resource->history;
  keep_failure(self, ended);
  if (self->fence == ended) self->fence = NULL;
  set_standing(ended, USE_IDLE);
}

/* ---- Waiting ---- */

/* Changes whenever the stream uses the buffer again. */
static uint64_t version_of(use *each) {
  return load_relaxed(&each->last_use) + (each->standing == USE_WRITING ? load_relaxed(&each->last_write) : 0);
}

static use *use_of(list_link *link) { return CONTAINER_OF(link, use, standing_link); }

void history_note_long_wait(use *waiting, uint64_t count, uint64_t serial) {
  history *self = &waiting->resource->history;
  if (!lock_if_live(waiting->resource)) return;
  waiting->latest_wait = MAX(waiting->latest_wait, serial);
  if (self->long_waits == serial && self->may_fence) {
    self->fence = waiting;
    self->fence_count = count;
  }
  lock_drop(&waiting->resource->slot.lock);
}

/* The use whose write stands for all that its stream waited for, or NULL. It has inherited their failures, so it now
 * answers for the whole buffer. */
static use *take_fence(history *self, uint64_t size) {
  use *fence = self->fence;
  if (!fence || fence->standing != USE_WRITING || load_relaxed(&fence->last_write) < self->fence_count) return NULL;
  set_written(fence, (span){0, size});
  self->fence = NULL;
  timeline_release(self->cover.timeline);
  self->cover = (point){timeline_retain(fence->stream.timeline), load_relaxed(&fence->last_write)};
  return fence;
}

/* One wait's tidying of the lists. */
typedef struct pruning {
  history *history;
  const use *fence;
  bool many;
} pruning;

static standing due_standing(const pruning *by, use *each) {
  if (each->standing == USE_COVERED) return point_passed(use_last_point(each)) ? USE_IDLE : USE_COVERED;
  if (by->fence && each != by->fence && each->awaited_in == by->history->long_waits &&
      each->awaited_version == version_of(each))
    return USE_COVERED;
  if (each->standing == USE_WRITING) {
    point write = last_write_of(each);
    if (!point_passed(write) || (!by->many && point_failure(write) && !is_empty(written_by(each)))) return USE_WRITING;
  }
  return point_passed(use_last_point(each)) ? USE_IDLE : USE_READING;
}

/* Returns how many are left after `link`. A stream's lock comes before the resource's, so one that is taken is passed
 * over. */
static size_t prune(history *self, list_link *link, const use *fence) {
  size_t left = 0;
  for (const list_link *each = link; each; each = each->next) left++;
  pruning by = {self, fence, left > MANY_USES};
  for (link = left > FEW_USES || fence ? link : NULL; link;) {
    use *each = use_of(link);
    link = link->next;
    if (due_standing(&by, each) == each->standing || !lock_try(each->stream.lock)) continue;
    standing due = due_standing(&by, each);
    if (due != each->standing) {
      if (due != USE_COVERED) keep_failure(self, each);
      set_standing(each, due);
      left--;
    }
    lock_drop(each->stream.lock);
  }
  return left;
}

/* The first of the uses at the end of the list that were not sealed by the wait with that serial. */
static list_link *unsealed_by(const list *uses, uint64_t serial) {
  if (!serial) return uses->first;
  list_link *link = uses->last;
  while (link && (!use_of(link)->sealed_in || use_of(link)->sealed_in > serial)) link = link->previous;
  return link ? link->next : uses->first;
}

/* Each stream's lock is taken, to be sure that its next write goes through history_note_write. */
static void seal(history *self) {
  for (list_link *link = unsealed_by(&self->active[USE_WRITING], self->long_waits); link; link = link->next) {
    use *each = use_of(link);
    if (!lock_try(each->stream.lock)) return;
    each->sealed_in = self->long_waits;
    store_relaxed(&each->noted_start, NOTHING_NOTED);
    lock_drop(each->stream.lock);
  }
}

static void require(prerequisites *all, point at, bool passes_on_failure) {
  if (point_passed(at) && !(passes_on_failure && point_failure(at))) return;
  all->items[all->count++] = (prerequisite){{timeline_retain(at.timeline), at.count}, passes_on_failure};
}

static void require_use(prerequisites *all, use *each, const buffer_wait *wait) {
  uint64_t written = each->standing == USE_READING ? NO_WRITE : load_relaxed(&each->last_write);
  point last = use_last_point(each);
  if (written != NO_WRITE) require(all, (point){last.timeline, written}, !is_empty(written_by(each)));
  if (last.count != written && wait->access == WEIR_READ) return;
  if (last.count != written) require(all, last, false);
  if (!wait->serial) return;
  each->awaited_in = wait->serial;
  each->awaited_version = last.count + (written == NO_WRITE ? 0 : written);
}

prerequisites *history_collect(history *self, buffer_wait *wait) {
  const use *fence = take_fence(self, wait->size);
  bool reads = wait->access == WEIR_READ;
  uint64_t known = reads ? wait->latest_wait : 0;
  size_t active = prune(self, unsealed_by(&self->active[USE_WRITING], fence ? 0 : known), fence);
  size_t reading = !reads || fence ? prune(self, self->active[USE_READING].first, fence) : 0;
  /* A stream that is cancelled drops its waits, and its write then covers nothing. */
  bool uncovered = point_failure(self->cover) != NULL;
  active += (reads ? 0 : reading) + (uncovered ? prune(self, self->active[USE_COVERED].first, NULL) : 0);
  prerequisites *all = malloc(sizeof *all + 2 * (active + 1) * sizeof(prerequisite));
  if (!all) return NULL;

  all->count = 0;
  if (active > MANY_USES) {
    wait->serial = ++self->long_waits;
    self->fence = NULL;
    self->may_fence = !reads || !uncovered;
    seal(self);
  }
  if (self->failed_write.timeline) require(all, self->failed_write, true);
  if (!uncovered && self->cover.timeline != wait->waiting) require(all, self->cover, true);
  list_link *firsts[] = {unsealed_by(&self->active[USE_WRITING], known), reads ? NULL : self->active[USE_READING].first,
                         uncovered ? self->active[USE_COVERED].first : NULL};
  for (size_t i = 0; i < COUNT_OF(firsts); i++) {
    for (list_link *link = firsts[i]; link; link = link->next) {
      if (use_of(link)->stream.timeline != wait->waiting) require_use(all, use_of(link), wait);
    }
  }
  return all;
}
