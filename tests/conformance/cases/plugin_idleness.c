/* Crosses every errand with seconds of idleness, after which drivers park threads, trim caches and power down. */
#include "conformance/kit/errands.h"
#include "conformance/kit/pace.h"

enum { CELL = 1056, MOST_DESKS = 32 };

/* One sleep serves all errands, so each has a queue of its own to wake where the device has enough. */
typedef struct dormitory {
  desk desks[MOST_DESKS];
  job *jobs[MOST_ERRANDS];
  size_t first; /* to be called after the sleep */
  size_t desk_count, job_count;
} dormitory;

/* Only the first call finds the whole device asleep. It is work of some kind, which the seed chooses. The last work of
 * each kind before the sleep is just like the first after it, since a plugin may think that its engine is still set up.
 */
static void rehearse(dormitory *self) {
  size_t work = 0;
  while (work < self->job_count && self->jobs[work]->what->piles_up && !self->jobs[work]->what->tidy) work++;
  self->first = work ? random_below(work) : 0;
  for (size_t i = work; i-- > 0;) {
    const job *later = self->jobs[(self->first + i) % work];
    job *twin = desk_prepare(later->at, later->what);
    if (twin) twin->random = later->random;
    if (twin) job_call(twin);
  }
}

static void prepare_all(dormitory *self, site *here) {
  const errand *all[MOST_ERRANDS];
  /* Each leaves room for the queues of its errands. */
  self->desk_count = (fitting_desks(3 * (size_t)MOST_DESKS) + 2) / 3;
  size_t cells = 2 * MOST_ERRANDS / self->desk_count;
  for (size_t i = 0; i < self->desk_count; i++) {
    desk *at = &self->desks[i];
    desk_open(at, here, (desk_plan){4 * KIB * cells, self->desk_count == 1 ? fitting_desks(2) : self->desk_count});
    (void)snprintf(at->circumstance, sizeof at->circumstance, "after seconds of idleness");
    desk_begin(at, cells, CELL, 0);
    /* So that the plugin has had work, and then none. */
    OK(lane_finish(at->queue));
  }
  self->job_count = 0;
  for (size_t i = 0, count = errands_for(self->desks, all); i < count; i++) {
    job *added = desk_prepare(&self->desks[i % self->desk_count], all[i]);
    if (added) self->jobs[self->job_count++] = added;
  }
  rehearse(self);
  /* On one device the work so far is done, and on the other it is left with no marker after it. */
  for (size_t i = 0; i < self->desk_count && here->on.device.index == target.info.index; i++) {
    desk_settle(&self->desks[i]);
  }
}

static void call_all(dormitory *self) {
  for (size_t i = 0; i < self->job_count; i++) job_call(self->jobs[(self->first + i) % self->job_count]);
}

static void conclude_all(dormitory *self) {
  for (size_t i = 0; i < self->desk_count; i++) desk_conclude(&self->desks[i]);
  for (size_t i = 0; i < self->desk_count; i++) desk_close(&self->desks[i]);
}

static void sleep_and_wake(site *here) {
  static dormitory both[2];
  size_t count = here->peer ? 2 : 1;
  for (size_t i = 0; i < count; i++) prepare_all(&both[i], i ? here->peer : here);
  let_time_pass(MILLISECONDS(5200)); /* past timers of 5 s, and 32 bits of nanoseconds */
  for (size_t i = 0; i < count; i++) call_all(&both[i]);
  for (size_t i = 0; i < count; i++) conclude_all(&both[i]);
}

CASE(P10, woken_after_idle_seconds_every_entry_works, PLUGIN, .checks = "P4, P12", .entries = "every entry") {
  on_site(sleep_and_wake);
}
