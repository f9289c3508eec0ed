#include "core/history.h"

#include <stdlib.h>

enum {
  FEW_USES = 4,        /* are left active, since a stream that comes back would need the resource's lock */
  MANY_USES = 64,      /* are worth a fence */
  MOST_UNCHANGED = 64, /* spans that one write looks at in vain */
};

#define NOT_AWAITED UINT64_MAX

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
static point last_use_of(use *each) { return (point){each->stream.timeline, load_relaxed(&each->last_use)}; }
static bool has_succeeded(point at) { return point_passed(at) && !point_failure(at); }

/* With both locks. */
static void set_standing(use *moved, standing now) {
  history *self = &moved->resource->history;
  moved->awaited_stamp = NOT_AWAITED;
  if (moved->standing == now) return;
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
  set_standing(reader, USE_READING);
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
  bool alone = is_only_writer(self);
  /* Starting the span afresh keeps it tight, but a stream that is alone is quicker with a wide one. */
  bool afresh = !alone && has_succeeded(last_write_of(writer));
  set_written(writer, afresh ? bytes : joined(written_by(writer), bytes));
  store_relaxed(&writer->last_write, count);
  bool settled = alone || is_empty(bytes) || overwrite(self, writer, bytes, kind);
  span noted = alone ? written_by(writer) : bytes;
  writer->noted_end = noted.end;
  store_relaxed(&writer->noted_start, settled ? noted.start : NOTHING_NOTED);
  lock_drop(&writer->resource->slot.lock);
}

void history_leave(use *ended) {
  history *self = &ended->resource->history;
  point write = last_write_of(ended);
  const failure *cause = is_empty(written_by(ended)) ? NULL : point_failure(write);
  if (cause) {
    bool first = !self->failed_write.timeline;
    self->failed_bytes = first ? written_by(ended) : joined(self->failed_bytes, written_by(ended));
    if (first || load_relaxed(&point_failure(self->failed_write)->seen)) {
      timeline_release(self->failed_write.timeline);
      self->failed_write = (point){timeline_retain(write.timeline), write.count};
    }
  }
  if (self->fence == ended) self->fence = NULL;
  set_standing(ended, USE_IDLE);
}

/* ---- Waiting ---- */

/* Changes whenever the stream uses the buffer again. */
static uint64_t stamp_of(use *each) {
  return load_relaxed(&each->last_use) + (each->standing == USE_WRITING ? load_relaxed(&each->last_write) : 0);
}

void history_note_fence(use *waiting, uint64_t count, uint64_t serial) {
  history *self = &waiting->resource->history;
  if (!lock_if_live(waiting->resource)) return;
  if (self->write_waits == serial) {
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
  return fence;
}

static standing due_standing(use *each, const use *fence) {
  if (fence && each != fence && each->awaited_stamp == stamp_of(each)) return USE_IDLE;
  if (each->standing == USE_WRITING) {
    point write = last_write_of(each);
    if (!point_passed(write) || (point_failure(write) && !is_empty(written_by(each)))) return USE_WRITING;
  }
  return point_passed(last_use_of(each)) ? USE_IDLE : USE_READING;
}

/* Returns how many are left. A stream's lock comes before the resource's, so one that is taken is passed over. */
static size_t prune(list *uses, const use *fence) {
  size_t left = 0;
  for (list_link *link = uses->first, *next = NULL; link; link = next) {
    use *each = CONTAINER_OF(link, use, standing_link);
    standing before = each->standing;
    next = link->next;
    if (due_standing(each, fence) != before && lock_try(each->stream.lock)) {
      standing due = due_standing(each, fence);
      if (due != before) set_standing(each, due);
      lock_drop(each->stream.lock);
    }
    left += each->standing == before;
  }
  return left;
}

static void require(prerequisites *all, point at, bool passes_on_failure) {
  if (point_passed(at) && !(passes_on_failure && point_failure(at))) return;
  all->items[all->count++] = (prerequisite){{timeline_retain(at.timeline), at.count}, passes_on_failure};
}

static void require_use(prerequisites *all, use *each, weir_access access) {
  uint64_t written = each->standing == USE_WRITING ? load_relaxed(&each->last_write) : NO_WRITE;
  point last = last_use_of(each);
  if (written != NO_WRITE) require(all, (point){last.timeline, written}, !is_empty(written_by(each)));
  if (access == WEIR_READ) return;
  if (last.count != written) require(all, last, false);
  each->awaited_stamp = last.count + (written == NO_WRITE ? 0 : written);
}

prerequisites *history_collect(history *self, uint64_t size, const timeline *waiting, weir_access access,
                               uint64_t *out_serial) {
  const use *fence = take_fence(self, size);
  standing lists = access == WEIR_READ ? USE_READING : USE_IDLE;
  size_t active = 0;
  for (standing which = USE_WRITING; which < (fence ? USE_IDLE : lists); which++) {
    size_t length = list_length(&self->active[which]);
    active += length > FEW_USES || fence ? prune(&self->active[which], fence) : length;
  }
  prerequisites *all = malloc(sizeof *all + (2 * active + 1) * sizeof(prerequisite));
  if (!all) return NULL;
  all->count = 0;
  if (self->failed_write.timeline) require(all, self->failed_write, true);
  for (standing which = USE_WRITING; which < lists; which++) {
    LIST_EACH (link, &self->active[which]) {
      use *each = CONTAINER_OF(link, use, standing_link);
      if (each->stream.timeline != waiting) require_use(all, each, access);
    }
  }
  *out_serial = 0;
  if (access == WEIR_READ) return all;
  self->fence = NULL;
  self->write_waits++;
  if (active > MANY_USES) *out_serial = self->write_waits;
  return all;
}
