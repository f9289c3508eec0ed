/* Runs a race's attempts on the plugin's own queues, with helpers for sheets, lanes and markers. */
#include "conformance/kit/race.h"

sheet new_sheet(rig *on, weir_memory memory) {
  sheet self = {.on = on};
  randomize(self.model, SHEET_SIZE);
  OK(block_alloc(on, memory, SHEET_SIZE, &self.block));
  OK(lane_write(on->side, self.block.place, self.model, SHEET_SIZE));
  return self;
}

void drop_sheet(const sheet *self) { OK(block_free(self->block)); }

void sheet_copy(lane queue, sheet *dst, const sheet *src, size_t offset, size_t size) {
  OK(lane_copy(queue, place_in(dst->block, offset), place_in(src->block, offset), size));
  memcpy(dst->model + offset, src->model + offset, size);
}

void sheet_check(const sheet *self, size_t offset, size_t size, const char *what) {
  uint8_t seen[SHEET_SIZE] = {0};
  OK(lane_read(self->on->side, seen, place_in(self->block, offset), size));
  expect_bytes(self->model + offset, seen, size, what);
}

/* One step above a stream's, as a read on the side lane has to get in before the busy work ends. */
race race_begin(rig *on) { return (race){.on = on, .level = {.step = 1}}; }

static void end_attempt(race *self) {
  if (self->busy) drop_marker(self->on, self->busy);
  self->busy = NULL;
  drop_sheet(&self->source);
  drop_sheet(&self->middle);
  drop_sheet(&self->result);
}

bool race_next(race *self) {
  if (self->level.attempts) end_attempt(self);
  bool more = busy_work_next(&self->level);
  size_t size = more ? 2 * busy_work_copy_size(&self->level) : 0;
  if (size != self->busy_work.size && self->busy_work.size) OK(block_free(self->busy_work));
  if (!more) return false;
  if (size != self->busy_work.size) OK(block_alloc(self->on, WEIR_MEMORY_DEVICE, size, &self->busy_work));
  self->source = new_sheet(self->on, WEIR_MEMORY_DEVICE);
  self->middle = new_sheet(self->on, WEIR_MEMORY_DEVICE);
  self->result = new_sheet(self->on, WEIR_MEMORY_DEVICE);
  return true;
}

void race_load(race *self, lane queue) {
  size_t size = self->busy_work.size / 2;
  for (unsigned i = 0; i < busy_work_copy_count(&self->level); i++) {
    OK(lane_copy(queue, place_in(self->busy_work, i % 2 ? 0 : size), place_in(self->busy_work, i % 2 ? size : 0),
                 size));
  }
}

void race_occupy(race *self, lane queue) {
  race_load(self, queue);
  self->busy = new_marker(queue, 0);
}

void race_produce(race *self, lane queue) {
  race_occupy(self, queue);
  sheet_copy(queue, &self->middle, &self->source, 0, SHEET_SIZE);
}

void race_consume(race *self, lane queue) { sheet_copy(queue, &self->result, &self->middle, 0, SHEET_SIZE); }

bool race_confirm(race *self) { return self->level.was_busy = !is_complete(self->on, self->busy); }

void race_check_result(const race *self, const char *what) { sheet_check(&self->result, 0, SHEET_SIZE, what); }

void race_one_long_copy(rig *on, void (*await)(lane queue)) {
  SCOPED_LANE queue = new_lane(on);
  race r = race_begin(on);
  r.level.step = 3;
  while (race_next(&r)) {
    size_t size = r.busy_work.size / 2;
    const size_t ends[] = {size - SHEET_SIZE, 0};
    for (size_t i = 0; i < 2; i++) OK(lane_write(on->side, place_in(r.busy_work, ends[i]), r.source.model, SHEET_SIZE));
    OK(lane_copy(queue, place_in(r.busy_work, size), r.busy_work.place, size));
    OK(lane_flush(queue));
    let_time_pass(20000);
    await(queue);
    for (size_t i = 0; i < 2; i++) {
      uint8_t seen[SHEET_SIZE] = {0};
      OK(lane_read(on->side, seen, place_in(r.busy_work, size + ends[i]), SHEET_SIZE));
      expect_bytes(r.source.model, seen, SHEET_SIZE, "an end of a long copy that was reported done");
    }
    /* One copy may be over at once on a fast device, so there is nothing to confirm. */
    r.level.was_busy = true;
  }
}

lane new_lane(rig *on) { return lane_with(on, WEIR_PRIORITY_NORMAL); }

enum { FEW_QUEUES = 3 };

lane lane_with(rig *on, weir_priority priority) {
  lane self;
  bool may_borrow = fitting_queues(FEW_QUEUES) < FEW_QUEUES;
  if (may_borrow && rig_is_at_its_queue_limit(on)) return lane_borrow(on);
  weir_status status = lane_open(on, priority, &self);
  if (may_borrow && is_no_room(status)) return lane_borrow(on);
  OK(status);
  return self;
}

void drop_lane(const lane *self) { OK(lane_close(*self)); }

uint64_t last_marker_flags(void) { return target.plugin.marker_elapsed ? WEIR_MARKER_TIMED : 0; }

void *new_marker(lane queue, uint64_t flags) {
  void *marker = NULL;
  record_again(queue, flags, &marker);
  return marker;
}

void record_again(lane queue, uint64_t flags, void **marker) {
  OK(ENTRY(marker_record, queue.device, queue.queue, flags, marker));
  EXPECT(*marker, "expected marker_record to give a marker, saw NULL");
}

bool is_complete(rig *on, void *marker) {
  weir_status status = ENTRY(marker_query, &on->device, marker);
  if (status != WEIR_NOT_READY) OK(status);
  return status == WEIR_OK;
}

void await_marker(rig *on, void *marker) { OK(marker_await(&on->device, marker)); }

void drop_marker(rig *on, void *marker) {
  await_marker(on, marker);
  OK(ENTRY(marker_destroy, &on->device, marker));
}

void wait_for(lane queue, rig *owner, void *marker) { OK(lane_wait(queue, &owner->device, marker)); }
