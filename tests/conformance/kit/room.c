/* Finds a device's limits by taking until it refuses, and its speed by timing a few copies. */
#include "conformance/kit/room.h"

#include "conformance/kit/direct.h"

device_room rooms[2];

enum { LEAST_PROBED = 256 * 1024 };

/* Any other failure ends the search with no limit found, and is left for the cases to show. */
static uint64_t limit_found(weir_status status, uint64_t count) { return is_no_room(status) ? count : 0; }

static void lower(uint64_t *limit, uint64_t found) {
  if (found && (!*limit || found < *limit)) *limit = found;
}

static uint64_t count_queues(rig *on) {
  lane all[PROBED_QUEUES];
  size_t count = 0;
  weir_status status = WEIR_OK;
  while (count < COUNT(all) && (status = lane_open(on, WEIR_PRIORITY_NORMAL, &all[count])) == WEIR_OK) count++;
  for (size_t i = 0; i < count; i++) OK(lane_close(all[i]));
  return limit_found(status, count + 1);
}

/* How many blocks of that size the device gives, if it refuses one before `most`. */
static uint64_t count_blocks(rig *on, weir_memory kind, size_t size, size_t most) {
  static block all[PROBED_ALLOCATIONS];
  size_t count = 0;
  weir_status status = WEIR_OK;
  if (most > COUNT(all)) most = COUNT(all);
  if (on->info.max_allocations && most > on->info.max_allocations) most = on->info.max_allocations;
  while (count < most && (status = block_alloc(on, kind, size, &all[count])) == WEIR_OK) count++;
  for (size_t i = 0; i < count; i++) OK(block_free(all[i]));
  return limit_found(status, count);
}

/* A slow device is not asked for all, and then counts as having what it gave. */
static uint64_t count_allocations(rig *on) {
  size_t most = fitting_repeats(PROBED_ALLOCATIONS, 2);
  uint64_t found = count_blocks(on, WEIR_MEMORY_DEVICE, 256, most);
  return found || most == PROBED_ALLOCATIONS ? found : most;
}

static void measure_bytes(rig *on, weir_memory kind, device_room *room) {
  size_t most = kind == WEIR_MEMORY_DEVICE ? PROBED_BYTES : PROBED_HOST_BYTES, size = most;
  uint64_t declared = on->info.max_allocation_bytes;
  while (declared && size > declared) size /= 2;
  size_t first = size;
  block memory;
  weir_status status;
  while (is_no_room(status = block_alloc(on, kind, size, &memory)) && size > LEAST_PROBED) size /= 2;
  if (status != WEIR_OK) return;
  OK(block_free(memory));
  if (size == most) return;
  if (size < first) lower(&room->allocation_bytes, size);
  size_t part = size / 2;
  uint64_t parts = count_blocks(on, kind, part, most / part);
  if (parts != room->allocations) lower(&room->bytes, parts * part);
}

/* The quickest of several tries, so that a loaded machine does not pass for a slow device. */
static uint64_t time_copies(rig *on, weir_place dst, weir_place src, size_t size, size_t count) {
  enum { TRIES = 4, TRIES_IF_SLOW = 12 };
  uint64_t quickest = UINT64_MAX;
  for (int i = 0; i < (quickest < SLOW_COMMAND_NS ? TRIES : TRIES_IF_SLOW); i++) {
    uint64_t start = now_ns();
    for (size_t j = 0; j < count; j++) OK(lane_copy(on->side, dst, src, size));
    OK(lane_finish(on->side));
    uint64_t taken = (now_ns() - start) / count;
    if (taken < quickest) quickest = taken;
  }
  return quickest;
}

static uint64_t time_allocation(rig *on) {
  uint64_t quickest = UINT64_MAX;
  for (int i = 0; i < 8; i++) {
    block passing;
    uint64_t start = now_ns();
    OK(block_alloc(on, WEIR_MEMORY_DEVICE, 256, &passing));
    OK(block_free(passing));
    uint64_t taken = (now_ns() - start) / 2;
    if (taken < quickest) quickest = taken;
  }
  return quickest;
}

static uint64_t time_adding(rig *on, weir_place dst, weir_place src) {
  enum { TRIES = 16 };
  uint64_t quickest = UINT64_MAX;
  for (int i = 0; i < TRIES; i++) {
    uint64_t start = now_ns();
    OK(lane_copy(on->side, dst, src, 4));
    uint64_t taken = now_ns() - start;
    if (taken < quickest) quickest = taken;
  }
  OK(lane_finish(on->side));
  return quickest;
}

static void measure_speed(rig *on, device_room *room) {
  enum { SMALL_COPIES = 16, HALF = 512 * 1024 };
  SCOPED_BYTES *host = zeroed_bytes(HALF);
  block memory;
  OK(block_alloc(on, WEIR_MEMORY_DEVICE, MIB, &memory));
  weir_place low = memory.place, high = place_in(memory, HALF), outside = place_on_host(host);
  const weir_place ends[][2] = {{low, outside}, {high, low}, {outside, high}};
  for (size_t i = 0; i < COUNT(ends); i++) {
    uint64_t large = time_copies(on, ends[i][0], ends[i][1], HALF, 1);
    uint64_t small = time_copies(on, ends[i][0], ends[i][1], 4, 1);
    uint64_t mebibyte = large > small ? 2 * (large - small) : 0;
    if (mebibyte > room->mebibyte_ns) room->mebibyte_ns = mebibyte;
    if (ends[i][0].device && ends[i][1].device) room->inner_mebibyte_ns = mebibyte;
  }
  uint64_t copy = time_copies(on, high, low, 4, SMALL_COPIES), allocation = time_allocation(on);
  room->command_ns = copy > allocation ? copy : allocation;
  room->call_ns = target.plugin.queue_create ? time_adding(on, high, low) : 0;
  OK(block_free(memory));
}

/* A roomy device with quick calls is not asked: its longest copies always keep it busy. */
static bool outruns_host(rig *on, const device_room *room) {
  enum { LEAST_CALL_NS = 1000, FEW_CALLS = 12, COPIES = 4 };
  size_t size = fitting_bytes(2 * (size_t)LONGEST_BUSY_COPY, 2) / 2;
  uint64_t few_calls = FEW_CALLS * (room->call_ns > LEAST_CALL_NS ? room->call_ns : LEAST_CALL_NS);
  if (size == LONGEST_BUSY_COPY && room->call_ns < SLOW_CALL_NS) return false;
  block memory;
  OK(block_alloc(on, WEIR_MEMORY_DEVICE, 2 * size, &memory));
  /* From short to long, since a slow device gives the answer early. */
  bool quicker = true;
  for (size_t part = size / 64; quicker && part <= size; part *= 4) {
    quicker = time_copies(on, place_in(memory, size), memory.place, part, COPIES) < few_calls;
  }
  OK(block_free(memory));
  return quicker;
}

static device_room *measured;

static void measure(rig *on) {
  device_room *room = &measured[on->device.index != target.info.index];
  const weir_device_info *info = &on->info;
  *room = (device_room){.bytes = info->memory_total,
                        .allocation_bytes = info->max_allocation_bytes,
                        .allocations = info->max_allocations,
                        .queues = info->max_queues};
  if (!room->queues && target.plugin.queue_create) room->queues = count_queues(on);
  measure_speed(on, room);
  memcpy(rooms, measured, sizeof rooms);
  /* Before the sizes, to tell which of the two limits a refusal stands for. */
  if (!room->allocations) room->allocations = count_allocations(on);
  weir_memory kinds[3];
  for (size_t k = 0, count = rig_memory_kinds(on, kinds); k < count; k++) measure_bytes(on, kinds[k], room);
  memcpy(rooms, measured, sizeof rooms);
  room->outruns_host = outruns_host(on, room);
}

void rooms_measure(device_room out_rooms[2]) {
  measured = out_rooms;
  on_each_device(measure);
}
