/* A driver may run or drop the work after a failure, and may fail the later markers of that queue. So most checks ask
 * only that a marker which says OK has told the truth. */
#include "conformance/kit/scene_checks.h"

#include "conformance/kit/scale.h"
#include "conformance/kit/scene_work.h"

enum { PAUSE_NS = 20000 };

/* ---- Learning of it ---- */

/* Reads the first `size` bytes. False if a lost device has the only copy, or there is no side lane to read with. */
static bool peek(const scene *self, const sheet *at, uint8_t *out, size_t size) {
  if (at->block.place.memory == WEIR_MEMORY_PINNED) return memcpy(out, at->block.place.address, size);
  if (!at->on->side.device) return false;
  if (self->loses && (at->on == self->on || self->plan.source == KERNEL_FAULTS)) return false;
  weir_status status = lane_read(at->on->side, out, at->block.place, size);
  CHECK_STATUS(self, status == WEIR_OK, "WEIR_OK", "a download on another queue after the failure", status);
  return true;
}

static void glimpse(scene *self) {
  if (!self->has_glimpse) self->has_glimpse = peek(self, &self->trace, self->glimpse, LATER);
}

static weir_status await_in_driver(weir_plugin_device *device, void *marker, bool timed) {
  weir_status status = WEIR_UNSUPPORTED;
  if (target.plugin.marker_wait_for && (timed || !target.plugin.marker_wait)) {
    do status = ENTRY(marker_wait_for, device, marker, timed ? A_MOMENT_NS : WEIR_FOREVER);
    while (status == WEIR_NOT_READY);
  } else if (target.plugin.marker_wait) {
    (void)ENTRY(marker_wait, device, marker);
    status = WEIR_OK;
  }
  return status == WEIR_OK ? ENTRY(marker_query, device, marker) : marker_await(device, marker);
}

void scene_expect_next_to_tell(scene *self, weir_status status, const char *what) {
  if (status != WEIR_OK || self->told == WEIR_OK) scene_expect_the_fault(self, status, what);
}

static weir_status ask_on_a_thread(size_t index, void *arg) {
  const scene *self = arg;
  weir_plugin_device *device = &self->on->device;
  if (index == 0 && self->waited) (void)await_in_driver(device, self->waited, false);
  weir_status status = index % 3 ? await_in_driver(device, self->next, index == 1) : marker_await(device, self->next);
  if (fault_explains(self->plan.source, status) || (status == WEIR_OK && self->told != WEIR_OK)) return WEIR_OK;
  return weir_fail(WEIR_FAILED, weir_status_name(status));
}

static void poll_the_queue(scene *self) {
  weir_status status;
  while ((status = ENTRY(queue_query, self->victim.device, self->victim.queue)) == WEIR_NOT_READY) {
    let_time_pass(PAUSE_NS);
  }
  if (status != WEIR_OK) scene_expect_the_fault(self, status, "queue_query, if not WEIR_OK,");
  if (status == WEIR_OK) glimpse(self);
}

void scene_inquire(scene *self) {
  weir_plugin_device *device = &self->on->device;
  inquiry how = self->plan.first;
  if (how == BY_WAIT) {
    scene_expect_next_to_tell(self, await_in_driver(device, self->next, coin()),
                              "the next marker, once a wait for it ended");
  }
  if (how == BY_QUEUE_QUERY && target.plugin.queue_query && !self->lost) poll_the_queue(self);
  if (how == BY_THREADS && has_flag(WEIR_PLUGIN_CONCURRENT)) {
    CHECK(self, run_crew(ask_on_a_thread, self) == WEIR_OK,
          "%s from the next marker on each thread that waits for it, saw %.1000s", fault_status_name(self->plan.source),
          weir_last_error());
  }
  if (how == BY_LATER_MARKER && self->later) (void)marker_await(device, self->later), glimpse(self);
  /* A waiter that fails may do so at once. */
  if (how == BY_WAITER && self->waited && marker_await(device, self->waited) == WEIR_OK) glimpse(self);
  if (how == BY_PEER && self->far_waited && marker_await(self->far.device, self->far_waited) == WEIR_OK) glimpse(self);
}

/* ---- What must hold afterwards ---- */

static void expect_copied(const scene *self, const sheet *dst, const sheet *src, size_t offset, const char *what) {
  uint8_t seen[SHEET_SIZE];
  if (!peek(self, dst, seen, offset + PART)) return;
  CHECK(self, !memcmp(seen + offset, src->model + offset, PART), "%s to be done when WEIR_OK said so, saw it lost",
        what);
}

void scene_check_next(scene *self) {
  weir_status first = marker_await(&self->on->device, self->next);
  scene_expect_next_to_tell(self, first, "the next marker of the queue");
  glimpse(self);
  weir_status again = ENTRY(marker_query, &self->on->device, self->next);
  if (first != WEIR_OK) scene_expect_the_fault(self, again, "the next marker, asked again");
}

static void check_earlier(scene *self) {
  if (!self->earlier) return;
  if (!scene_unharmed(self, &self->on->device, marker_await(&self->on->device, self->earlier),
                      "a marker before the fault"))
    return;
  if (self->plan.among_busy_work != AT_START)
    expect_copied(self, &self->trace, &self->source, BEFORE, "work before the fault");
}

static void check_later(scene *self) {
  if (!self->later) return;
  weir_status status = marker_await(&self->on->device, self->later);
  if (self->loses && (status != WEIR_OK || self->has_later_work)) {
    scene_expect_the_fault(self, status, "a marker after more work on the queue");
  } else if (status != WEIR_OK) {
    CHECK_STATUS(self, status != WEIR_DEVICE_LOST, "no lost device", "a later marker of the queue", status);
  } else if (!self->loses) {
    CHECK(self, !has_flag(WEIR_PLUGIN_STICKY_FAILURES) || self->told != WEIR_OK,
          "a later marker to fail too, as WEIR_PLUGIN_STICKY_FAILURES says, saw WEIR_OK");
    if (self->has_later_work) expect_copied(self, &self->trace, &self->source, LATER, "later work of the queue");
  }
}

/* Returns whether the queue went on. */
static bool check_waiter(scene *self, lane queue, void *marker, const char *what) {
  if (!marker) return false;
  weir_status status = marker_await(queue.device, marker);
  if (status == WEIR_CANCELLED && has_flag(WEIR_PLUGIN_WAITS_SHARE_FAILURES)) return false;
  return scene_unharmed(self, queue.device, status, what);
}

static void check_others(scene *self) {
  uint8_t seen[SHEET_SIZE], echoed[SHEET_SIZE];
  bool has_trace = peek(self, &self->trace, seen, LATER);
  if (self->has_glimpse && has_trace) {
    CHECK(self, !memcmp(seen, self->glimpse, LATER),
          "the queue's earlier work to have stopped when its end was reported, saw it write afterwards");
  }
  if (self->crossing)
    scene_unharmed(self, &self->on->device, marker_await(&self->on->device, self->crossing), "another queue's marker");
  if (self->beside ? scene_unharmed(self, &self->on->device, marker_await(&self->on->device, self->beside),
                                    "the marker of a queue that had no part in it")
                   : !self->lost && !is_queued()) {
    expect_copied(self, &self->aside, &self->source, BEFORE, "another queue's work");
    if (self->has_more_aside) expect_copied(self, &self->aside, &self->source, AFTER, "another queue's work");
  }
  if (check_waiter(self, self->waiter, self->waited, "a queue that only waited for the failed marker") &&
      self->has_echo) {
    CHECK(self, !self->loses || self->told != WEIR_OK,
          "WEIR_DEVICE_LOST from work that waited for the loss of its device, saw WEIR_OK");
    CHECK(self, !peek(self, &self->echo, echoed, LATER) || !memcmp(echoed, seen, LATER),
          "the work behind a wait for the failed marker to run, and after all before that marker, saw other bytes");
  }
  if (check_waiter(self, self->far, self->far_waited, "a queue of another device that waited for the failed marker"))
    expect_copied(self, &self->far_echo, &self->far_source, BEFORE, "work behind another device's wait");
}

void scene_check_the_rest(scene *self) {
  check_earlier(self);
  check_later(self);
  check_others(self);
}

/* A new queue may be an old one of the driver's, and the marker is the one that failed. */
void scene_check_fresh_start(scene *self) {
  lane fresh = fitting_queues(1) ? new_lane(self->on) : lane_borrow(self->on); /* which is then new as well */
  scene_unharmed(self, fresh.device, lane_copy(fresh, self->echo.block.place, self->source.block.place, PART),
                 "work on a new queue");
  if (self->next && coin()) {
    self->next = scene_add_marker(self, fresh, self->flags, self->next);
    scene_unharmed(self, fresh.device, marker_await(fresh.device, self->next),
                   "the failed marker, recorded on a new queue");
  }
  scene_unharmed(self, fresh.device, lane_close(fresh), "a new marker on a new queue");
  expect_copied(self, &self->echo, &self->source, BEFORE, "work on a new queue");
}

/* A device that has said that it is lost is so. */
void scene_check_peer(scene *self) {
  if (!self->peer->side.device) return;
  weir_status status = lane_copy(self->peer->side, self->far_echo.block.place, self->far_source.block.place, PART);
  if (status == WEIR_OK) status = lane_outcome(self->peer->side);
  bool said_so = self->peer_lost;
  if (!scene_unharmed(self, &self->peer->device, status, "work on another device")) return;
  CHECK(self, !said_so, "another device, which still works, not to say WEIR_DEVICE_LOST, saw it do so");
  expect_copied(self, &self->far_echo, &self->far_source, BEFORE, "work on another device");
}
