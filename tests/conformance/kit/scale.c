/* Cuts what a case would like down to the rooms of the target and its peer. */
#include "conformance/kit/scale.h"

#include "conformance/kit/objects.h"
#include "conformance/kit/room.h"

enum { SECOND_NS = 1000000000, SPARE_ALLOCATIONS = 16, LEAST_REPEATS = 8 };

static size_t power_of_two_within(uint64_t most) { return most ? (size_t)1 << (63 - __builtin_clzll(most)) : 1; }

static size_t cut_size(size_t wanted, uint64_t most) { return wanted <= most ? wanted : power_of_two_within(most); }

static size_t cut_count(size_t wanted, uint64_t most) { return wanted <= most ? wanted : (size_t)most; }

size_t fitting_bytes(size_t wanted, size_t count) {
  for (const device_room *room = rooms; room < rooms + COUNT(rooms); room++) {
    if (room->bytes) wanted = cut_size(wanted, room->bytes / 2 / count);
    if (room->allocation_bytes) wanted = cut_size(wanted, room->allocation_bytes - room->allocation_bytes / 16);
  }
  return wanted;
}

size_t fitting_mebibyte(size_t largest, size_t total) {
  size_t unit = cut_size(fitting_bytes(MIB, total), fitting_bytes(largest * MIB, 1) / largest);
  return cut_size(unit, fitting_traffic(total * MIB, 1) / total);
}

size_t pooled_size(size_t size) {
  bool shares = device_has(WEIR_CAP_SUBALLOCATION);
  size_t step = shares && target.info.range_alignment > 256 ? target.info.range_alignment : 256;
  return (size + step - 1) / step * step;
}

size_t pool_block(void) { return fitting_bytes(2 * MIB, 4); }

void need_whole_blocks(void) {
  if (pool_block() < 2 * MIB && device_has(WEIR_CAP_SUBALLOCATION)) case_skip("16 MiB, in allocations of over 2 MiB");
}

size_t fitting_allocations(size_t wanted) {
  for (const device_room *room = rooms; room < rooms + COUNT(rooms); room++) {
    uint64_t most = room->allocations;
    if (most) wanted = cut_count(wanted, most - cut_count(SPARE_ALLOCATIONS, most / 2));
  }
  return wanted;
}

size_t fitting_queues(size_t wanted) {
  for (const device_room *room = rooms; room < rooms + COUNT(rooms); room++) {
    if (room->queues) wanted = cut_count(wanted, room->queues - 1);
  }
  return wanted;
}

void need_queues(size_t count) {
  if (fitting_queues(count) < count) case_skip("%zu queues", count + 1);
}

size_t fitting_repeats(size_t wanted, size_t commands) {
  for (const device_room *room = rooms; room < rooms + COUNT(rooms); room++) {
    if (room->command_ns < SLOW_COMMAND_NS) continue;
    uint64_t most = SECOND_NS / room->command_ns / commands;
    wanted = cut_count(wanted, most > LEAST_REPEATS ? most : LEAST_REPEATS);
  }
  return wanted;
}

size_t fitting_traffic(size_t wanted, size_t times) {
  for (const device_room *room = rooms; room < rooms + COUNT(rooms); room++) {
    if (room->mebibyte_ns < SLOW_MEBIBYTE_NS) continue;
    uint64_t most = (uint64_t)SECOND_NS * MIB / room->mebibyte_ns / times;
    wanted = cut_size(wanted, most > 64 * KIB ? most : 64 * KIB);
  }
  return wanted;
}

uint32_t fitting_group_size(uint32_t wanted) {
  return (uint32_t)cut_count(cut_count(wanted, target.info.max_group_size[0]), target.info.max_group_items);
}

uint32_t fitting_items(uint32_t wanted, uint32_t group_size) {
  return (uint32_t)cut_count(wanted, (uint64_t)target.info.max_groups[0] * fitting_group_size(group_size));
}

bool arguments_fit(size_t buffers, size_t value_bytes) {
  return !target.info.max_value_bytes || 8 * buffers + value_bytes <= target.info.max_value_bytes;
}

bool is_no_room(weir_status status) { return status == WEIR_OUT_OF_MEMORY || status == WEIR_LIMIT_EXCEEDED; }
