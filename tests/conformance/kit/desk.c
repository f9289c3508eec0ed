/* Gives a desk its lanes and memory, takes jobs through their phases, and compares the memory with its model. */
#include "conformance/kit/desk.h"

#include <fenv.h>

#include "support/random.h"

enum { GUARD = 16, NOISE_SLACK = 4096, DESK_ALLOCATIONS = 4, MOST_SPARE_QUEUES = 8, MOST_SPARE_ALLOCATIONS = 256 };

static size_t smaller(size_t a, size_t b) { return a < b ? a : b; }

size_t fitting_desks(size_t wanted) {
  size_t most = smaller(wanted, fitting_allocations(SIZE_MAX) / (DESK_ALLOCATIONS + 1));
  if (target.plugin.queue_create) most = smaller(most, fitting_queues(SIZE_MAX));
  return most ? most : 1;
}

static void open_lanes(desk *self, size_t shares) {
  rig *on = &self->in->on;
  size_t own = target.plugin.queue_create ? fitting_queues(SIZE_MAX) / shares : 0;
  self->queue = own ? new_lane(on) : on->side;
  own -= own > 0;
  self->other = shares == 1 ? on->side : self->queue;
  if (shares > 1 && own) {
    self->other = new_lane(on);
    own--;
  }
  self->spare_queues = smaller(own, MOST_SPARE_QUEUES);
}

static void open_areas(desk *self, bool with_peer) {
  rig *on = &self->in->on;
  OK(block_alloc(on, WEIR_MEMORY_DEVICE, self->capacity + NOISE_SLACK, &self->noise));
  self->noise_model = random_bytes(self->noise.size);
  OK(lane_write(self->queue, self->noise.place, self->noise_model, self->noise.size));
  OK(block_alloc(on, WEIR_MEMORY_DEVICE, self->capacity, &self->areas[ON_DEVICE]));
  if (on->info.capabilities & WEIR_CAP_PINNED_MEMORY)
    OK(block_alloc(on, WEIR_MEMORY_PINNED, self->capacity, &self->areas[IN_PINNED]));
  if (with_peer) OK(block_alloc(&self->in->peer->on, WEIR_MEMORY_DEVICE, self->capacity, &self->areas[ON_PEER]));
  self->areas[ON_HOST] = (block){place_on_host(zeroed_bytes(self->capacity)), self->capacity};
  for (area each = 0; each < AREAS; each++) self->models[each] = zeroed_bytes(self->capacity);
  self->seen = zeroed_bytes(self->capacity);
}

void desk_open(desk *self, site *in, desk_plan plan) {
  *self = (desk){.in = in, .seed = random_bits()};
  self->capacity = fitting_traffic(fitting_bytes(plan.bytes, 6 * plan.shares), 16 * plan.shares);
  if (!in->is_open) return;
  size_t allocations = fitting_allocations(SIZE_MAX) / plan.shares;
  allocations -= smaller(allocations, DESK_ALLOCATIONS);
  /* An allocation may take a large page, however small it is. */
  size_t pages = fitting_bytes(GIB, 4 * plan.shares) / (64 * KIB) + 1;
  self->spare_allocations = smaller(smaller(allocations, pages), MOST_SPARE_ALLOCATIONS);
  open_lanes(self, plan.shares);
  open_areas(self, plan.shares == 1 && sites_reach_each_other(in) && in->peer->is_open);
}

void desk_close(desk *self) {
  if (!self->noise.size) return;
  void *side = self->in->on.side.queue;
  if (self->other.queue != side && self->other.queue != self->queue.queue) drop_lane(&self->other);
  if (self->queue.queue != side) drop_lane(&self->queue);
  for (area each = 0; each < AREAS; each++) {
    if (each != ON_HOST && self->areas[each].size) OK(block_free(self->areas[each]));
    free(self->models[each]);
  }
  OK(block_free(self->noise));
  free(self->areas[ON_HOST].place.address);
  free(self->noise_model);
  free(self->seen);
}

/* A launch's ranges may have to be aligned. */
static size_t stride_of(const desk *self, size_t size) {
  size_t alignment = GUARD;
  if (self->in->module && !device_has(WEIR_CAP_ADDRESSES)) alignment = 256;
  if (self->in->on.info.range_alignment > alignment) alignment = self->in->on.info.range_alignment;
  return (size + GUARD + alignment - 1) / alignment * alignment;
}

size_t desk_cells(const desk *self, size_t size) { return self->capacity / (2 * stride_of(self, size)); }

weir_place desk_place(const desk *self, area in, size_t offset) { return place_in(self->areas[in], offset); }

lane desk_queue(desk *self) {
  self->queue_busy = true;
  return self->queue;
}

lane desk_other(desk *self) {
  self->other_busy = true;
  return self->other;
}

void desk_settle(desk *self) {
  if (self->queue_busy) OK(lane_finish(self->queue));
  if (self->other_busy) OK(lane_finish(self->other));
  self->queue_busy = self->other_busy = false;
}

void desk_begin(desk *self, size_t cells, size_t size, uint64_t busy_ns) {
  while (size > LEAST_CELL && !desk_cells(self, size)) size = (size / 2 + LEAST_CELL - 1) / LEAST_CELL * LEAST_CELL;
  self->cells = smaller(cells, desk_cells(self, size));
  self->size = size;
  self->stride = stride_of(self, size);
  self->count = self->run = self->queues_taken = self->allocations_taken = 0;
  self->jobs = (job *)zeroed_bytes(self->cells * sizeof(job));
  memset(self->in_use, 0, sizeof self->in_use);
  if (self->in->is_open && busy_ns) ballast_load(&self->in->weight, desk_queue(self), busy_ns);
}

/* Work that overtakes this reads old bytes, or is overwritten. */
static void bring_into_use(desk *self, area which) {
  if (self->in_use[which]) return;
  self->in_use[which] = true;
  size_t from = random_next(&self->seed) % (NOISE_SLACK / 16) * 16, size = 2 * self->stride * self->cells;
  memcpy(self->models[which], self->noise_model + from, size);
  if (which == ON_HOST) {
    memcpy(self->areas[ON_HOST].place.address, self->models[ON_HOST], size);
  } else {
    OK(lane_copy(desk_queue(self), self->areas[which].place, place_in(self->noise, from), size));
  }
}

bool desk_can_do(const desk *self, const errand *what) {
  void (*entry)(void) = NULL;
  memcpy((void *)&entry, (const char *)&target.plugin + what->entry, sizeof entry);
  if (!entry || what->closed == self->in->is_open) return false;
  return what->closed || (self->areas[what->to].size && self->areas[what->from].size);
}

job *desk_prepare(desk *self, const errand *what) {
  if (self->count == self->cells || !desk_can_do(self, what)) return NULL;
  size_t run = self->count && self->jobs[self->count - 1].what == what ? self->run + 1 : 1;
  if (what->most && run > what->most) return NULL;
  job *added = &self->jobs[self->count];
  size_t start = 2 * self->stride * self->count;
  *added = (job){.what = what, .at = self, .src = start, .dst = start + self->stride};
  added->random = random_next(&self->seed);
  const area used[] = {ON_DEVICE, what->to, what->from};
  for (size_t i = 0; i < COUNT(used) && !what->closed; i++) bring_into_use(self, used[i]);
  if (what->prepare && !what->prepare(added)) return NULL;
  self->count++;
  self->run = run;
  return added;
}

void job_call(job *self) { self->what->call(self); }

void job_call_after(job *self, const thread_state *before) {
  char what[MIRROR_NOTE];
  fenv_t mode;
  fegetenv(&mode);
  feclearexcept(FE_ALL_EXCEPT);
  job_call(self);
  /* A program may trap these on its own threads. */
  JOB_EXPECT(self, !self->what->piles_up || !target.plugin.queue_create || !fetestexcept(FE_DIVBYZERO | FE_INVALID),
             "raise no floating-point exception");
  if (self->what->guarded) pthread_sigmask(SIG_SETMASK, &before->mask, NULL);
  if (self->what->guarded) fesetenv(&mode);
  (void)snprintf(what, sizeof what, "%s %s", self->what->name, self->at->circumstance);
  expect_thread_state(before, what);
}

static void compare_area(desk *self, area which) {
  static const char *const names[AREAS] = {"device", "pinned", "host", "a peer's"};
  size_t cell = 2 * self->stride;
  const uint8_t *seen = self->areas[which].place.address;
  if (which == ON_DEVICE || which == ON_PEER) {
    lane reader = which == ON_PEER ? self->in->peer->on.side : self->other;
    OK(lane_read(reader, self->seen, self->areas[which].place, cell * self->count));
    seen = self->seen;
  }
  if (memcmp(self->models[which], seen, cell * self->count) == 0) return;
  size_t wrong = 0;
  while (memcmp(self->models[which] + wrong * cell, seen + wrong * cell, cell) == 0) wrong++;
  char what[MIRROR_NOTE];
  (void)snprintf(what, sizeof what, "%s memory after %s %s, call %zu of %zu, with %zu bytes to go to offset %zu",
                 names[which], self->jobs[wrong].what->name, self->circumstance, wrong + 1, self->count, self->size,
                 self->stride);
  expect_bytes(self->models[which] + wrong * cell, seen + wrong * cell, cell, what);
}

#define RUN_PHASE(self, phase)                                                \
  for (job *each = (self)->jobs; each < (self)->jobs + (self)->count; each++) \
    if (each->what->phase) each->what->phase(each)

void desk_conclude(desk *self) {
  RUN_PHASE(self, use);
  RUN_PHASE(self, check);
  desk_settle(self);
  for (area each = 0; each < AREAS && self->count; each++) {
    if (self->in_use[each]) compare_area(self, each);
  }
  RUN_PHASE(self, tidy);
  free(self->jobs);
  self->jobs = NULL;
}

void job_ok(const job *self, weir_status status) {
  EXPECT(status == WEIR_OK, "expected %s to work %s, saw %s (%.1500s)", self->what->name, self->at->circumstance,
         weir_status_name(status), weir_last_error());
}

void job_refused(const job *self, weir_status expected, weir_status seen) {
  EXPECT(seen == expected && *weir_last_error(), "expected %s and a message from %s %s, saw %s (%.1500s)",
         weir_status_name(expected), self->what->name, self->at->circumstance, weir_status_name(seen),
         *weir_last_error() ? weir_last_error() : "no message");
}

static bool take(size_t *taken, size_t spare) {
  if (*taken == spare) return false;
  ++*taken;
  return true;
}

bool job_takes_queue(job *self) { return take(&self->at->queues_taken, self->at->spare_queues); }

bool job_takes_allocation(job *self) { return take(&self->at->allocations_taken, self->at->spare_allocations); }

void job_copy(const job *self, lane queue, size_t dst, size_t src, size_t size) {
  desk *at = self->at;
  job_ok(self, lane_copy(queue, desk_place(at, ON_DEVICE, dst), desk_place(at, ON_DEVICE, src), size));
  memcpy(at->models[ON_DEVICE] + dst, at->models[ON_DEVICE] + src, size);
}

bool needs_idle_queue(area to, area from) {
  if (!target.plugin.queue_create || target.plugin.flags & WEIR_PLUGIN_QUEUES_HOST_COPIES) return false;
  return to == ON_HOST || from == ON_HOST || (to == IN_PINNED && from == IN_PINNED);
}
