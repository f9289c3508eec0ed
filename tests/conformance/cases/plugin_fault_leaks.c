/* P9 after a fault: the paths that fail must give back as much as those that work. */
#include "conformance/kit/fault_rigs.h"
#include "conformance/kit/leaks.h"
#include "conformance/kit/opening.h"
#include "conformance/kit/scale.h"

#define ENTRIES "free, marker_destroy, queue_destroy, module_unload, device_close"

enum { SIZE = 64 * 1024, MARKERS = 3, MOST_SLOTS = 300 };

typedef struct wreck {
  rig *on, *peer;
  fault_source source;
  bool spared; /* the same calls, with no fault */
  chore kind;
} wreck;

/* Work before and behind the fault, a wait for it, and markers. A lost device may refuse any of them. */
static weir_status work_through(const wreck *self, workshop *shop, lane lanes[2], void *markers[MARKERS]) {
  weir_plugin_device *device = &self->on->device;
  chore kind = self->kind;
  weir_status status = workshop_do(shop, lanes[0], kind, shop->size);
  if (status == WEIR_UNSUPPORTED) kind = CHORE_COPY;
  if (status != WEIR_UNSUPPORTED) TRY(status);
  if (chore_needs_idle_queue(kind)) TRY(lane_outcome(lanes[0]));
  if (!self->spared) status = workshop_spoil(shop, lanes[0], self->source, kind, shop->size);
  size_t count = lanes[1].device ? MARKERS : MARKERS - 1; /* the last is behind the wait */
  for (size_t i = 0; i < count && lanes[0].queue && status != WEIR_DEVICE_LOST; i++) {
    lane queue = lanes[i == MARKERS - 1];
    if (i == MARKERS - 1 && !target.declines_waits) TRY(ENTRY(queue_wait, device, queue.queue, device, markers[i - 1]));
    if (i == MARKERS - 1 && target.declines_waits) (void)marker_await(device, markers[i - 1]);
    status = workshop_do(shop, queue, CHORE_COPY, shop->size);
    TRY(ENTRY(marker_record, device, queue.queue, i == 1 && target.plugin.marker_elapsed ? WEIR_MARKER_TIMED : 0,
              &markers[i]));
  }
  return WEIR_OK;
}

static void use_and_release(const wreck *self, size_t size) {
  workshop shop;
  lane lanes[2] = {{0}};
  void *markers[MARKERS] = {NULL};
  size_t opened = 0;
  bool with_kernels = self->kind == CHORE_LAUNCH || self->source == KERNEL_FAULTS;
  weir_status status = workshop_open(&shop, self->on, self->peer, size, with_kernels);
  while (opened < 1 + fitting_queues(1) && status == WEIR_OK) {
    status = lane_open(self->on, WEIR_PRIORITY_NORMAL, &lanes[opened]);
    opened += status == WEIR_OK;
  }
  if (status == WEIR_OK) status = work_through(self, &shop, lanes, markers);
  if (!fault_loses_device(self->source)) OK(status);
  for (size_t i = 0; i < opened; i++) (void)lane_outcome(lanes[i]);
  for (size_t i = 0; i < MARKERS && markers[i]; i++) (void)marker_await(&self->on->device, markers[i]);
  for (size_t i = 0; i < MARKERS && markers[i]; i++) (void)ENTRY(marker_destroy, &self->on->device, markers[i]);
  for (size_t i = 0; i < opened && lanes[i].queue; i++) (void)ENTRY(queue_destroy, &self->on->device, lanes[i].queue);
  (void)workshop_close(&shop);
}

static void fail_once(void *arg) { use_and_release(arg, SIZE); }

static void fail_again_and_again(workshop *shop, rig *peer, fault_source source) {
  wreck self = {.on = shop->on, .peer = peer, .source = source};
  if (shop->on->device.index != target.info.index) return;
  if (fitting_queues(2) < 2) rig_give_up_side(shop->on);
  /* A slot that is not given back shows only when they run out. */
  for (size_t i = fitting_repeats(source == KERNEL_FAULTS ? 8 : MOST_SLOTS, 20); i; i--) fail_once(&self);
  for (; self.kind < (source == KERNEL_FAULTS ? 1 : CHORES); self.kind++) {
    char what[128];
    if (self.kind == CHORE_LAUNCH && modules_stay_loaded()) continue;
    (void)snprintf(what, sizeof what, "all that goes with %s that fails",
                   chore_name(source == KERNEL_FAULTS ? CHORE_LAUNCH : self.kind));
    expect_no_leak((cycle){.what = what, .repeats = 4, .take = fail_once, .arg = &self});
  }
}

CASE(P16, failed_work_leaks_nothing, PLUGIN, .checks = "P9", .entries = ENTRIES) {
  in_workshop(need_fault_that(FAULT_FAILS_WORK), fail_again_and_again);
}

/* ---- A lost device, which may or may not open again ---- */

static void open_use_and_close(wreck self, size_t size) {
  rig on = {.device = {.size = sizeof on.device, .index = target.info.index}, .info = target.info};
  if (open_directly(&on.device) != WEIR_OK) return;
  self.on = &on;
  use_and_release(&self, size);
  if (target.plugin.device_close) (void)ENTRY(device_close, &on.device);
}

static void lose_once(void *arg) { open_use_and_close(*(wreck *)arg, SIZE); }

/* A thread that was joined is still listed for a moment, and a driver may take one to clear up. */
static void expect_at_most(size_t most, size_t (*measure)(void), const char *unit) {
  enum { LOOKS = 3000, PAUSE_NS = 1000000 };
  for (int i = 0; i < LOOKS && measure() > most; i++) let_time_pass(PAUSE_NS);
  EXPECT(measure() <= most, "expected a lost device to be given back as a sound one is, saw %zu more %s",
         measure() - most, unit);
}

CASE(P16, lost_device_gives_everything_back, PLUGIN, .checks = "P9", .entries = ENTRIES, .processes = 2) {
  need_fault(HOOK_LOSES_DEVICE);
  size_t size = fitting_traffic(fitting_bytes(4 * MIB, 4), 32);
  bool launches = target.seed % 2 && !modules_stay_loaded();
  wreck self = {.source = HOOK_LOSES_DEVICE, .spared = true, .kind = launches ? CHORE_LAUNCH : CHORE_TO_PINNED};
  direct_begin();
  size_t threads_alone = 1 + UNDER_TSAN;
  for (int i = 0; i < 3; i++) open_use_and_close(self, size);
  let_time_pass(A_MOMENT_NS);
  size_t threads = thread_count(), files = open_file_count();
  __attribute__((unused)) size_t heap = heap_in_use();
  self.spared = false;
  open_use_and_close(self, size);
  /* A driver that keeps a pool of threads may add to it at any time. */
  if (threads <= threads_alone) expect_at_most(threads, thread_count, "threads");
  expect_at_most(files, open_file_count, "open files");
#ifdef __GLIBC__ /* no other C library counts its heap */
  if (size >= MIB) expect_at_most(heap + size / 2, heap_in_use, "bytes of heap");
#endif
  expect_no_leak((cycle){.what = "a device that is lost", .repeats = 4, .take = lose_once, .arg = &self});
}
