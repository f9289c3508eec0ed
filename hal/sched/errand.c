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
  text_add(out, line == &lanes[ERRAND_FREE].timeline ? "a driver that is freeing memory or a module"
                                                     : "the callback of an event or of a wrapped buffer");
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

void errands_init(void) {
  for (size_t kind = 0; kind < ERRAND_KINDS; kind++) {
    lanes[kind] = (lane){0};
    timeline_init(&lanes[kind].timeline, &lane_type, NULL);
  }
}
