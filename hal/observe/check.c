/* Feeds operations to the checker, and postpones those behind a hold until all that precedes them is known. */
#include "observe/check.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/lock.h"
#include "observe/finding.h"

/* A wait, or else an access. */
typedef struct step {
  list_link link;
  tick source;
  actor by;
  observed_access bytes;
} step;

enum { MOST_UNSEEN_ENDED = 4096 };

uint64_t check_steps;

static spinlock lock;
static list unseen_ended;
static uint64_t unseen_ended_count;
static bool stopped;
static uint64_t host_time = 1, serial, postponed_count;

void check_give_up(void) {
  if (!stopped) finding_print("the checker has run out of memory, and has stopped");
  stopped = true;
}

void check_out_of_memory(void) {
  lock_take(&lock);
  check_give_up();
  lock_drop(&lock);
}

/* The child's streams are all new, so it abandons what the parent's had done, in whatever state that is. */
void check_after_fork(void) {
  lock_reset(&lock);
  unseen_ended = (list){0};
  unseen_ended_count = postponed_count = 0;
  stopped = false;
  clocks_after_fork();
  shadow_after_fork();
}

line *check_line(const char *description, size_t stream_at) {
  lock_take(&lock);
  line *made = line_create(description ? description : "a hold");
  if (made) made->stream_at = stream_at;
  if (made) made->held = !description;
  lock_drop(&lock);
  return made;
}

static step *first_step(const line *of) {
  return of->postponed.first ? CONTAINER_OF(of->postponed.first, step, link) : NULL;
}

static bool is_known(tick at) {
  return !at.line->held && (!first_step(at.line) || first_step(at.line)->by.at.count > at.count);
}

static void take(const step *next) {
  if (stopped) return;
  if (next->source.line) clock_join(next->by.at.line, next->by.at.count, next->source, 0);
  if (!next->source.line) shadow_access(&next->by, &next->bytes);
}

static void unblock(line *self) {
  if (self->blocked_on) tree_remove(&self->blocked_on->blocked, &self->blocked_node);
  self->blocked_on = NULL;
}

static void block(line *self, tick until) {
  self->blocked_on = until.line;
  self->blocked_node.start = until.count;
  tree_insert(&until.line->blocked, &self->blocked_node);
}

static void add_step(line *on, const step *next) {
  if (!on->postponed.first && (!next->source.line || is_known(next->source))) {
    take(next);
    return;
  }
  step *kept = malloc(sizeof *kept);
  if (!kept) {
    check_give_up();
    return;
  }
  *kept = *next;
  if (kept->source.line) line_add_user(kept->source.line);
  if (!on->postponed.first) line_add_user(on);
  if (!on->postponed.first) block(on, kept->source);
  list_append(&on->postponed, &kept->link);
  postponed_count++;
}

static void drop_step(line *of) {
  step *done = CONTAINER_OF(list_pop(&of->postponed), step, link);
  if (done->source.line) line_drop_user(done->source.line);
  free(done);
  postponed_count--;
}

/* Takes the postponed steps that can now be checked: the line's own, and then those of lines that waited for it. */
static void resume(line *first) {
  list ready = {0};
  list_append(&ready, &first->ready_link);
  while (ready.first) {
    line *each = CONTAINER_OF(list_pop(&ready), line, ready_link);
    bool kept = each->postponed.first; /* by its postponed steps */
    check_steps++;
    for (const step *next = NULL; (next = first_step(each)) && (!next->source.line || is_known(next->source));) {
      take(next);
      drop_step(each);
    }
    if (first_step(each)) block(each, first_step(each)->source);
    for (tree_node *node = NULL; (node = tree_first(&each->blocked)) && is_known((tick){each, node->start});) {
      line *woken = CONTAINER_OF(node, line, blocked_node);
      unblock(woken);
      list_append(&ready, &woken->ready_link);
    }
    if (kept && !each->postponed.first) line_drop_user(each);
  }
  if (!postponed_count) shadow_drop_retired();
}

static line *checked_of(const observed_line *observed) { return observed ? observed->checked : NULL; }
static tick tick_of(observed_point at) { return (tick){checked_of(at.line), at.count}; }

static void add_wait(tick source, void *waiter) {
  const actor *by = waiter;
  if (source.line && source.line != by->at.line) add_step(by->at.line, &(step){.source = source, .by = *by});
}

void check_queued(const observed_operation *queued) {
  actor by;
  by.at = (tick){queued->at.line->checked, queued->at.count};
  by.kind = queued->kind;
  by.site = queued->site;
  by.launch_site = queued->launch_site;
  by.number = queued->number;
  by.name[0] = '\0';
  if (queued->name) (void)snprintf(by.name, sizeof by.name, "%s", queued->name);
  lock_take(&lock);
  by.host_time = host_time;
  by.serial = ++serial;
  add_wait(tick_of(queued->origin), &by);
  add_wait(tick_of(queued->source), &by);
  /* Weir queues no wait for a use that has passed, but a wait for the buffer still orders this operation after it. */
  if (queued->awaited && !stopped) shadow_each_awaited(&by, queued->awaited, add_wait);
  for (size_t i = 0; i < queued->access_count; i++)
    add_step(by.at.line, &(step){.by = by, .bytes = queued->accesses[i]});
  lock_drop(&lock);
}

static void retire(tick at) { shadow_retire(at, host_time, postponed_count); }

/* Threads order themselves in ways that Weir cannot see, so what one has seen counts for all. */
static void see(tick at) {
  host_time++;
  ticks_each_unvisited(clock_at(at).ticks, retire);
  retire(at);
}

static void see_oldest_ended(void) {
  line *oldest = CONTAINER_OF(list_pop(&unseen_ended), line, ended_link);
  unseen_ended_count--;
  see((tick){oldest, UINT64_MAX});
  line_drop_user(oldest);
}

static void forget_oldest_ended(void) {
  uint64_t before = shadow_unseen_count();
  see_oldest_ended();
  if (shadow_unseen_count() < before) findings_note_forgetting();
}

/* What is still postponed when a stream ends or is recovered was dropped by a cancellation. */
static void drop_postponed(line *of) {
  if (!of->postponed.first) return;
  unblock(of);
  while (of->postponed.first) drop_step(of);
  line_drop_user(of);
}

void observe_line_recovered(observed_line *observed) {
  line *recovered = checked_of(observed);
  if (!recovered) return;
  lock_take(&lock);
  drop_postponed(recovered);
  resume(recovered);
  lock_drop(&lock);
}

void observe_line_ended(observed_line *observed) {
  line *ended = checked_of(observed);
  if (!ended) return;
  lock_take(&lock);
  if (ended->held && postponed_count && !stopped) clock_join(ended, 1, (tick){0}, host_time);
  if (!ended->held) {
    drop_postponed(ended);
    list_append(&unseen_ended, &line_add_user(ended)->ended_link);
    if (++unseen_ended_count > MOST_UNSEEN_ENDED) forget_oldest_ended();
  }
  ended->held = false;
  resume(ended);
  lock_drop(&lock);
}

void check_line_release(line *released) {
  lock_take(&lock);
  line_drop_user(released);
  lock_drop(&lock);
}

void observe_seen(observed_point at) {
  if (!checked_of(at.line)) return;
  lock_take(&lock);
  see(tick_of(at));
  lock_drop(&lock);
}

void observe_ended_seen(void) {
  if (!observers.check) return;
  lock_take(&lock);
  while (unseen_ended.first) see_oldest_ended();
  lock_drop(&lock);
}

void observe_returned(const observed_access *bytes) {
  if (!observers.check) return;
  lock_take(&lock);
  shadow_forget(bytes);
  lock_drop(&lock);
}

/* An interpreter makes every launch from one site, so the name and the argument tell overruns apart too. */
static uintptr_t overrun_key(const observed_overrun *found) {
  uintptr_t key = found->buffer ? 2 + 2 * (uintptr_t)found->argument + (found->first < 0) : 1;
  for (const char *each = found->name; *each; each++) key = key * 1000003 + (unsigned char)*each;
  return key;
}

void observe_overrun(const observed_overrun *found) {
  const line *on = checked_of(found->at.line);
  LOCAL_TEXT(out, 2 * MESSAGE_SIZE - 128);
  if (!on || !finding_is_new((uintptr_t)found->site, overrun_key(found))) return;
  finding_add_operation(&out, found->kind, found->name, found->at.count, on->description);
  if (found->buffer) {
    text_add(&out, "wrote bytes %" PRId64 " to %" PRId64 " of argument %" PRIu32 ", buffer 0x%" PRIx64, found->first,
             found->last, found->argument, found->buffer);
  } else {
    text_add(&out, "wrote byte %" PRId64 " of its scratch memory", found->first);
  }
  text_add(&out, ", which has %" PRIu64 "\n    ", found->size);
  finding_add_site(&out, found->site);
  if (found->had_company)
    text_add(&out, "\n  Another stream's work ran on that buffer meanwhile, and may be the writer.");
  finding_print("a write outside %s%s", found->buffer ? "a buffer" : "scratch memory", out.data);
}

void observe_unrecorded_wait(observed_line *stream, uint64_t event, const void *site) {
  const line *on = checked_of(stream);
  LOCAL_TEXT(where, MESSAGE_SIZE);
  if (!on || !finding_is_new((uintptr_t)site, 0)) return;
  finding_add_site(&where, site);
  finding_print("a wait that waits for nothing\n  %s waits for event 0x%" PRIx64 ", which was never recorded\n    %s",
                on->description, event, where.data);
}
