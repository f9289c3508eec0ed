/* As the core does, this gives a device that says it is lost only markers. */
#include "conformance/kit/scene_work.h"

#include "conformance/kit/scale.h"

enum { LONG_RUN = 4200, SETTLING_NS = 1000000 };

static bool is_usable(const scene *self, lane queue) {
  return queue.device && !(queue.device == &self->on->device ? self->lost : self->peer_lost);
}

static bool add_copy(scene *self, lane queue, const sheet *dst, const sheet *src, size_t offset, size_t size) {
  return is_usable(self, queue) &&
         scene_accepted(self, queue,
                        lane_copy(queue, place_in(dst->block, offset), place_in(src->block, offset), size));
}

static void add_chores(scene *self, size_t count, size_t size) {
  for (size_t i = 0; i < count && !self->lost; i++) {
    scene_accepted(self, self->victim, workshop_do(self->shop, self->victim, CHORE_COPY, size));
  }
}

/* A device that is lost for good has one chance, so it gets enough to keep a fast one busy. */
static void add_busy_work(scene *self) {
  add_chores(self, self->loses ? 16 : 3,
             self->shop->size < USUAL_WORKSHOP_SIZE ? self->shop->size : USUAL_WORKSHOP_SIZE);
}

/* A queue that refuses markers has lost its device (F6), so one that has only failed must take them. */
void *scene_add_marker(scene *self, lane queue, uint64_t flags, void *marker) {
  if (!is_queued() || !queue.device) return NULL;
  weir_status status = ENTRY(marker_record, queue.device, queue.queue, flags, &marker);
  if (scene_unharmed(self, queue.device, status, "recording a marker")) return marker;
  if (marker) (void)ENTRY(marker_destroy, queue.device, marker);
  return NULL;
}

static bool add_wait(scene *self, lane queue, void *marker) {
  if (!marker || target.declines_waits || !is_usable(self, queue)) return false;
  if (queue.device != &self->on->device && !has_flag(WEIR_PLUGIN_PEER_WAIT)) return false;
  return scene_accepted(self, queue, ENTRY(queue_wait, queue.device, queue.queue, &self->on->device, marker));
}

void scene_add_waiters(scene *self) {
  if (add_wait(self, self->waiter, self->next)) {
    self->has_echo = add_copy(self, self->waiter, &self->echo, &self->trace, 0, LATER);
    self->waited = scene_add_marker(self, self->waiter, 0, NULL);
  }
  if (self->peer && add_wait(self, self->far, self->next)) {
    add_copy(self, self->far, &self->far_echo, &self->far_source, 0, PART);
    self->far_waited = scene_add_marker(self, self->far, 0, NULL);
  }
}

void scene_lead_up(scene *self) {
  if (self->plan.among_busy_work != AT_START) {
    add_busy_work(self);
    add_copy(self, self->victim, &self->trace, &self->source, BEFORE, PART);
  }
  if (coin()) self->earlier = scene_add_marker(self, self->victim, 0, NULL);
  add_copy(self, self->on->side, &self->aside, &self->source, BEFORE, PART);
  self->crossing = scene_add_marker(self, self->on->side, 0, NULL);
  if (chore_needs_idle_queue(self->plan.kind)) OK(lane_finish(self->victim));
}

void scene_provoke(scene *self) {
  const mishap *plan = &self->plan;
  self->told = workshop_spoil(self->shop, self->victim, plan->source, plan->kind, plan->size);
  self->provoked = true;
  if (self->told != WEIR_OK || !is_queued()) scene_expect_the_fault(self, self->told, "the entry that ran the work");
}

/* A free may wait for the device, and so be the first to hear of the fault. */
void scene_allocate_and_free(scene *self) {
  block brief;
  if (!self->lost && scene_unharmed(self, &self->on->device, block_alloc(self->on, WEIR_MEMORY_DEVICE, SMALL, &brief),
                                    "an allocation"))
    scene_unharmed(self, &self->on->device, block_free(brief), "a free");
}

/* Each of these may take the place of the failure, or use it up, before a marker has it. */
void scene_follow_up(scene *self, void *used_marker) {
  if (self->plan.among_busy_work != AT_END) {
    add_busy_work(self);
    if (random_below(12) == 0) add_chores(self, fitting_repeats(LONG_RUN, 24), SMALL);
    if (coin()) add_wait(self, self->victim, self->crossing);
    add_copy(self, self->victim, &self->trace, &self->source, AFTER, PART);
  }
  self->has_more_aside = add_copy(self, self->on->side, &self->aside, &self->source, AFTER, PART);
  if (is_queued() && !self->lost && random_below(4) == 0) {
    scene_accepted(self, self->victim, lane_flush(self->victim));
    let_time_pass(SETTLING_NS);
    if (target.plugin.queue_query) (void)ENTRY(queue_query, self->victim.device, self->victim.queue);
    scene_allocate_and_free(self);
  }
  bool side_first = coin();
  if (side_first) self->beside = scene_add_marker(self, self->on->side, 0, NULL);
  self->next = scene_add_marker(self, self->victim, self->flags, used_marker);
  if (!side_first) self->beside = scene_add_marker(self, self->on->side, 0, NULL);
}

void scene_add_later_work(scene *self) {
  self->has_later_work = add_copy(self, self->victim, &self->trace, &self->source, LATER, PART);
  self->later = scene_add_marker(self, self->victim, 0, NULL);
}
