/* Numbers the deferred work of each kind, and advances that kind's timeline as the oldest finishes. */
#include "sched/deferred.h"

/* The deferred work of one kind. Its timeline stands just before the oldest ticket that is not done. */
typedef struct lane {
  timeline timeline;
  spinlock lock;
  list unfinished;
  uint64_t tickets;
} lane;

static lane lanes[DEFERRED_KINDS];

static void describe(timeline *line, text *out) {
  static const char *const names[DEFERRED_KINDS] = {
      [DEFERRED_CALLBACK] = "the callback of an event or of a wrapped buffer",
      [DEFERRED_STAGE] = "an operation of an executor",
      [DEFERRED_FREE] = "a driver that is freeing memory or a module"};
  text_add(out, "%s", names[CONTAINER_OF(line, lane, timeline) - lanes]);
}

static const timeline_type lane_type = {.describe = describe};

static void run_deferred(job *started, worker *runner) {
  deferred_work *self = CONTAINER_OF(started, deferred_work, job);
  if (self->run) self->run(self, runner);
  if (worker_halted(runner)) return;

  /* `done` frees the work, so a stand-in keeps its place in the list. A shutdown must not go on before `done` ends. */
  lane *own = &lanes[self->kind];
  deferred_work stand_in = {.ticket = self->ticket};
  lock_take(&own->lock);
  list_insert(&own->unfinished, self->link.previous, &stand_in.link, self->link.next);
  lock_drop(&own->lock);
  self->done(self);

  lock_take(&own->lock);
  list_remove(&own->unfinished, &stand_in.link);
  list_link *oldest = own->unfinished.first;
  timeline_advance(&own->timeline, oldest ? CONTAINER_OF(oldest, deferred_work, link)->ticket - 1 : own->tickets, NULL);
  lock_drop(&own->lock);
}

void deferred_start(deferred_work *ready, worker *waker) {
  lane *own = &lanes[ready->kind];
  ready->job = (job){.run = run_deferred, .may_wait = true};
  lock_take(&own->lock);
  ready->ticket = ++own->tickets;
  list_append(&own->unfinished, &ready->link);
  lock_drop(&own->lock);
  pool_continue(&ready->job, waker);
}

point deferred_started(deferred_kind kind) {
  lane *own = &lanes[kind];
  lock_take(&own->lock);
  point started = {&own->timeline, own->tickets};
  lock_drop(&own->lock);
  return started;
}

bool deferred_each(deferred_kind kind, point last, bool (*visit)(const job *each, void *arg), void *arg) {
  lane *own = &lanes[kind];
  bool going = true;
  lock_take(&own->lock);
  for (list_link *link = own->unfinished.first; link && going; link = link->next) {
    const deferred_work *each = CONTAINER_OF(link, deferred_work, link);
    if (each->ticket > last.count) break;
    going = visit(&each->job, arg);
  }
  lock_drop(&own->lock);
  return going;
}

bool deferred_is_running(deferred_kind kind) {
  const worker *self = worker_of_thread();
  return self && self->current->run == run_deferred && CONTAINER_OF(self->current, deferred_work, job)->kind == kind;
}

void deferred_init(void) {
  for (size_t kind = 0; kind < DEFERRED_KINDS; kind++) {
    lanes[kind] = (lane){0};
    timeline_init(&lanes[kind].timeline, &lane_type, NULL);
  }
}
