/* P2 and P17 up to the device's limits: how many allocations live together, and how large one is. */
#include "conformance/kit/accounts.h"
#include "conformance/kit/pace.h"
#include "conformance/kit/room.h"

enum { TAG = 8, MOST_ALLOCATIONS = 131073, MOST_PINNED = 1025 };

/* Tags go from one row to many places, and then back to another. Places that are one show as a tag that was lost. */
typedef struct tags {
  rig *on;
  block sent, seen;
  uint8_t *model;
} tags;

static tags new_tags(rig *on, size_t count) {
  tags self = {.on = on, .model = random_bytes(count * TAG)};
  OK(block_alloc(on, WEIR_MEMORY_DEVICE, count * TAG, &self.sent));
  OK(block_alloc(on, WEIR_MEMORY_DEVICE, count * TAG, &self.seen));
  OK(lane_write(on->side, self.sent.place, self.model, count * TAG));
  return self;
}

static void drop_tags(const tags *self) {
  OK(block_free(self->sent));
  OK(block_free(self->seen));
  free(self->model);
}

static void put_tag(const tags *self, size_t index, weir_place place) {
  OK(lane_copy(self->on->side, place, place_in(self->sent, index * TAG), TAG));
}

static void take_tag(const tags *self, size_t index, weir_place place) {
  OK(lane_copy(self->on->side, place_in(self->seen, index * TAG), place, TAG));
}

/* Returns the first that is wrong, or `count`. */
static size_t first_wrong_tag(const tags *self, size_t count) {
  SCOPED_BYTES *seen = zeroed_bytes(count * TAG);
  size_t index = 0;
  OK(lane_finish(self->on->side));
  if (count) OK(lane_read(self->on->side, seen, self->seen.place, count * TAG));
  while (index < count && memcmp(seen + index * TAG, self->model + index * TAG, TAG) == 0) index++;
  return index;
}

/* ---- How many ---- */

static weir_status try_alloc(rig *on, weir_memory kind, size_t size, block *out) {
  *out = (block){.place = {.device = &on->device, .memory = kind}, .size = size};
  entry_begin();
  weir_status status = target.plugin.alloc(&on->device, kind, size, &out->place.handle, &out->place.address);
  EXPECT(status == WEIR_OK || (is_no_room(status) && *weir_last_error()),
         "expected %zu bytes of %s memory, or a refusal for want of room with a message, saw %s (%.1000s)", size,
         memory_name(kind), weir_status_name(status), weir_last_error());
  return status;
}

/* The tags are two of the device's allocations. */
static void expect_limit_reached(const rig *on, weir_memory kind, size_t count) {
  uint64_t limit = on->info.max_allocations,
           memory = on->info.memory_free ? on->info.memory_free : on->info.memory_total;
  bool may_be_full = kind != WEIR_MEMORY_DEVICE || (count + 2) * 2 * MIB >= memory / 2;
  EXPECT(count + 2 >= limit || may_be_full,
         "expected the %llu allocations of max_allocations, saw room for %zu (%.1000s)", (unsigned long long)limit,
         count + 2, weir_last_error());
}

static void keep_many(rig *on, weir_memory kind, size_t most) {
  enum { STEP = 256 };
  if (on->info.max_allocations && most + 2 > on->info.max_allocations) most = on->info.max_allocations - 2;
  tags all = new_tags(on, most + 1);
  block *blocks = (block *)zeroed_bytes(most * sizeof *blocks);
  size_t count = 0;
  pace time = pace_of(MILLISECONDS(on->info.max_allocations ? 1000 : 50));
  for (; count < most; count++) {
    if (count % STEP == 0 && count) OK(lane_finish(on->side));
    if (count % STEP == 0 && !pace_allows(&time, STEP)) break;
    if (try_alloc(on, kind, TAG + count % 200, &blocks[count]) != WEIR_OK) {
      expect_limit_reached(on, kind, count);
      break;
    }
    put_tag(&all, count, place_in(blocks[count], count % 200));
  }
  for (size_t i = 0; i < count; i++) take_tag(&all, i, place_in(blocks[i], i % 200));
  size_t wrong = first_wrong_tag(&all, count);
  EXPECT(wrong == count, "expected allocation %zu of %zu of %s memory to keep its contents, saw others", wrong + 1,
         count, memory_name(kind));
  /* Out of order, and then as many again as it takes to see that the room came back. */
  for (size_t i = 0; i < count; i += 2) OK(block_free(blocks[i]));
  for (size_t i = 1; i < count; i += 2) OK(block_free(blocks[i]));
  size_t again = count < 2 * (size_t)STEP ? count / 2 : STEP;
  for (size_t i = 0; i < again; i++) OK(block_alloc(on, kind, TAG, &blocks[i]));
  for (size_t i = 0; i < again; i++) OK(block_free(blocks[i]));
  free(blocks);
  drop_tags(&all);
}

static void keep_many_of_each_kind(rig *on) {
  keep_many(on, WEIR_MEMORY_DEVICE, fitting_bytes(MOST_ALLOCATIONS * (size_t)TAG, 8) / TAG);
  if (on->info.capabilities & WEIR_CAP_PINNED_MEMORY) keep_many(on, WEIR_MEMORY_PINNED, MOST_PINNED);
}

CASE(P17, sweep_of_live_allocations, PLUGIN, .checks = "P2", .entries = "alloc, free", .tests = "max_allocations",
     .alone = true) {
  on_target_device(keep_many_of_each_kind);
}

/* ---- How large. Only a few pages are touched. ---- */

static void tag_every_power(const tags *all, block whole) {
  size_t offsets[3 * 64], count = 0;
  offsets[count++] = 0;
  for (size_t power = 256; power < whole.size / 2; power *= 2) {
    offsets[count++] = power - TAG / 2;
    offsets[count++] = power + 3 * (size_t)TAG;
  }
  for (size_t end = whole.size / 2 + 256; end + TAG <= whole.size - TAG && count < COUNT(offsets) - 1;) {
    offsets[count++] = end;
    end += whole.size / 16;
  }
  offsets[count++] = whole.size - TAG;
  for (size_t i = 0; i < count; i++) put_tag(all, i, place_in(whole, offsets[i]));
  for (size_t i = 0; i < count; i++) take_tag(all, i, place_in(whole, offsets[i]));
  size_t wrong = first_wrong_tag(all, count);
  EXPECT(wrong == count, "expected offset %zu of an allocation of %zu bytes to keep what was copied there, saw others",
         offsets[wrong % count], whole.size);
}

static void allocate_the_largest(rig *on) {
  tags all = new_tags(on, 3 * (size_t)64);
  OK(rig_describe(&on->device, &on->info));
  /* Others may be using the device, and a driver may fill what it gives out with the host's pages. */
  uint64_t room = on->info.memory_free ? on->info.memory_free : on->info.memory_total;
  if (!room) room = rooms[0].bytes ? rooms[0].bytes : PROBED_BYTES;
  uint64_t most = room / 2, limit = on->info.max_allocation_bytes;
  if (limit && limit <= room - room / 8) most = limit;
  if (on->info.kind != WEIR_DEVICE_GPU && most > host_memory_available() / 2 && !allocations_are_untouched(on))
    most = host_memory_available() / 2;
  if (UNDER_SANITIZER && most > GIB) most = GIB;
  if (limit && most > limit) most = limit;
  pace time = pace_of(MILLISECONDS(300));
  for (uint64_t power = 65536, size = 0; size < most && pace_allows(&time, 1 + power / MIB); power *= 2) {
    block whole;
    size = power + 1 < most ? power + 1 : most;
    if (size < 64 * KIB) break;
    if (try_alloc(on, WEIR_MEMORY_DEVICE, size, &whole) != WEIR_OK) {
      EXPECT(
          !limit || size > room - room / 8,
          "expected %llu bytes, which max_allocation_bytes allows and the device has room for, saw a refusal (%.1000s)",
          (unsigned long long)size, weir_last_error());
      break;
    }
    tag_every_power(&all, whole);
    OK(block_free(whole));
  }
  drop_tags(&all);
}

CASE(P17, sweep_of_sizes_up_to_the_largest_allocation, PLUGIN, .checks = "P2", .entries = "alloc, free, copy",
     .tests = "max_allocation_bytes", .alone = true) {
  on_target_device(allocate_the_largest);
}
