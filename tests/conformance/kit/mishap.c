/* A driver may run or drop the work after a failure, and may fail the later markers of that queue. So most checks ask
 * only that a marker which says OK has told the truth. */
#include "conformance/kit/mishap.h"

#include "conformance/kit/race.h"
#include "conformance/kit/scale.h"

enum {
  PART = SHEET_SIZE / 4,
  SMALL = 64,
  BUSY_SIZE = 2 << 20,
  LONG_RUN = 4200,
  SETTLING_NS = 1000000,
  PAUSE_NS = 20000
};

/* The parts of a sheet. */
enum { BEFORE = 0, AFTER = PART, LATER = 2 * PART };

typedef struct scene {
  mishap plan;
  workshop *shop;
  rig *on, *peer;
  uint64_t flags; /* of the marker after the fault */
  lane victim, waiter, far;
  sheet source, trace, aside, echo, far_source, far_echo; /* `trace` is the victim's, and `aside` the side lane's */
  void *earlier, *next, *later, *beside, *crossing, *waited, *far_waited; /* NULL if it was not recorded */
  weir_status told;                                                       /* by the entry that was given the work */
  bool loses, provoked, lost, peer_lost;                                  /* the last two: it has said so */
  bool has_later_work, has_more_aside, has_echo, has_glimpse;
  uint8_t glimpse[SHEET_SIZE]; /* of the trace, when its work was first said to have stopped */
  char story[256];
} scene;

#define CHECK(self, condition, format, ...) \
  EXPECT(condition, "expected " format "\nthe fault: %s", ##__VA_ARGS__, (self)->story)

#define CHECK_STATUS(self, condition, wanted, what, seen)                                      \
  CHECK(self, condition, "%s from %s, saw %s (%.1000s)", wanted, what, weir_status_name(seen), \
        (seen) == WEIR_OK ? "no error" : weir_last_error())

static bool coin(void) { return random_below(2); }

static bool is_queued(void) { return target.plugin.queue_create; }

static bool has_flag(uint64_t flag) { return target.plugin.flags & flag; }

/* ---- Judging what an entry returns ---- */

static void expect_message(const scene *self, weir_status status, const char *what) {
  const char *message = strstr(weir_last_error(), ": "); /* after the name that ENTRY adds */
  CHECK(self, message && message[2], "a message by host->fail with the %s of %s, saw none", weir_status_name(status),
        what);
}

/* Returns whether it was OK. Nothing else is right, but for the news that the device is lost. */
static bool unharmed(scene *self, const weir_plugin_device *device, weir_status status, const char *what) {
  bool is_peer = device != &self->on->device;
  /* With some drivers a kernel's fault takes every device of the process. */
  bool may_be_lost = self->provoked && self->loses && (!is_peer || self->plan.source == KERNEL_FAULTS);
  if (status == WEIR_OK) return true;
  CHECK_STATUS(self, may_be_lost && status == WEIR_DEVICE_LOST, may_be_lost ? "WEIR_OK or WEIR_DEVICE_LOST" : "WEIR_OK",
               what, status);
  expect_message(self, status, what);
  *(is_peer ? &self->peer_lost : &self->lost) = true;
  return false;
}

static void expect_the_fault(scene *self, weir_status status, const char *what) {
  CHECK_STATUS(self, fault_explains(self->plan.source, status), fault_status_name(self->plan.source), what, status);
  expect_message(self, status, what);
  self->lost |= status == WEIR_DEVICE_LOST;
}

/* The queue that failed may refuse more work. */
static bool accepted(scene *self, lane queue, weir_status status) {
  if (self->provoked && !self->loses && queue.queue == self->victim.queue && is_queued() &&
      queue.device == self->victim.device && status != WEIR_DEVICE_LOST)
    return status == WEIR_OK;
  return unharmed(self, queue.device, status, "other work than the one that failed");
}

/* ---- Adding work. As the core does, this gives a device that says it is lost only markers. ---- */

static bool is_usable(const scene *self, lane queue) {
  return !(queue.device == &self->on->device ? self->lost : self->peer_lost);
}

static bool add_copy(scene *self, lane queue, const sheet *dst, const sheet *src, size_t offset, size_t size) {
  return is_usable(self, queue) &&
         accepted(self, queue, lane_copy(queue, place_in(dst->block, offset), place_in(src->block, offset), size));
}

static void add_chores(scene *self, size_t count, size_t size) {
  for (size_t i = 0; i < count && !self->lost; i++) {
    accepted(self, self->victim, workshop_do(self->shop, self->victim, CHORE_COPY, size));
  }
}

/* A device that is lost for good has one chance, so it gets enough to keep a fast one busy. */
static void add_busy_work(scene *self) {
  add_chores(self, self->loses ? 16 : 3, self->shop->size < BUSY_SIZE ? self->shop->size : BUSY_SIZE);
}

/* A queue that refuses markers has lost its device (F6), so one that has only failed must take them. */
static void *add_marker(scene *self, lane queue, uint64_t flags, void *marker) {
  if (!is_queued()) return NULL;
  weir_status status = ENTRY(marker_record, queue.device, queue.queue, flags, &marker);
  if (unharmed(self, queue.device, status, "recording a marker")) return marker;
  if (marker) (void)ENTRY(marker_destroy, queue.device, marker);
  return NULL;
}

static bool add_wait(scene *self, lane queue, void *marker) {
  if (!marker || target.declines_waits || !is_usable(self, queue)) return false;
  if (queue.device != &self->on->device && !has_flag(WEIR_PLUGIN_PEER_WAIT)) return false;
  return accepted(self, queue, ENTRY(queue_wait, queue.device, queue.queue, &self->on->device, marker));
}

static void add_waiters(scene *self) {
  if (add_wait(self, self->waiter, self->next)) {
    self->has_echo = add_copy(self, self->waiter, &self->echo, &self->trace, 0, LATER);
    self->waited = add_marker(self, self->waiter, 0, NULL);
  }
  if (self->peer && add_wait(self, self->far, self->next)) {
    add_copy(self, self->far, &self->far_echo, &self->far_source, 0, PART);
    self->far_waited = add_marker(self, self->far, 0, NULL);
  }
}

static void lead_up(scene *self) {
  if (self->plan.among_busy_work != AT_START) {
    add_busy_work(self);
    add_copy(self, self->victim, &self->trace, &self->source, BEFORE, PART);
  }
  if (coin()) self->earlier = add_marker(self, self->victim, 0, NULL);
  add_copy(self, self->on->side, &self->aside, &self->source, BEFORE, PART);
  self->crossing = add_marker(self, self->on->side, 0, NULL);
  if (chore_needs_idle_queue(self->plan.kind)) OK(lane_finish(self->victim));
}

static void provoke(scene *self) {
  const mishap *plan = &self->plan;
  self->told = workshop_spoil(self->shop, self->victim, plan->source, plan->kind, plan->size);
  self->provoked = true;
  if (self->told != WEIR_OK || !is_queued()) expect_the_fault(self, self->told, "the entry that ran the work");
}

/* A free may wait for the device, and so be the first to hear of the fault. */
static void allocate_and_free(scene *self) {
  block brief;
  if (!self->lost &&
      unharmed(self, &self->on->device, block_alloc(self->on, WEIR_MEMORY_DEVICE, SMALL, &brief), "an allocation"))
    unharmed(self, &self->on->device, block_free(brief), "a free");
}

/* Each of these may take the place of the failure, or use it up, before a marker has it. */
static void follow_up(scene *self, void *used_marker) {
  if (self->plan.among_busy_work != AT_END) {
    add_busy_work(self);
    if (random_below(12) == 0) add_chores(self, fitting_repeats(LONG_RUN, 24), SMALL);
    if (coin()) add_wait(self, self->victim, self->crossing);
    add_copy(self, self->victim, &self->trace, &self->source, AFTER, PART);
  }
  self->has_more_aside = add_copy(self, self->on->side, &self->aside, &self->source, AFTER, PART);
  if (is_queued() && !self->lost && random_below(4) == 0) {
    accepted(self, self->victim, lane_flush(self->victim));
    let_time_pass(SETTLING_NS);
    if (target.plugin.queue_query) (void)ENTRY(queue_query, self->victim.device, self->victim.queue);
    allocate_and_free(self);
  }
  bool side_first = coin();
  if (side_first) self->beside = add_marker(self, self->on->side, 0, NULL);
  self->next = add_marker(self, self->victim, self->flags, used_marker);
  if (!side_first) self->beside = add_marker(self, self->on->side, 0, NULL);
}

static void add_later_work(scene *self) {
  self->has_later_work = add_copy(self, self->victim, &self->trace, &self->source, LATER, PART);
  self->later = add_marker(self, self->victim, 0, NULL);
}

/* ---- Learning of it ---- */

/* Reads the first `size` bytes. False if a lost device has the only copy. */
static bool peek(const scene *self, const sheet *at, uint8_t *out, size_t size) {
  if (at->block.place.memory == WEIR_MEMORY_PINNED) return memcpy(out, at->block.place.address, size);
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

static void expect_next_to_tell(scene *self, weir_status status, const char *what) {
  if (status != WEIR_OK || self->told == WEIR_OK) expect_the_fault(self, status, what);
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
  if (status != WEIR_OK) expect_the_fault(self, status, "queue_query, if not WEIR_OK,");
  if (status == WEIR_OK) glimpse(self);
}

static void inquire(scene *self) {
  weir_plugin_device *device = &self->on->device;
  inquiry how = self->plan.first;
  if (how == BY_WAIT) {
    expect_next_to_tell(self, await_in_driver(device, self->next, coin()), "the next marker, once a wait for it ended");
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

static void check_next(scene *self) {
  weir_status first = marker_await(&self->on->device, self->next);
  expect_next_to_tell(self, first, "the next marker of the queue");
  glimpse(self);
  weir_status again = ENTRY(marker_query, &self->on->device, self->next);
  if (first != WEIR_OK) expect_the_fault(self, again, "the next marker, asked again");
}

static void check_earlier(scene *self) {
  if (!self->earlier) return;
  if (!unharmed(self, &self->on->device, marker_await(&self->on->device, self->earlier), "a marker before the fault"))
    return;
  if (self->plan.among_busy_work != AT_START)
    expect_copied(self, &self->trace, &self->source, BEFORE, "work before the fault");
}

static void check_later(scene *self) {
  if (!self->later) return;
  weir_status status = marker_await(&self->on->device, self->later);
  if (self->loses && (status != WEIR_OK || self->has_later_work)) {
    expect_the_fault(self, status, "a marker after more work on the queue");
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
  return unharmed(self, queue.device, status, what);
}

static void check_others(scene *self) {
  uint8_t seen[SHEET_SIZE], echoed[SHEET_SIZE];
  bool has_trace = peek(self, &self->trace, seen, LATER);
  if (self->has_glimpse && has_trace) {
    CHECK(self, !memcmp(seen, self->glimpse, LATER),
          "the queue's earlier work to have stopped when its end was reported, saw it write afterwards");
  }
  if (self->crossing)
    unharmed(self, &self->on->device, marker_await(&self->on->device, self->crossing), "another queue's marker");
  if (self->beside ? unharmed(self, &self->on->device, marker_await(&self->on->device, self->beside),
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

/* A new queue may be an old one of the driver's, and the marker is the one that failed. */
static void check_fresh_start(scene *self) {
  lane fresh = new_lane(self->on);
  unharmed(self, fresh.device, lane_copy(fresh, self->echo.block.place, self->source.block.place, PART),
           "work on a new queue");
  if (self->next && coin()) {
    self->next = add_marker(self, fresh, self->flags, self->next);
    unharmed(self, fresh.device, marker_await(fresh.device, self->next), "the failed marker, recorded on a new queue");
  }
  unharmed(self, fresh.device, lane_close(fresh), "a new marker on a new queue");
  expect_copied(self, &self->echo, &self->source, BEFORE, "work on a new queue");
}

/* A device that has said that it is lost is so. */
static void check_peer(scene *self) {
  weir_status status = lane_copy(self->peer->side, self->far_echo.block.place, self->far_source.block.place, PART);
  if (status == WEIR_OK) status = lane_outcome(self->peer->side);
  bool said_so = self->peer_lost;
  if (!unharmed(self, &self->peer->device, status, "work on another device")) return;
  CHECK(self, !said_so, "another device, which still works, not to say WEIR_DEVICE_LOST, saw it do so");
  expect_copied(self, &self->far_echo, &self->far_source, BEFORE, "work on another device");
}

/* ---- The beginning and the end ---- */

static void release_marker(scene *self, weir_plugin_device *device, void *marker) {
  if (!marker) return;
  (void)marker_await(device, marker);
  unharmed(self, device, ENTRY(marker_destroy, device, marker), "destroying a marker");
}

static void release_queue(scene *self, lane queue) {
  if (is_queued()) unharmed(self, queue.device, ENTRY(queue_destroy, queue.device, queue.queue), "destroying a queue");
}

static void release_sheet(scene *self, const sheet *released) {
  if (released->on) unharmed(self, &released->on->device, block_free(released->block), "a free");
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
  self->victim = lane_with(on, priority);
  self->waiter = new_lane(on);
  if (!self->peer) return;
  self->far_source = new_sheet(self->peer, WEIR_MEMORY_DEVICE);
  self->far_echo = new_sheet(self->peer, WEIR_MEMORY_DEVICE);
  self->far = new_lane(self->peer);
}

static void clear_away(scene *self) {
  void *markers[] = {self->waited, self->earlier, self->next, self->later, self->beside, self->crossing};
  const sheet *sheets[] = {&self->source, &self->echo, &self->trace, &self->aside, &self->far_source, &self->far_echo};
  release_marker(self, self->far.device, self->far_waited);
  for (size_t i = 0; i < COUNT(markers); i++) release_marker(self, &self->on->device, markers[i]);
  for (size_t i = 0; i < COUNT(sheets); i++) release_sheet(self, sheets[i]);
  if (self->peer) release_queue(self, self->far);
}

bool mishap_play(workshop *shop, rig *peer, mishap plan) {
  weir_status rehearsal = workshop_do(shop, shop->on->side, plan.kind, plan.size);
  if (rehearsal == WEIR_UNSUPPORTED) return false;
  OK(rehearsal);
  OK(lane_finish(shop->on->side));

  scene self = {.plan = plan, .shop = shop, .on = shop->on, .peer = peer, .loses = fault_loses_device(plan.source)};
  set_up(&self);
  void *used_marker = coin() ? add_marker(&self, self.waiter, self.flags, NULL) : NULL;
  if (used_marker) await_marker(self.on, used_marker);
  lead_up(&self);
  provoke(&self);
  follow_up(&self, used_marker);
  bool waits_early = plan.first >= BY_WAITER || coin(), goes_on_early = plan.first == BY_LATER_MARKER || coin();
  if (waits_early) add_waiters(&self);
  if (goes_on_early) add_later_work(&self);

  if (random_below(8) == 0) allocate_and_free(&self);
  if (self.next) inquire(&self);
  bool destroys_first = plan.first == BY_LATER_MARKER && self.later && coin();
  if (destroys_first) release_queue(&self, self.victim);
  if (self.next) check_next(&self);
  if (!waits_early) add_waiters(&self);
  if (!goes_on_early) add_later_work(&self);
  check_earlier(&self);
  check_later(&self);
  check_others(&self);

  if (!destroys_first) release_queue(&self, self.victim);
  release_queue(&self, self.waiter);
  if (self.next)
    expect_next_to_tell(&self, marker_await(&self.on->device, self.next), "the marker of a destroyed queue");
  if (!self.loses) check_fresh_start(&self);
  if (peer) check_peer(&self);
  clear_away(&self);
  return true;
}

/* ---- Around it ---- */

/* What push says of the current device, or `otherwise` if it cannot. */
static uint64_t current_token(rig *asked, uint64_t otherwise) {
  uint64_t previous = 0;
  if (ENTRY(device_push, &asked->device, &previous) != WEIR_OK) return otherwise;
  (void)ENTRY(device_pop, &asked->device, previous);
  return previous;
}

static void expect_released(fault_source source, weir_status status) {
  if (status != WEIR_DEVICE_LOST || !fault_loses_device(source)) OK(status);
}

static void close_rig(fault_source source, rig *self) {
  if (is_queued()) expect_released(source, ENTRY(queue_destroy, &self->device, self->side.queue));
  if (target.plugin.device_close) expect_released(source, ENTRY(device_close, &self->device));
}

/* Through the core, which knows what to release after each step that may fail. */
static void expect_clean_reopening(void) {
  weir_device device;
  SCOPED_STREAM stream = {0};
  SCOPED_BUFFER buffer = {0};
  uint8_t sent[SMALL], seen[SMALL] = {0};
  randomize(sent, SMALL);
  if (weir_device_select(target.selector, &device) != WEIR_OK || weir_stream_create(device, NULL, &stream) != WEIR_OK ||
      weir_buffer_alloc(device, WEIR_MEMORY_DEVICE, SMALL, &buffer) != WEIR_OK)
    return;
  (void)weir_upload(stream, buffer, 0, sent, SMALL);
  (void)weir_download(stream, seen, buffer, 0, SMALL);
  if (weir_stream_sync(stream, WEIR_FOREVER) == WEIR_OK)
    expect_bytes(sent, seen, SMALL, "copies that were said to work on a device that was lost and opened again");
}

static void run_on(bool swapped, size_t size, fault_source source, workshop_body *body) {
  rig on, other, *peer = NULL;
  workshop shop;
  if (direct_begin() > 1) peer = &other;
  OK(rig_open(&on, swapped ? peer_index() : target.info.index));
  if (peer) OK(rig_open(peer, swapped ? target.info.index : peer_index()));

  uint64_t outer = 0, inner = 0, token = 0;
  bool pushes = peer && target.plugin.device_push, names_the_device = false;
  if (pushes) {
    OK(ENTRY(device_push, &peer->device, &outer));
    token = current_token(peer, 0);
    OK(ENTRY(device_push, &peer->device, &inner));
    names_the_device = current_token(peer, 0) == token;
    OK(ENTRY(device_pop, &peer->device, inner));
  }
  OK(workshop_open(&shop, &on, peer, size, !strcmp(on.info.module_format, target.info.module_format)));
  body(&shop, peer, source);
  expect_released(source, workshop_close(&shop));
  close_rig(source, &on);
  EXPECT(!names_the_device || current_token(peer, token) == token,
         "expected device %u to stay current through a fault on device %u, saw push report another", other.device.index,
         on.device.index);
  if (pushes) expect_released(source, ENTRY(device_pop, &peer->device, outer));
  if (peer) close_rig(source, peer);
  if (fault_loses_device(source)) expect_clean_reopening();
}

void in_workshop_of(size_t size, fault_source source, workshop_body *body) {
  bool loses = fault_loses_device(source), swaps = peer_has_the_hook && source != KERNEL_FAULTS;
  need_queues(2);
  size = fitting_traffic(fitting_bytes(size, 4), 64);
  run_on(loses && swaps && target.seed % 2 == 0, size, source, body);
  if (!loses && swaps) run_on(true, size, source, body);
}

void in_workshop(fault_source source, workshop_body *body) { in_workshop_of(BUSY_SIZE, source, body); }
