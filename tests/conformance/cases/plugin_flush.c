/* P15: a flush starts all that was added, waits for none of it, and may come with nothing to start. */
#include "conformance/kit/errands.h"
#include "conformance/kit/pace.h"

#define FLUSHING .entries = "queue_flush", .needs = WEIR_CAP_NATIVE_QUEUES

/* Adds a copy of one byte that the host can see arrive, with no marker and no call. */
typedef struct beacon {
  sheet src, seen;
  size_t next;
} beacon;

static beacon new_beacon(rig *on) {
  weir_memory kind = on->info.capabilities & WEIR_CAP_PINNED_MEMORY ? WEIR_MEMORY_PINNED : WEIR_MEMORY_DEVICE;
  return (beacon){.src = new_sheet(on, WEIR_MEMORY_DEVICE), .seen = new_sheet(on, kind)};
}

static void drop_beacon(const beacon *self) {
  drop_sheet(&self->src);
  drop_sheet(&self->seen);
}

static size_t light(beacon *self, lane queue) {
  while (self->next < SHEET_SIZE && self->src.model[self->next] == self->seen.model[self->next]) self->next++;
  EXPECT(self->next < SHEET_SIZE, "a beacon was lit too often");
  sheet_copy(queue, &self->seen, &self->src, self->next, 1);
  return self->next;
}

static void watch(const beacon *self, size_t lit) {
  watch_for((uint8_t *)self->seen.block.place.address + lit, self->seen.model[lit]);
}

static void need_a_view(void) {
  NEED_ENTRY(queue_flush);
  if (!device_has(WEIR_CAP_PINNED_MEMORY) && !device_has(WEIR_CAP_HOST_ACCESS)) case_skip("memory that the host sees");
}

static void start_every_batch(site *here) {
  desk at;
  const errand *all[MOST_ERRANDS];
  beacon sign = new_beacon(&here->on);
  desk_open(&at, here, (desk_plan){MIB, 1});
  (void)snprintf(at.circumstance, sizeof at.circumstance, "before a flush");
  for (size_t i = 0, count = errands_for(&at, all); i < count; i++) {
    if (!all[i]->piles_up || needs_idle_queue(all[i]->to, all[i]->from)) continue;
    pace time = pace_of(MILLISECONDS(15));
    FOR_NEAR_POWERS(calls, 1025) {
      if (!pace_allows(&time, calls + 32)) break;
      /* Every other flush comes while the one before is still at work. */
      desk_begin(&at, calls, LEAST_CELL, calls % 2 ? 100000 : 0);
      while (desk_prepare(&at, all[i])) continue;
      OK(lane_flush(at.queue));
      for (size_t k = 0; k + 1 < at.count; k++) job_call(&at.jobs[k]);
      size_t lit = light(&sign, desk_queue(&at));
      OK(lane_flush(at.queue));
      watch(&sign, lit);
      if (at.count) job_call(&at.jobs[at.count - 1]);
      desk_conclude(&at);
    }
  }
  desk_close(&at);
  drop_beacon(&sign);
}

CASE(P15, flush_starts_batches_of_every_kind_and_length, PLUGIN, FLUSHING) {
  need_a_view();
  on_site(start_every_batch);
}

static void start_behind_a_wait(rig *on) {
  SCOPED_LANE producer = new_lane(on), consumer = new_lane(on);
  beacon sign = new_beacon(on);
  for (race r = race_begin(on); race_next(&r);) {
    /* Work stays behind on the producer, which the consumer's flush must neither need nor lose. */
    race_produce(&r, producer);
    void *produced = new_marker(producer, 0);
    size_t later = light(&sign, producer);
    wait_for(consumer, on, produced);
    OK(lane_flush(consumer));
    race_consume(&r, consumer);
    size_t lit = light(&sign, consumer);
    OK(lane_flush(consumer));
    race_confirm(&r);
    OK(lane_flush(producer));
    watch(&sign, lit);
    watch(&sign, later);
    OK(lane_finish(consumer));
    OK(lane_finish(producer));
    race_check_result(&r, "a copy behind a wait that was flushed by itself");
    drop_marker(on, produced);
  }
  drop_beacon(&sign);
}

CASE(P15, flush_keeps_a_wait_and_spares_other_queues, PLUGIN, .checks = "P7", FLUSHING, .needs_waits = true) {
  need_a_view();
  need_queues(2);
  on_target_device(start_behind_a_wait);
}

static void flush_without_waiting(rig *on) {
  race r = race_begin(on);
  r.level.expected = "queue_flush to return while the work that it or an earlier flush started is pending";
  while (race_next(&r)) {
    race_occupy(&r, on->side);
    for (size_t i = 0; i < 20; i++) {
      if (i % 4) sheet_copy(on->side, &r.result, &r.source, i * 64, 64);
      OK(lane_flush(on->side));
    }
    race_confirm(&r);
    OK(lane_finish(on->side));
    race_check_result(&r, "copies that were each flushed behind busy work");
  }
}

CASE(P15, flush_waits_for_no_work, PLUGIN, FLUSHING) {
  NEED_ENTRY(queue_flush);
  on_each_device(flush_without_waiting);
}

static void flush_nothing(rig *on) {
  sheet first = new_sheet(on, WEIR_MEMORY_DEVICE), second = new_sheet(on, WEIR_MEMORY_DEVICE);
  sheet third = new_sheet(on, WEIR_MEMORY_DEVICE);
  lane queue = fitting_queues(1) ? new_lane(on) : on->side;
  /* On a new queue, and after work that would do harm if it ran again. More often than a ring has slots. */
  for (size_t round = 0; round < 3; round++) {
    for (size_t i = 0, count = fitting_repeats(1100, 3); i < count; i++) OK(lane_flush(queue));
    sheet_copy(queue, &third, &second, round * KIB, KIB);
    sheet_copy(queue, &second, &first, round * KIB, KIB);
    OK(round % 2 ? lane_finish(queue) : lane_flush(queue));
  }
  OK(lane_flush(queue));
  OK(lane_finish(queue));
  OK(lane_flush(queue));
  if (queue.queue != on->side.queue) OK(ENTRY(queue_destroy, &on->device, queue.queue));
  sheet_check(&third, 0, SHEET_SIZE, "copies between flushes that had nothing to start");
  drop_sheet(&first);
  drop_sheet(&second);
  drop_sheet(&third);
}

CASE(P15, flush_may_have_nothing_to_start, PLUGIN, FLUSHING) {
  NEED_ENTRY(queue_flush);
  on_target_device(flush_nothing);
}
