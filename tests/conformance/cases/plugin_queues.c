/* P5 on the plugin's own queues: work starts, keeps its order, and is added without waiting. */
#include "conformance/kit/race.h"

static void keep_order(rig *on) {
  for (weir_priority priority = WEIR_PRIORITY_LOW; priority <= WEIR_PRIORITY_HIGH; priority++) {
    SCOPED_LANE queue = lane_with(on, priority);
    for (race r = race_begin(on); race_next(&r);) {
      race_produce(&r, queue);
      race_consume(&r, queue);
      race_confirm(&r);
      OK(lane_finish(queue));
      race_check_result(&r, "the second of two dependent copies on one queue");
    }
  }
}

CASE(P5, every_queue_of_every_device_is_ordered_and_asynchronous, PLUGIN, .entries = "queue_create, copy",
     .needs = WEIR_CAP_NATIVE_QUEUES) {
  on_each_device(keep_order);
}

static void start_unasked(rig *on) {
  weir_memory kinds[3];
  size_t count = rig_memory_kinds(on, kinds);
  if (count == 1 && !(on->info.capabilities & WEIR_CAP_HOST_ACCESS)) return;
  SCOPED_LANE queue = new_lane(on);
  sheet seen = new_sheet(on, kinds[count > 1]);
  /* One operation, then a few, then more than a batch; and each time after the queue has gone idle. */
  for (size_t batch = 1; batch <= 256; batch *= 4) {
    sheet src = new_sheet(on, WEIR_MEMORY_DEVICE);
    size_t last = 0;
    while (src.model[last] == seen.model[last]) last++;
    for (size_t i = 1; i < batch; i++) sheet_copy(queue, &seen, &src, SHEET_SIZE - i, 1);
    sheet_copy(queue, &seen, &src, last, 1);
    void *marker = new_marker(queue, 0);
    watch_for((uint8_t *)seen.block.place.address + last, src.model[last]);
    drop_marker(on, marker);
    drop_sheet(&src);
    let_time_pass(A_MOMENT_NS);
  }
  drop_sheet(&seen);
}

CASE(P5, work_starts_although_nobody_asks_about_its_marker, PLUGIN, .entries = "copy, marker_record",
     .needs = WEIR_CAP_NATIVE_QUEUES) {
  if (!device_has(WEIR_CAP_PINNED_MEMORY) && !device_has(WEIR_CAP_HOST_ACCESS)) case_skip("memory that the host sees");
  on_each_device(start_unasked);
}

static void wake_every_time(rig *on) {
  /* Each is added just as the queue goes idle, which is where a wake-up gets lost. */
  SCOPED_LANE queue = new_lane(on);
  sheet src = new_sheet(on, WEIR_MEMORY_DEVICE), dst = new_sheet(on, WEIR_MEMORY_DEVICE);
  void *marker = NULL;
  for (size_t i = 0; i < fitting_repeats(SHEET_SIZE, 2); i++) {
    sheet_copy(queue, &dst, &src, i, 1);
    record_again(queue, 0, &marker);
    await_marker(on, marker);
  }
  drop_marker(on, marker);
  sheet_check(&dst, 0, SHEET_SIZE, "copies that each woke an idle queue");
  drop_sheet(&src);
  drop_sheet(&dst);
}

CASE(P5, idle_queue_wakes_every_time, PLUGIN, .checks = "P6, P10", .entries = "copy, marker_record, marker_query",
     .needs = WEIR_CAP_NATIVE_QUEUES) {
  on_target_device(wake_every_time);
}

static void queue_host_copies(rig *on) {
  SCOPED_LANE queue = new_lane(on);
  for (race r = race_begin(on); race_next(&r);) {
    uint8_t host[SHEET_SIZE] = {0};
    race_produce(&r, queue);
    for (size_t size = 8, at = 0; at + size <= SHEET_SIZE; at += size, size *= 16) {
      OK(lane_copy(queue, place_on_host(host + at), place_in(r.middle.block, at), size));
      OK(lane_copy(queue, place_in(r.result.block, at), place_on_host(host + at), size));
      memcpy(r.result.model + at, r.middle.model + at, size);
    }
    race_confirm(&r);
    OK(lane_finish(queue));
    race_check_result(&r, "an upload of what an earlier download on the busy queue wrote");
  }
}

CASE(P1, declared_host_copies_neither_block_nor_read_early, PLUGIN, .checks = "P5", .entries = "copy",
     .needs = WEIR_CAP_NATIVE_QUEUES) {
  NEED_FLAG(WEIR_PLUGIN_QUEUES_HOST_COPIES);
  on_each_device(queue_host_copies);
}

static void come_and_go_beside(rig *on) {
  SCOPED_LANE queue = new_lane(on);
  for (race r = race_begin(on); race_next(&r);) {
    lane neighbours[3];
    size_t count = fitting_queues(1 + COUNT(neighbours)) - 1;
    for (size_t i = 0; i < count; i++) neighbours[i] = new_lane(on);
    race_produce(&r, queue);
    race_consume(&r, queue);
    race_confirm(&r);
    /* With no marker first, so that they end while the other is busy even where queues take turns. */
    for (size_t i = 0; i < count; i++) OK(ENTRY(queue_destroy, &on->device, neighbours[i].queue));
    OK(lane_finish(queue));
    race_check_result(&r, "work that was pending while other queues were destroyed");
  }
}

CASE(P5, destroying_a_queue_spares_the_others, PLUGIN, .checks = "P9", .entries = "queue_create, queue_destroy",
     .needs = WEIR_CAP_NATIVE_QUEUES) {
  need_queues(2);
  on_target_device(come_and_go_beside);
}

static bool is_idle(lane queue) {
  entry_begin();
  weir_status status = target.plugin.queue_query(queue.device, queue.queue);
  if (status != WEIR_NOT_READY) OK(entry_end("queue_query", status));
  EXPECT(!*weir_last_error(), "expected no message with %s from queue_query, saw \"%.300s\"", weir_status_name(status),
         weir_last_error());
  return status == WEIR_OK;
}

static void await_idle(lane queue) {
  while (!is_idle(queue)) let_time_pass(20000);
}

/* The queue that is asked has the work, only a wait for it, or is a wrapper of the one that has it. */
static void ask_until_idle(rig *on, lane busy, lane asked, bool through_a_wait) {
  race r = race_begin(on);
  r.level.expected = "queue_query to say NOT_READY while work is pending, without blocking";
  await_idle(asked);
  while (race_next(&r)) {
    race_produce(&r, busy);
    void *produced = new_marker(busy, 0), *passed = NULL;
    if (through_a_wait) wait_for(asked, on, produced);
    if (through_a_wait) passed = new_marker(asked, 0);
    bool idle = is_idle(asked);
    EXPECT(!race_confirm(&r) || !idle, "expected NOT_READY from queue_query while work is pending, saw WEIR_OK");
    await_idle(asked);
    sheet_check(&r.middle, 0, SHEET_SIZE, "a copy on a queue that is reported idle");
    if (passed) drop_marker(on, passed);
    drop_marker(on, produced);
  }
}

static void ask_every_way(rig *on) {
  SCOPED_LANE busy = new_lane(on), waiter = new_lane(on);
  ask_until_idle(on, busy, busy, false);
  if (!target.declines_waits) ask_until_idle(on, busy, waiter, true);
  if (!target.plugin.queue_wrap) return;
  void *native = NULL;
  lane wrapper = {.device = &on->device};
  OK(ENTRY(queue_native, &on->device, busy.queue, &native));
  OK(ENTRY(queue_wrap, &on->device, native, &wrapper.queue));
  ask_until_idle(on, busy, wrapper, false);
  OK(ENTRY(queue_unwrap, &on->device, wrapper.queue));
}

CASE(P6, queue_is_idle_only_after_its_work_and_waits, PLUGIN, .checks = "P5, P13", .entries = "queue_query",
     .needs = WEIR_CAP_NATIVE_QUEUES) {
  need_queues(1);
  NEED_ENTRY(queue_query);
  on_each_device(ask_every_way);
}

/* Work need not start until a marker follows it, so only an answer of OK says anything. */
static void finish_unless_idle(lane queue) {
  if (!is_idle(queue)) OK(lane_finish(queue));
}

static void ask_during_one_operation(rig *on) { race_one_long_copy(on, finish_unless_idle); }

CASE(P6, queue_is_not_idle_while_an_operation_runs, PLUGIN, .checks = "P5", .entries = "queue_query",
     .needs = WEIR_CAP_NATIVE_QUEUES) {
  NEED_ENTRY(queue_query);
  on_target_device(ask_during_one_operation);
}
