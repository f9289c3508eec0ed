/* Adds, fires and removes a timeline's waiters, and follows chains of waits. */
#include "timeline/timeline.h"

#include <stdlib.h>

void timeline_init(timeline *line, const timeline_type *type, waiter *stall) {
  /* Field by field: a thread with a stale pointer may hold the lock. */
  store_relaxed(&line->lock.rank, RANK_TIMELINE);
  store_relaxed(&line->reached, 0);
  store_relaxed(&line->wake_at, UINT64_MAX);
  store_relaxed(&line->failed_at, UINT64_MAX);
  store_relaxed(&line->failure, NULL);
  store_relaxed(&line->past, NULL);
  line->type = type;
  line->polled = type->poll != NULL;
  line->stall = stall;
  line->observer = NULL;
  store_release(&line->refs, 1);
}

void timeline_drop_failures(timeline *line) {
  if (UNLIKELY(timeline_has_failed(line))) failure_release(load_relaxed(&line->failure));
  for (past_failure *each = load_relaxed(&line->past), *earlier = NULL; UNLIKELY(each); each = earlier) {
    earlier = each->earlier;
    failure_release(each->cause);
    failure_release(each->cancellation);
    free(each);
  }
}

void timeline_recycle(timeline *line) {
  timeline_drop_failures(line);
  if (UNLIKELY(line->observer)) observe_line_release(line->observer);
  line->type->recycle(line);
}

void timeline_fail(timeline *line, uint64_t count, failure *cause) {
  if (timeline_has_failed(line)) return;
  store_release(&line->failure, failure_retain(cause));
  store_release(&line->failed_at, count);
}

void timeline_recover(timeline *line, uint64_t last, past_failure *record) {
  record->cause = timeline_failure(line);
  record->first = load_relaxed(&line->failed_at);
  record->last = last;
  record->earlier = load_relaxed(&line->past);
  record->number = record->earlier ? record->earlier->number + 1 : 1;
  store_release(&line->past, record);
  store_release(&line->failed_at, UINT64_MAX);
}

/* A recovery and a new failure may come between the loads. The past is read last, and so then has the point. */
failure *point_find_failure(point at) {
  bool is_failed_now = load_acquire(&at.timeline->failed_at) <= at.count;
  failure *present = load_acquire(&at.timeline->failure);
  for (past_failure *each = load_acquire(&at.timeline->past); each && each->last >= at.count; each = each->earlier) {
    if (each->first <= at.count) return each->cause;
  }
  return is_failed_now ? present : NULL;
}

static void remove_waiter(timeline *line, waiter *watcher) {
  tree_remove(&line->waiters, &watcher->node);
  watcher->linked = false;
  store_relaxed(&watcher->on, NULL);
  tree_node *first = tree_first(&line->waiters);
  store_relaxed(&line->wake_at, first ? first->start : UINT64_MAX);
}

void timeline_wake(timeline *line, struct worker *runner) {
  tree_node *due = NULL;
  tree_node **end = &due;
  lock_take(&line->lock);
  uint64_t reached = load_relaxed(&line->reached);
  for (tree_node *node = NULL; (node = tree_first(&line->waiters)) && node->start <= reached;) {
    remove_waiter(line, CONTAINER_OF(node, waiter, node));
    *end = node;
    end = &node->right;
  }
  *end = NULL;
  lock_drop(&line->lock);
  while (due) {
    waiter *watcher = CONTAINER_OF(due, waiter, node);
    due = due->right;
    watcher->fire(watcher, runner);
  }
}

bool timeline_watch(point at, waiter *watcher) {
  timeline *line = at.timeline;
  if (point_passed(at)) return false;
  if (UNLIKELY(line->polled)) line->type->await(line, at.count);
  /* Store first, then check: an advancing thread sees the lock, an interrupting one sees `on`, or this sees them. */
  store_release(&watcher->on, line);
  lock_take(&line->lock);
  fence_after_exchange();
  bool watching = atomic_load(&line->reached) < at.count && !atomic_load(&watcher->interrupted);
  if (watching) {
    watcher->node.start = watcher->node.end = at.count;
    watcher->linked = true;
    tree_insert(&line->waiters, &watcher->node);
    store_relaxed(&line->wake_at, MIN(at.count, load_relaxed(&line->wake_at)));
  } else {
    store_relaxed(&watcher->on, NULL);
  }
  lock_drop(&line->lock);
  return watching;
}

bool waiter_interrupt(waiter *watcher) {
  atomic_store(&watcher->interrupted, true);
  timeline *line = atomic_load(&watcher->on);
  if (!line) return false;
  lock_take(&line->lock);
  bool removed = load_relaxed(&watcher->on) == line && watcher->linked;
  if (removed) remove_waiter(line, watcher);
  lock_drop(&line->lock);
  return removed;
}

bool waiter_is_waiting(waiter *watcher) {
  timeline *line = atomic_load(&watcher->on);
  if (!line) return false;
  lock_take(&line->lock);
  bool waiting =
      load_relaxed(&watcher->on) == line && watcher->linked && atomic_load(&line->reached) < watcher->node.start;
  lock_drop(&line->lock);
  return waiting;
}

/* What the timeline's owner is waiting for at this instant, retained; or NULL. */
static timeline *timeline_blocker(timeline *line) {
  timeline *blocker = line->stall ? load_acquire(&line->stall->on) : NULL;
  if (!blocker || blocker == line || !ref_take_if_alive(&blocker->refs)) return NULL;
  if (atomic_load(&line->stall->on) == blocker) return blocker;
  timeline_release(blocker);
  return NULL;
}

timeline *timeline_sole_blocker(timeline *line) {
  return line->polled && line->type->in_flight(line) ? NULL : timeline_blocker(line);
}

timeline *timeline_root_blocker(timeline *line) {
  timeline *current = timeline_retain(line);
  uint64_t reached = load_acquire(&current->reached);
  timeline *next = timeline_sole_blocker(current);
  while (next) {
    uint64_t next_reached = load_acquire(&next->reached);
    timeline *after = timeline_sole_blocker(next);
    /* The chain is trusted only if this link still holds after the next was read; otherwise it is moving. */
    bool stands = atomic_load(&current->stall->on) == next && atomic_load(&current->reached) == reached;
    timeline_release(current);
    if (!stands) {
      timeline_release(next);
      timeline_release(after);
      return NULL;
    }
    if (!after) return next;
    current = next;
    reached = next_reached;
    next = after;
  }
  timeline_release(current);
  return NULL;
}

phrase timeline_name(timeline *line) {
  phrase name;
  text out = text_in(name.data, sizeof name.data);
  line->type->describe(line, &out);
  return name;
}

void timeline_describe_state(timeline *line, text *out) {
  enum { MOST_LINKS = 4 };
  line->type->describe(line, out);
  if (line->type->describe_work) line->type->describe_work(line, out);
  timeline *current = timeline_blocker(line);
  for (int link = 0; current && link < MOST_LINKS; link++) {
    text_add(out, ", %swaiting for %s", link ? "which is " : "", timeline_name(current).data);
    timeline *next = timeline_blocker(current);
    timeline_release(current);
    current = next;
  }
  if (current) text_add(out, ", and so on");
  timeline_release(current);
}
