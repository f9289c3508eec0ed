/* P16 by direct calls: who learns of a fault on the device, when, and who must not. */
#include "conformance/kit/culprit.h"
#include "conformance/kit/fault_rigs.h"
#include "conformance/kit/mishap.h"
#include "conformance/kit/race.h"
#include "conformance/kit/scale.h"

#define ENTRIES "copy, fill, launch, marker_record, marker_query, queue_wait, marker_wait, queue_query, queue_destroy"

enum { SIZES = 3, COMMANDS_IN_A_MISHAP = 60 };

/* Drivers put small work inline, and cut large work into pieces. */
static size_t size_number(const workshop *shop, size_t number) {
  return number % SIZES == 0 ? 32 * (1 + random_below(4)) : number % SIZES == 1 ? shop->size / 32 : shop->size;
}

/* The numbers of chores, inquiries and positions have no common factor, so each next mishap differs in all three. */
static bool play_number(workshop *shop, rig *peer, fault_source source, uint64_t number, uint64_t kind) {
  return mishap_play(shop, peer,
                     (mishap){.source = source,
                              .kind = source == KERNEL_FAULTS ? CHORE_LAUNCH : (chore)(kind % CHORES),
                              .size = size_number(shop, number / CHORES + number % CHORES),
                              .among_busy_work = (position)((number + number / CHORES / SIZES) % POSITIONS),
                              .first = (inquiry)(number % INQUIRIES)});
}

static void play_one(workshop *shop, rig *peer, fault_source source) {
  for (uint64_t kind = target.seed % CHORES; !play_number(shop, peer, source, target.seed, kind);) kind++;
}

static void play_many(workshop *shop, rig *peer, fault_source source) {
  size_t count = source == KERNEL_FAULTS ? INQUIRIES : CHORES * SIZES * POSITIONS;
  if (shop->on->device.index != target.info.index) count = 2 * (size_t)CHORES;
  size_t affordable = fitting_repeats(count, COMMANDS_IN_A_MISHAP);
  if (affordable < count) count = affordable > CHORES ? affordable : CHORES;
  for (uint64_t i = 0; i < count; i++) play_number(shop, peer, source, i, i);
}

CASE(P16, failed_work_is_reported_to_its_queue_alone, PLUGIN, .checks = "P7", .entries = ENTRIES,
     .tests = WEIR_FAULT_EXTENSION) {
  need_fault(HOOK_FAILS_WORK);
  in_workshop(HOOK_FAILS_WORK, play_many);
}

static void play_large_ones(workshop *shop, rig *peer, fault_source source) {
  for (chore kind = 0; kind < CHORES && shop->on->device.index == target.info.index; kind++) {
    mishap_play(shop, peer, (mishap){.source = source, .kind = kind, .size = shop->size, .first = BY_WAIT});
  }
}

CASE(P16, failure_of_any_piece_of_large_work_is_reported, PLUGIN, .entries = ENTRIES) {
  need_fault(HOOK_FAILS_WORK);
  in_workshop_of(17 * MIB, HOOK_FAILS_WORK, play_large_ones);
}

CASE(P16, lost_device_says_so_and_ends_every_wait, PLUGIN, .entries = ENTRIES, .tests = WEIR_FAULT_EXTENSION,
     .processes = INQUIRIES * POSITIONS) {
  need_fault(HOOK_LOSES_DEVICE);
  in_workshop(HOOK_LOSES_DEVICE, play_one);
}

CASE(P16, faulting_kernel_is_reported, PLUGIN, .entries = ENTRIES, .needs = WEIR_CAP_KERNELS, .processes = INQUIRIES) {
  need_fault(KERNEL_FAULTS);
  in_workshop(KERNEL_FAULTS, fault_loses_device(KERNEL_FAULTS) ? play_one : play_many);
}

/* ---- A fault that nothing reports ---- */

static void go_on_after_the_fault(workshop *shop, rig *peer, fault_source source) {
  (void)peer;
  rig *on = shop->on;
  uint32_t word = 0;
  sheet from = new_sheet(on, WEIR_MEMORY_DEVICE), to = new_sheet(on, WEIR_MEMORY_DEVICE);
  OK(lane_write(on->side, shop->device.place, &word, sizeof word));
  OK(workshop_spoil(shop, on->side, source, CHORE_LAUNCH, 0));
  sheet_copy(on->side, &to, &from, 0, SHEET_SIZE);
  OK(lane_finish(on->side));
  sheet_check(&to, 0, SHEET_SIZE, "a copy after a faulting kernel, where every entry and marker said WEIR_OK");
  OK(lane_read(on->side, &word, shop->device.place, sizeof word));
  EXPECT(word == 1 || !shop->fault,
         "expected a kernel that was stopped at a store outside its buffer to be reported, saw only WEIR_OK");
  drop_sheet(&from);
  drop_sheet(&to);
}

CASE(P16, faulting_kernel_that_is_not_reported_has_lost_no_work, PLUGIN, .entries = "launch, marker_query",
     .needs = WEIR_CAP_KERNELS) {
  if (fault_effects[KERNEL_FAULTS] != FAULT_UNNOTICED) case_skip("a device on which a stray store goes unnoticed");
  in_workshop(KERNEL_FAULTS, go_on_after_the_fault);
}

/* ---- Printing ---- */

/* Each process takes another of the sources that there are. */
CASE(P16, plugin_prints_nothing_at_a_fault, PLUGIN, .checks = "P10", .entries = ENTRIES, .processes = FAULT_SOURCES) {
  fault_source source = (fault_source)(target.seed % FAULT_SOURCES);
  for (int i = 0; i < FAULT_SOURCES && !fault_is_reported(source); i++) source = (source + 1) % FAULT_SOURCES;
  if (!fault_is_reported(source)) need_fault(HOOK_LOSES_DEVICE);
  hush_begin();
  in_workshop(source, play_one);
  EXPECT(!hush_end(), "expected no output at a fault on the device, saw the plugin's own code print");
}

/* ---- Several failures, and several threads ---- */

enum { LANES = 3, MARKERS = 40 };

static weir_status work_and_finish(workshop *shop, lane queue, size_t index) {
  enum { SIZE = 256 };
  weir_place from = place_in(shop->device, shop->size);
  weir_status status = lane_copy(queue, place_in(shop->device, index * SIZE), from, SIZE);
  weir_status finished = lane_outcome(queue);
  return status == WEIR_OK ? finished : status;
}

typedef struct step {
  void *marker;
  bool must_fail, may_fail;
} step;

/* From the last to the first, so that no answer relies on an earlier question. */
static void expect_outcomes(rig *on, const step steps[MARKERS], const char *when) {
  for (size_t i = MARKERS; i--;) {
    weir_status status = marker_await(&on->device, steps[i].marker);
    EXPECT(status == WEIR_OK ? !steps[i].must_fail : steps[i].may_fail && status != WEIR_DEVICE_LOST,
           "expected marker %zu of %d on a queue with several failures to %s%s, saw %s (%.1000s)", i, MARKERS,
           steps[i].may_fail ? "fail and lose no device" : "be WEIR_OK", when, weir_status_name(status),
           status == WEIR_OK ? "no error" : weir_last_error());
  }
}

static void fail_many_times(workshop *shop, rig *peer, fault_source source) {
  (void)peer;
  if (!fitting_queues(1)) rig_give_up_side(shop->on);
  lane queue = new_lane(shop->on);
  step steps[MARKERS];
  bool has_failed = false, sticks = false;
  for (size_t i = 0; i < MARKERS; i++) {
    bool spoiled = i >= MARKERS / 8 && random_below(2), left_to_marker = false;
    /* A queue that has failed may refuse the work, which the entry then reports. */
    if (spoiled) left_to_marker = workshop_spoil(shop, queue, source, CHORE_COPY, 32) == WEIR_OK;
    has_failed |= spoiled;
    sticks |= left_to_marker && (target.plugin.flags & WEIR_PLUGIN_STICKY_FAILURES);
    steps[i] = (step){new_marker(queue, 0), left_to_marker || sticks, has_failed};
  }
  expect_outcomes(shop->on, steps, "");
  /* Enough to go round a ring of outcomes. */
  for (size_t i = fitting_repeats(1100, 8); i; i--) (void)lane_outcome(queue);
  expect_outcomes(shop->on, steps, " after many more markers");
  for (size_t i = 0; i < MARKERS; i++) OK(ENTRY(marker_destroy, queue.device, steps[i].marker));
  OK(ENTRY(queue_destroy, queue.device, queue.queue));
}

CASE(P16, each_of_many_failures_has_its_marker, PLUGIN, .entries = "marker_record, marker_query",
     .needs = WEIR_CAP_NATIVE_QUEUES) {
  in_workshop(need_fault_that(FAULT_FAILS_WORK), fail_many_times);
}

typedef struct crowd {
  workshop *shop;
  size_t count;
  lane lanes[LANES];
  weir_status outcomes[LANES];
} crowd;

static weir_status work_in_a_crowd(size_t index, void *arg) {
  enum { STEPS = 8 };
  crowd *self = arg;
  for (size_t i = 0; index < self->count && i < STEPS && self->outcomes[index] == WEIR_OK; i++) {
    self->outcomes[index] = work_and_finish(self->shop, self->lanes[index], index);
  }
  return WEIR_OK;
}

static void fail_one_of_a_crowd(workshop *shop, rig *peer, fault_source source) {
  (void)peer;
  size_t count = 1 + fitting_queues(LANES - 1);
  rig_give_up_side(shop->on);
  for (size_t round = fitting_repeats(30, 50); round; round--) {
    crowd all = {.shop = shop, .count = count};
    size_t failed = 0;
    for (size_t i = 0; i < count; i++) all.lanes[i] = new_lane(shop->on);
    OK(rig_fail_next(shop->on, fault_of(source)));
    OK(run_crew(work_in_a_crowd, &all));
    for (size_t i = 0; i < count; i++) {
      if (all.outcomes[i] != WEIR_OK) EXPECT_STATUS(WEIR_FAILED, all.outcomes[i]);
      failed += all.outcomes[i] != WEIR_OK;
      if (all.lanes[i].queue) OK(ENTRY(queue_destroy, &shop->on->device, all.lanes[i].queue));
    }
    EXPECT(failed == 1, "expected one fault to fail the work of one thread, saw that of %zu fail", failed);
  }
}

CASE(P16, one_fault_fails_one_of_several_threads, PLUGIN, .entries = "copy, marker_query") {
  NEED_FLAG(WEIR_PLUGIN_CONCURRENT);
  need_fault(HOOK_FAILS_WORK);
  need_queues(1);
  in_workshop(HOOK_FAILS_WORK, fail_one_of_a_crowd);
}
