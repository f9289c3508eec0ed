/* P2: an allocation is whole, alone, aligned and lasting, whichever size class or pool it comes from. */
#include "conformance/kit/race.h"

static void expect_aligned(block memory) {
  EXPECT((uintptr_t)memory.place.address % 256 == 0, "expected %zu bytes of %s memory to be aligned to 256, saw %p",
         memory.size, memory_name(memory.place.memory), memory.place.address);
}

static void expect_apart(const block *all, size_t count) {
  for (size_t i = 0; i < count; i++) {
    uintptr_t start = (uintptr_t)all[i].place.address;
    for (size_t j = 0; j < count && start; j++) {
      EXPECT(i == j || (uintptr_t)all[j].place.address - start >= all[i].size,
             "expected allocations not to overlap, saw %zu bytes at %p and %zu bytes at %p", all[i].size,
             all[i].place.address, all[j].size, all[j].place.address);
    }
  }
}

/* A large block is marked at its two ends only. */
enum { MARK = 1024 };

static void visit_ends(rig *on, block memory, uint64_t seed, bool writing) {
  size_t size = memory.size < 2 * (size_t)MARK ? memory.size : MARK;
  for (size_t end = 0; end < (size == memory.size ? 1U : 2U); end++) {
    uint8_t mark[2 * MARK], seen[2 * MARK] = {0};
    weir_place place = place_in(memory, end * (memory.size - size));
    scramble(mark, size, seed * 2 + end);
    if (writing) {
      OK(lane_write(on->side, place, mark, size));
      continue;
    }
    char what[128];
    (void)snprintf(what, sizeof what, "the %s of %zu bytes of %s memory, after other allocations were used",
                   end ? "end" : "start", memory.size, memory_name(memory.place.memory));
    OK(lane_read(on->side, seen, place, size));
    expect_bytes(mark, seen, size, what);
  }
}

static block marked_block(rig *on, weir_memory kind, size_t size, uint64_t seed) {
  block memory;
  OK(block_alloc(on, kind, size, &memory));
  expect_aligned(memory);
  visit_ends(on, memory, seed, true);
  return memory;
}

static void check_and_free(rig *on, block memory, uint64_t seed) {
  visit_ends(on, memory, seed, false);
  OK(block_free(memory));
}

static void check_and_free_all(rig *on, const block *all, size_t *count) {
  expect_apart(all, *count);
  for (; *count; --*count) check_and_free(on, all[*count - 1], *count - 1);
}

static void allocate_around_powers_of_two(rig *on) {
  enum { BITS = 25 };
  weir_memory kinds[3];
  for (size_t k = 0, kind_count = rig_memory_kinds(on, kinds); k < kind_count; k++) {
    block all[3 * BITS];
    size_t count = 0;
    for (size_t power = 2; power < (size_t)1 << BITS; power *= 2) {
      if (fitting_bytes(power, 8) < power) break;
      if (fitting_allocations(count + 3) < count + 3) check_and_free_all(on, all, &count);
      for (size_t size = power - 1; size <= power + 1; size++, count++) {
        all[count] = marked_block(on, kinds[k], size, count);
      }
    }
    check_and_free_all(on, all, &count);
  }
}

CASE(P2, every_size_class_is_whole_and_aligned, PLUGIN, .entries = "alloc, free, copy") {
  on_each_device(allocate_around_powers_of_two);
}

CASE(P2, thousands_of_allocations_live_together, PLUGIN, .entries = "alloc, free, copy") {
  /* Past the ends of the tables and the first arenas in which a plugin may keep them. */
  enum { MANY = 4200 };
  size_t count = fitting_repeats(fitting_allocations(fitting_bytes(MANY * KIB, 1) / KIB), 2);
  static weir_buffer all[MANY];
  static size_t starts[MANY + 1];
  for (size_t i = 0; i < count; i++) starts[i + 1] = starts[i] + 1 + i % 600;
  SCOPED_BYTES *sent = random_bytes(starts[count]), *seen = zeroed_bytes(starts[count]);
  SCOPED_STREAM stream = new_stream();
  for (size_t i = 0; i < count; i++) {
    all[i] = new_buffer(starts[i + 1] - starts[i]);
    EXPECT_EQUAL(0, (uintptr_t)buffer_info(all[i]).address % 256);
    OK(weir_upload(stream, all[i], 0, sent + starts[i], starts[i + 1] - starts[i]));
  }
  for (size_t i = 0; i < count; i++) OK(weir_download(stream, seen + starts[i], all[i], 0, starts[i + 1] - starts[i]));
  FINISH(stream);
  expect_bytes(sent, seen, starts[count], "the contents of thousands of small buffers, end to end");
  for (size_t i = 0; i < count; i++) drop_buffer(&all[i]);
}

static void reuse_freed_memory(rig *on) {
  /* A cache may answer with a block that was freed at a size close to the one asked for, or of another kind. */
  const size_t near[] = {256, 1000, 4096, 65536, fitting_mebibyte(2, 24)};
  weir_memory kinds[3];
  size_t kind_count = rig_memory_kinds(on, kinds);
  size_t steps = 12 + fitting_repeats(68, 5 * 12);
  block live[12] = {0};
  uint64_t seeds[COUNT(live)] = {0};
  for (size_t step = 0; step < 5 * steps; step++) {
    size_t slot = step < COUNT(live) ? step : random_below(COUNT(live)), base = near[step / steps];
    if (step >= COUNT(live)) check_and_free(on, live[slot], seeds[slot]);
    seeds[slot] = step;
    live[slot] = marked_block(on, kinds[random_below(kind_count)], base / 2 + random_below(7) * base / 4, step);
    if (step >= COUNT(live)) expect_apart(live, COUNT(live));
  }
  for (size_t i = 0; i < COUNT(live); i++) check_and_free(on, live[i], seeds[i]);
}

CASE(P2, reused_memory_is_whole_and_alone, PLUGIN, .entries = "alloc, free, copy") {
  on_each_device(reuse_freed_memory);
}

static void outlast_everything_else(rig *on) {
  sheet kept = new_sheet(on, WEIR_MEMORY_DEVICE);
  size_t large = fitting_bytes(256 * MIB, 4);
  check_and_free(on, marked_block(on, WEIR_MEMORY_DEVICE, large, 1), 1);
  sheet_check(&kept, 0, SHEET_SIZE, "memory after a large allocation and its free");
  lane other = new_lane(on);
  drop_lane(&other);
  sheet_check(&kept, 0, SHEET_SIZE, "memory after a queue was created and destroyed");
  /* Enough to bring any counter of 16 bits round to the kept one's number. */
  for (size_t i = 0; i < fitting_repeats(66000, 2); i++) {
    block passing;
    OK(block_alloc(on, WEIR_MEMORY_DEVICE, 256, &passing));
    OK(block_free(passing));
  }
  check_and_free(on, marked_block(on, WEIR_MEMORY_DEVICE, SHEET_SIZE, 2), 2);
  sheet_check(&kept, 0, SHEET_SIZE, "memory after thousands of other allocations came and went");
  drop_sheet(&kept);
}

CASE(P2, contents_outlast_whatever_else_comes_and_goes, PLUGIN, .checks = "P9",
     .entries = "alloc, free, queue_create, queue_destroy") {
  on_target_device(outlast_everything_else);
}
