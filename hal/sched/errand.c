#include "sched/errand.h"

/* The timeline stands just before the oldest errand that is not done. */
typedef struct lane {
  timeline timeline;
  spinlock lock;
  list unfinished;
  uint64_t tickets;
} lane;

static lane lanes[ERRAND_KINDS];

static void describe(timeline *line, text *out) {
  static const char *const names[ERRAND_KINDS] = {[ERRAND_CALLBACK] = "the callback of an event or of a wrapped buffer",
                                                  [ERRAND_STAGE] = "an operation of an executor",
                                                  [ERRAND_FREE] = "a driver that is freeing memory or a module"};
  text_add(out, "%s", names[CONTAINER_OF(line, lane, timeline) - lanes]);
}

static const timeline_type lane_type = {.describe = describe};

static void run_errand(job *started, worker *runner) {
  errand *self = CONTAINER_OF(started, errand, job);
  self->run(self, runner);
  if (worker_halted(runner)) return;

  /* A stand-in keeps the errand's place until it has let go of everything, which a shutdown counts on. */
  lane *own = &lanes[self->kind];
  errand stand_in = {.ticket = self->ticket};
  lock_take(&own->lock);
  list_insert(&own->unfinished, self->link.previous, &stand_in.link, self->link.next);
  lock_drop(&own->lock);
  self->done(self);

  lock_take(&own->lock);
  list_remove(&own->unfinished, &stand_in.link);
  list_link *oldest = own->unfinished.first;
  timeline_advance(&own->timeline, oldest ? CONTAINER_OF(oldest, errand, link)->ticket - 1 : own->tickets, NULL);
  lock_drop(&own->lock);
}

void errand_start(errand *ready, worker *waker) {
  lane *own = &lanes[ready->kind];
  ready->job = (job){.run = run_errand, .may_wait = true};
  lock_take(&own->lock);
  ready->ticket = ++own->tickets;
  list_append(&own->unfinished, &ready->link);
  lock_drop(&own->lock);
  pool_continue(&ready->job, waker);
}

point errands_started(errand_kind kind) {
  lane *own = &lanes[kind];
  lock_take(&own->lock);
  point started = {&own->timeline, own->tickets};
  lock_drop(&own->lock);
  return started;
}

bool errands_each(errand_kind kind, point last, bool (*visit)(const job *each, void *arg), void *arg) {
  lane *own = &lanes[kind];
  bool going = true;
  lock_take(&own->lock);
  for (list_link *link = own->unfinished.first; link && going; link = link->next) {
    const errand *each = CONTAINER_OF(link, errand, link);
    if (each->ticket > last.count) break;
    going = visit(&each->job, arg);
  }
  lock_drop(&own->lock);
  return going;
}

bool errand_is_running(errand_kind kind) {
  const worker *self = worker_of_thread();
  return self && self->current->run == run_errand && CONTAINER_OF(self->current, errand, job)->kind == kind;
}

void errands_init(void) {
  for (size_t kind = 0; kind < ERRAND_KINDS; kind++) {
    lanes[kind] = (lane){0};
    timeline_init(&lanes[kind].timeline, &lane_type, NULL);
  }
}
