/* Sets the scene, takes it through its steps in an order that varies, and clears it away. */
#include "conformance/kit/mishap.h"

#include "conformance/kit/scale.h"
#include "conformance/kit/scene_checks.h"
#include "conformance/kit/scene_work.h"

static void release_marker(scene *self, weir_plugin_device *device, void *marker) {
  if (!marker) return;
  (void)marker_await(device, marker);
  scene_unharmed(self, device, ENTRY(marker_destroy, device, marker), "destroying a marker");
}

static void release_queue(scene *self, lane queue) {
  if (is_queued() && queue.device)
    scene_unharmed(self, queue.device, ENTRY(queue_destroy, queue.device, queue.queue), "destroying a queue");
}

static void release_sheet(scene *self, const sheet *released) {
  if (released->on) scene_unharmed(self, &released->on->device, block_free(released->block), "a free");
}

/* The side lane is the queue that has no part in the fault. Of two queues, the second is by turns that and the waiter.
 */
static void open_lanes(scene *self, weir_priority priority) {
  size_t spare = fitting_queues(2);
  bool has_waiter = spare == 2 || (spare == 1 && (self->plan.first == BY_WAITER || coin()));
  if (spare < 1 + (size_t)has_waiter) rig_give_up_side(self->on);
  self->victim = lane_with(self->on, priority);
  if (has_waiter) self->waiter = new_lane(self->on);
  if (!self->peer) return;
  if (!spare) rig_give_up_side(self->peer);
  self->far = new_lane(self->peer);
}

static void set_up(scene *self) {
  static const char *const positions[] = {"before", "amid", "after"};
  static const weir_priority priorities[] = {WEIR_PRIORITY_LOW, WEIR_PRIORITY_NORMAL, WEIR_PRIORITY_HIGH};
  const mishap *plan = &self->plan;
  rig *on = self->on;
  weir_memory visible = on->info.capabilities & WEIR_CAP_PINNED_MEMORY ? WEIR_MEMORY_PINNED : WEIR_MEMORY_DEVICE;
  weir_priority priority = priorities[random_below(COUNT(priorities))];
  self->flags = coin() ? last_marker_flags() : 0;
  int length = plan->source == KERNEL_FAULTS
                   ? snprintf(self->story, sizeof self->story, "a kernel that stores outside its buffer")
                   : snprintf(self->story, sizeof self->story, "%s of %zu bytes that the hook %s",
                              chore_name(plan->kind), plan->size, self->loses ? "made lose the device" : "made fail");
  (void)snprintf(self->story + length, sizeof self->story - (size_t)length, ", %s busy work on device %u%s%s",
                 positions[plan->among_busy_work], on->device.index,
                 priority == WEIR_PRIORITY_NORMAL ? "" : ", on a queue with a priority",
                 self->flags ? ", with a timed marker next" : "");
  self->source = new_sheet(on, WEIR_MEMORY_DEVICE);
  self->echo = new_sheet(on, WEIR_MEMORY_DEVICE);
  self->trace = new_sheet(on, visible);
  self->aside = new_sheet(on, visible);
  if (self->peer) self->far_source = new_sheet(self->peer, WEIR_MEMORY_DEVICE);
  if (self->peer) self->far_echo = new_sheet(self->peer, WEIR_MEMORY_DEVICE);
  open_lanes(self, priority);
}

/* Returns whether one came back, so that more can be read than before. */
static bool restore_sides(scene *self) {
  rig *on = self->on, *peer = self->peer;
  bool own = !on->side.device && !self->loses, peers = peer && !peer->side.device && !self->peer_lost;
  if (own) scene_unharmed(self, &on->device, rig_restore_side(on), "a new queue");
  if (peers) scene_unharmed(self, &peer->device, rig_restore_side(peer), "a new queue on another device");
  return own || peers;
}

static void clear_away(scene *self) {
  void *markers[] = {self->waited, self->earlier, self->next, self->later, self->beside, self->crossing};
  const sheet *sheets[] = {&self->source, &self->echo, &self->trace, &self->aside, &self->far_source, &self->far_echo};
  release_marker(self, self->far.device, self->far_waited);
  for (size_t i = 0; i < COUNT(markers); i++) release_marker(self, &self->on->device, markers[i]);
  for (size_t i = 0; i < COUNT(sheets); i++) release_sheet(self, sheets[i]);
}

bool mishap_play(workshop *shop, rig *peer, mishap plan) {
  weir_status rehearsal = workshop_do(shop, shop->on->side, plan.kind, plan.size);
  if (rehearsal == WEIR_UNSUPPORTED) return false;
  OK(rehearsal);
  OK(lane_finish(shop->on->side));

  scene self = {.plan = plan, .shop = shop, .on = shop->on, .peer = peer, .loses = fault_loses_device(plan.source)};
  set_up(&self);
  void *used_marker =
      coin() ? scene_add_marker(&self, self.waiter.device ? self.waiter : self.victim, self.flags, NULL) : NULL;
  if (used_marker) await_marker(self.on, used_marker);
  scene_lead_up(&self);
  scene_provoke(&self);
  scene_follow_up(&self, used_marker);
  bool waits_early = plan.first >= BY_WAITER || coin(), goes_on_early = plan.first == BY_LATER_MARKER || coin();
  if (waits_early) scene_add_waiters(&self);
  if (goes_on_early) scene_add_later_work(&self);

  if (random_below(8) == 0) scene_allocate_and_free(&self);
  if (self.next) scene_inquire(&self);
  bool destroys_first = plan.first == BY_LATER_MARKER && self.later && coin();
  if (destroys_first) release_queue(&self, self.victim);
  if (self.next) scene_check_next(&self);
  if (!waits_early) scene_add_waiters(&self);
  if (!goes_on_early) scene_add_later_work(&self);
  scene_check_the_rest(&self);

  if (!destroys_first) release_queue(&self, self.victim);
  release_queue(&self, self.waiter);
  release_queue(&self, self.far);
  if (restore_sides(&self)) scene_check_the_rest(&self);
  if (self.next)
    scene_expect_next_to_tell(&self, marker_await(&self.on->device, self.next), "the marker of a destroyed queue");
  if (!self.loses) scene_check_fresh_start(&self);
  if (peer) scene_check_peer(&self);
  clear_away(&self);
  return true;
}
