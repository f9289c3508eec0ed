/* What an allocation gives: its place, its addresses, and its accounts. */
#include "conformance/kit/kit.h"

static const size_t sizes[] = {1, 3, 100, 255, 256, 257, 1000, 4096, 4097, 65537, 300001};

static bool has_address(weir_memory memory) { return memory != WEIR_MEMORY_DEVICE || device_has(WEIR_CAP_ADDRESSES); }

CASE(M1, allocations_are_aligned, PLUGIN, .checks = "P1, P2", .entries = "alloc") {
  weir_memory kinds[3];
  for (size_t k = 0, count = memory_kinds(kinds); k < count; k++) {
    /* Live together, so that one lucky address cannot serve them all. */
    weir_buffer buffers[3 * COUNT(sizes)];
    for (size_t i = 0; i < fitting_allocations(COUNT(buffers)); i++) {
      buffers[i] = buffer_of(target.device, kinds[k], sizes[i % COUNT(sizes)]);
      weir_buffer_info info = buffer_info(buffers[i]);
      uintptr_t place = has_address(kinds[k]) ? (uintptr_t)address_of(buffers[i]) : info.native_offset;
      EXPECT(place % 256 == 0, "expected %zu bytes of %s memory to be aligned to 256, saw %#jx", info.length,
             memory_name(kinds[k]), (uintmax_t)place);
    }
    for (size_t i = 0; i < fitting_allocations(COUNT(buffers)); i++) drop_buffer(&buffers[i]);
  }
}

CASE(M1, live_allocations_do_not_overlap, PLUGIN, .checks = "P2", .entries = "alloc") {
  SCOPED_STREAM stream = new_stream();
  weir_memory kinds[3];
  size_t kind_count = memory_kinds(kinds);
  mirror all[12 * COUNT(sizes)];
  size_t count = fitting_allocations(COUNT(all)), most = fitting_bytes(MIB / 2, 16);
  for (size_t i = 0; i < count; i++) {
    /* Runs of one kind, as neighbours are the ones that collide. */
    all[i] = mirror_in(target.device, kinds[i * kind_count / count], sizes[i % COUNT(sizes)] % most);
  }
  for (size_t i = 0; i < count; i++) mirror_check(stream, &all[i]);
  for (size_t i = 0; i < count; i++) drop_mirror(&all[i]);
}

CASE(M1, freeing_spares_the_neighbours, PLUGIN, .checks = "P2", .entries = "alloc, free") {
  SCOPED_STREAM stream = new_stream();
  mirror live[24] = {0};
  for (int step = 0; step < 300; step++) {
    mirror *slot = &live[random_below(fitting_allocations(COUNT(live)))];
    if (slot->size) mirror_check(stream, slot);
    drop_mirror(slot);
    if (step % 4 == 0) OK(weir_device_trim(target.device));
    *slot = new_mirror(1 + random_below((size_t)1 << (4 + random_below(13))));
  }
  for (size_t i = 0; i < COUNT(live); i++) {
    if (live[i].size) mirror_check(stream, &live[i]);
    drop_mirror(&live[i]);
  }
}

CASE(M1, devices_do_not_share_allocations, PLUGIN, .checks = "P1, P2", .entries = "alloc, copy", .needs_peer = true) {
  SCOPED_STREAM here = new_stream(), there = stream_on(target.peer);
  SCOPED_MIRROR near = new_mirror(4 * KIB), far = mirror_in(target.peer, WEIR_MEMORY_DEVICE, 4 * KIB);
  mirror_check(here, &near);
  mirror_check(there, &far);
}

/* The host writes through the address and the device reads, and then the other way round. */
static void share_with_host(weir_memory memory) {
  SCOPED_STREAM stream = new_stream();
  SCOPED_MIRROR shared = mirror_in(target.device, memory, 8 * KIB + 3), device = new_mirror(8 * KIB + 3);
  mirror_check_in_place(&shared);
  randomize(shared.model, shared.size);
  memcpy(address_of(shared.buffer), shared.model, shared.size);
  mirror_copy_all(stream, &device, &shared);
  mirror_check(stream, &device);
  mirror_copy(stream, &shared, 5, &device, 1000, 3001);
  mirror_fill(stream, &shared, 4096, 2000, 4);
  FINISH(stream);
  mirror_check_in_place(&shared);
}

CASE(M1, host_addresses_pinned_memory, PLUGIN, .checks = "P1, P2, P3", .entries = "alloc, copy") {
  share_with_host(WEIR_MEMORY_PINNED);
}

CASE(M1, host_addresses_unified_memory, PLUGIN, .checks = "P1, P2, P3", .entries = "alloc, copy",
     .needs = WEIR_CAP_UNIFIED_MEMORY) {
  share_with_host(WEIR_MEMORY_UNIFIED);
}

CASE(M1, host_addresses_device_memory_if_declared, PLUGIN, .checks = "P1, P2", .entries = "device_describe, alloc",
     .needs = WEIR_CAP_HOST_ACCESS) {
  share_with_host(WEIR_MEMORY_DEVICE);
}

CASE(M1, unified_memory_is_unsupported_unless_declared, CORE, .lacks = WEIR_CAP_UNIFIED_MEMORY) {
  SCOPED_STREAM stream = new_stream();
  weir_buffer buffer;
  EXPECT_STATUS(WEIR_UNSUPPORTED, weir_buffer_alloc(target.device, WEIR_MEMORY_UNIFIED, 64, &buffer));
  EXPECT_STATUS(WEIR_UNSUPPORTED, weir_buffer_alloc_on(stream, WEIR_MEMORY_UNIFIED, 64, &buffer));
}

CASE(M1, opaque_memory_has_no_address, CORE, .lacks = WEIR_CAP_ADDRESSES) {
  SCOPED_BUFFER buffer = new_buffer(64);
  void *address = &address;
  EXPECT_STATUS(WEIR_UNSUPPORTED, weir_buffer_address(buffer, &address));
  EXPECT(!address && !buffer_info(buffer).address, "expected no address for opaque memory");
}

CASE(M1, info_describes_the_buffer, CORE) {
  weir_memory kinds[3];
  for (size_t k = 0, count = memory_kinds(kinds); k < count; k++) {
    SCOPED_BUFFER buffer = buffer_of(target.device, kinds[k], 1001);
    weir_buffer_info info = buffer_info(buffer);
    EXPECT_EQUAL(target.device.id, info.device.id);
    EXPECT_EQUAL(1001, info.length);
    EXPECT_EQUAL(kinds[k], info.memory);
    EXPECT_EQUAL(0, info.wrapped);
    if (has_address(kinds[k])) EXPECT_EQUAL((uintptr_t)address_of(buffer), (uintptr_t)info.address);
  }
}

CASE(M1, find_maps_addresses_to_buffers, PLUGIN, .checks = "P1, P2", .entries = "alloc") {
  weir_memory kinds[3];
  for (size_t k = 0, count = memory_kinds(kinds); k < count; k++) {
    if (!has_address(kinds[k])) continue;
    weir_buffer buffers[COUNT(sizes)], found;
    for (size_t i = 0; i < COUNT(sizes); i++) buffers[i] = buffer_of(target.device, kinds[k], sizes[i]);
    for (size_t i = 0; i < 3 * COUNT(sizes); i++) {
      size_t wanted = (sizes[i / 3] - 1) * (i % 3) / 2, offset;
      OK(weir_buffer_find((char *)address_of(buffers[i / 3]) + wanted, &found, &offset));
      EXPECT_EQUAL(buffers[i / 3].id, found.id);
      EXPECT_EQUAL(wanted, offset);
    }
    for (size_t i = 0; i < COUNT(sizes); i++) drop_buffer(&buffers[i]);
  }
}

CASE(M1, find_knows_only_live_bytes, CORE) {
  SCOPED_STREAM stream = new_stream();
  SCOPED_BUFFER buffer = buffer_of(target.device, WEIR_MEMORY_PINNED, 100);
  char *address = address_of(buffer);
  weir_buffer found;
  OK(weir_buffer_find(address + 99, &found, NULL));
  EXPECT_STATUS(WEIR_NOT_FOUND, weir_buffer_find(address + 100, &found, NULL));
  EXPECT_EQUAL(0, found.id);
  EXPECT_STATUS(WEIR_NOT_FOUND, weir_buffer_find(&found, &found, NULL));

  SCOPED_EVENT hold = hold_stream(stream);
  OK(weir_fill(stream, buffer, 0, 100, "x", 1));
  OK(weir_buffer_release(buffer));
  EXPECT_STATUS(WEIR_NOT_FOUND, weir_buffer_find(address, &found, NULL));
  LET_GO(hold);
  FINISH(stream);
}

CASE(F2, work_goes_on_after_out_of_memory, PLUGIN, .checks = "P2, P8", .entries = "alloc, copy, fill") {
  /* The first is small in 32 bits, and the last two wrap when rounded up. */
  static const size_t impossible[] = {((size_t)1 << 60) + 4096, SIZE_MAX / 2, SIZE_MAX - 300, SIZE_MAX};
  SCOPED_STREAM stream = new_stream();
  SCOPED_MIRROR old = new_mirror(4 * KIB);
  weir_memory kinds[3];
  for (size_t i = 0, count = memory_kinds(kinds); i < count * COUNT(impossible); i++) {
    /* There libc stands in for the driver, and a sanitizer ends the process instead of refusing. */
    if (UNDER_SANITIZER && kinds[i % count] == WEIR_MEMORY_PINNED && !device_has(WEIR_CAP_PINNED_MEMORY)) continue;
    weir_buffer buffer = {1};
    EXPECT_STATUS(WEIR_OUT_OF_MEMORY,
                  weir_buffer_alloc(target.device, kinds[i % count], impossible[i / count], &buffer));
    EXPECT_EQUAL(0, buffer.id);
    EXPECT_MESSAGE("weir_buffer_alloc");
    EXPECT_STATUS(WEIR_OUT_OF_MEMORY, weir_buffer_alloc_on(stream, kinds[i % count], impossible[i / count], &buffer));
    mirror_fill(stream, &old, 0, KIB, 4);
    SCOPED_MIRROR fresh = mirror_in(target.device, kinds[i % count], 4 * KIB);
    mirror_copy_all(stream, &fresh, &old);
    mirror_check(stream, &fresh);
  }
  EXPECT(memory_stats(WEIR_MEMORY_DEVICE).peak_in_use < GIB, "expected refused allocations not to be counted");
}

CASE(M4, freed_memory_goes_back_to_the_driver, PLUGIN, .checks = "P1, P9", .entries = "alloc, free, device_describe",
     .alone = true) {
  /* A leak exhausts a device's own memory. The host overcommits, so there it shows as a process that keeps growing. */
  enum { ROUNDS = 20 };
  uint64_t room = target.info.memory_free ? target.info.memory_free : target.info.memory_total;
  size_t size = room && (room < GIB || target.info.kind != WEIR_DEVICE_CPU) ? room / 16 : 64 * MIB, before = 0;
  size = fitting_bytes(size, 1);
  SCOPED_STREAM stream = new_stream();
  for (int round = 0; round <= ROUNDS; round++) {
    weir_buffer buffer = new_buffer(size);
    /* For drivers that allocate on first use. */
    OK(weir_fill(stream, buffer, size - 1, 1, "x", 1));
    FINISH(stream);
    OK(weir_buffer_release(buffer));
    OK(weir_device_trim(target.device));
    if (round == 0) before = address_space_in_use();
  }
  size_t after = address_space_in_use();
  EXPECT(after < before + 512 * MIB || after - before < ROUNDS / 2 * size,
         "expected %d freed blocks of %zu MiB to be given back, saw the process grow by %zu MiB", ROUNDS, size / MIB,
         (after - before) / MIB);
}

CASE(M4, trim_just_after_a_sync_finds_the_release, CORE) {
  /* Many rounds, as the sync races with whatever notices that the buffer's last use has passed. */
  SCOPED_STREAM stream = new_stream();
  for (int round = 0; round < 200; round++) {
    weir_buffer buffer = new_buffer(KIB);
    SCOPED_EVENT hold = hold_stream(stream);
    OK(weir_fill(stream, buffer, 0, KIB, "x", 1));
    OK(weir_buffer_release(buffer));
    LET_GO(hold);
    FINISH(stream);
    OK(weir_device_trim(target.device));
    EXPECT_EQUAL(0, memory_stats(WEIR_MEMORY_DEVICE).pending);
  }
}

CASE(M4, stats_follow_a_buffer_through_its_life, CORE) {
  SCOPED_STREAM stream = new_stream();
  weir_memory_stats before = memory_stats(WEIR_MEMORY_DEVICE);
  SCOPED_BUFFER buffer = new_buffer(MIB);
  weir_memory_stats live = memory_stats(WEIR_MEMORY_DEVICE);
  EXPECT_EQUAL(before.in_use + MIB, live.in_use);
  EXPECT(live.driver_allocs > before.driver_allocs, "expected the first allocation to call the driver");

  SCOPED_EVENT hold = hold_stream(stream);
  OK(weir_fill(stream, buffer, 0, 64, "x", 1));
  OK(weir_buffer_release(buffer));
  OK(weir_device_trim(target.device));
  weir_memory_stats released = memory_stats(WEIR_MEMORY_DEVICE);
  EXPECT_EQUAL(before.in_use, released.in_use);
  EXPECT_EQUAL(MIB, released.pending);
  EXPECT_EQUAL(live.driver_frees, released.driver_frees);

  LET_GO(hold);
  FINISH(stream);
  OK(weir_device_trim(target.device));
  weir_memory_stats trimmed = memory_stats(WEIR_MEMORY_DEVICE);
  EXPECT_EQUAL(0, trimmed.pending);
  EXPECT_EQUAL(0, trimmed.cached);
  EXPECT_EQUAL(trimmed.driver_allocs, trimmed.driver_frees);
}

CASE(M4, stats_keep_their_peaks, CORE) {
  size_t unit = fitting_mebibyte(2, 4);
  SCOPED_STREAM stream = new_stream();
  SCOPED_BUFFER first = new_buffer(unit), second = new_buffer(2 * unit);
  SCOPED_EVENT hold = hold_stream(stream);
  OK(weir_buffer_use(second, stream, WEIR_WRITE));
  OK(weir_buffer_release(second));
  SCOPED_BUFFER third = new_buffer(unit);
  LET_GO(hold);
  FINISH(stream);
  OK(weir_device_trim(target.device));
  weir_memory_stats stats = memory_stats(WEIR_MEMORY_DEVICE);
  EXPECT_EQUAL(buffer_info(first).length + buffer_info(third).length, stats.in_use);
  EXPECT_EQUAL(3 * unit, stats.peak_in_use);
  EXPECT(stats.peak_reserved >= 4 * unit, "expected the peak to count pending bytes, saw %ju",
         (uintmax_t)stats.peak_reserved);
}

CASE(M4, stats_count_each_kind_apart, CORE) {
  weir_memory kinds[3];
  size_t count = memory_kinds(kinds);
  for (size_t k = 0; k < count; k++) {
    SCOPED_BUFFER buffer = buffer_of(target.device, kinds[k], MIB);
    for (size_t i = 0; i < count; i++)
      EXPECT_EQUAL(i == k ? buffer_info(buffer).length : 0, memory_stats(kinds[i]).in_use);
  }
}
