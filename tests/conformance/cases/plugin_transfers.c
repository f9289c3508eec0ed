/* P3 and P4 at the sizes where a plugin changes its method or splits its work, and in runs that it might merge. */
#include "conformance/kit/bench.h"
#include "conformance/kit/race.h"
#include "conformance/kit/sparse.h"

enum { EDGE = 512 };

/* Compares the range, and some bytes on either side of it. */
static void transfer(bench *on, weir_stream stream, work_kind kind, size_t offset, size_t size) {
  bench_refresh(on, stream, offset, size);
  bench_work(on, stream, kind, offset, size);
  FINISH(stream);
  size_t before = offset < EDGE ? offset : EDGE;
  bench_check(on, kind, offset - before, before + size + EDGE, "of a size near a power of two");
}

/* Whole multiples of a chunk lose their last chunk to one mistake, and sizes just past them their tail to another. */
static void sweep_sizes(unsigned set) {
  size_t most = fitting_mebibyte(3, 12);
  SCOPED_BENCH on = new_bench(3 * most + 4 * (size_t)EDGE, set);
  SCOPED_STREAM stream = new_stream();
  for (work_kind kind = next_kind(set, 0); kind < WORK_KINDS; kind = next_kind(set, kind + 1)) {
    size_t unit = WORK_FILLS >> kind & 1 ? (size_t)1 << (kind - WORK_FILL_1) : 1;
    for (size_t power = 16; power <= most; power *= 2) {
      transfer(&on, stream, kind, EDGE + 3 * unit, power - unit);
      transfer(&on, stream, kind, 0, power);
      transfer(&on, stream, kind, EDGE, power + unit);
      transfer(&on, stream, kind, unit, 3 * power);
    }
  }
}

CASE(P3, device_copies_at_chunk_boundaries, PLUGIN, .entries = "copy") { sweep_sizes(WORK_ON_DEVICE); }
CASE(P3, host_copies_at_chunk_boundaries, PLUGIN, .entries = "copy") { sweep_sizes(WORK_WITH_HOST); }
CASE(P3, peer_copies_at_chunk_boundaries, PLUGIN, .entries = "copy", .needs_peer = true) {
  sweep_sizes(WORK_WITH_PEER);
}
CASE(P4, fills_at_chunk_boundaries, PLUGIN, .entries = "fill") { sweep_sizes(WORK_FILLS); }

/* Past the largest staging areas. One size is a multiple of every chunk, and the other of none. */
static size_t long_size(size_t i) { return (32 + 32 * i) * fitting_mebibyte(64, 128) + i * 4104; }
#define LONG_ROOM (long_size(1) + 4088)

CASE(P3, long_transfers_keep_every_chunk, PLUGIN, .entries = "copy") {
  SCOPED_STREAM stream = new_stream();
  SCOPED_BUFFER first = new_buffer(LONG_ROOM), second = new_buffer(LONG_ROOM);
  SCOPED_BYTES *sent = zeroed_bytes(LONG_ROOM), *seen = zeroed_bytes(LONG_ROOM);
  ask_for_huge_pages(64 * MIB);
  randomize(sent, LONG_ROOM);
  for (size_t i = 0; i < 2; i++) {
    OK(weir_upload(stream, first, 5 * i, sent + 3 * i, long_size(i)));
    OK(weir_copy(stream, second, 9 * i, first, 5 * i, long_size(i)));
    OK(weir_download(stream, seen + 7 * i, second, 9 * i, long_size(i)));
    FINISH(stream);
    expect_bytes(sent + 3 * i, seen + 7 * i, long_size(i), "a long upload, copy and download");
    expect_all_bytes(0, seen + 7 * i + long_size(i), EDGE, "host memory after a long download");
  }
}

CASE(P4, long_fills_keep_every_chunk, PLUGIN, .entries = "fill") {
  SCOPED_STREAM stream = new_stream();
  SCOPED_BUFFER buffer = new_buffer(LONG_ROOM);
  SCOPED_BYTES *seen = zeroed_bytes(LONG_ROOM), *guard = random_bytes(EDGE);
  ask_for_huge_pages(64 * MIB);
  for (size_t i = 0; i < 8; i++) {
    size_t width = (size_t)1 << i / 2, size = long_size(i % 2);
    uint64_t pattern = UINT64_C(0x0807060504030201) + i * UINT64_C(0x1010101010101010);
    OK(weir_upload(stream, buffer, size, guard, EDGE));
    OK(weir_fill(stream, buffer, 0, size, &pattern, width));
    OK(weir_download(stream, seen, buffer, 0, size + EDGE));
    FINISH(stream);
    expect_bytes(&pattern, seen, width, "the start of a long fill");
    expect_bytes(seen, seen + width, size - width, "a long fill, against itself one pattern earlier");
    expect_bytes(guard, seen + size, EDGE, "the bytes after a long fill");
  }
}

CASE(P3, host_copies_of_every_small_size_at_every_alignment, PLUGIN, .entries = "copy") {
  enum { ALIGNMENTS = 4, CELLS = ALIGNMENTS * ALIGNMENTS, LONGEST = 72, CELL = 96 };
  SCOPED_STREAM stream = new_stream();
  SCOPED_MIRROR device = new_mirror((size_t)CELLS * CELL);
  SCOPED_BYTES *sent = zeroed_bytes(device.size), *seen = zeroed_bytes(device.size),
               *wanted = zeroed_bytes(device.size);
  for (size_t size = 1; size <= LONGEST; size++) {
    randomize(sent, device.size);
    for (size_t cell = 0; cell < CELLS; cell++) {
      size_t on_device = cell * CELL + cell / ALIGNMENTS, on_host = cell * CELL + cell % ALIGNMENTS;
      OK(weir_upload(stream, device.buffer, on_device, sent + on_host, size));
      OK(weir_download(stream, seen + on_host, device.buffer, on_device, size));
      memcpy(device.model + on_device, sent + on_host, size);
      memcpy(wanted + on_host, sent + on_host, size);
    }
    expect_contents(stream, device.buffer, 0, device.model, device.size, "small uploads at each alignment");
    expect_bytes(wanted, seen, device.size, "small downloads at each alignment");
  }
}

CASE(P4, fills_of_every_small_size_at_every_alignment, PLUGIN, .entries = "fill") {
  enum { CELL = 256, CELLS = 16 };
  SCOPED_STREAM stream = new_stream();
  SCOPED_MIRROR dst = new_mirror((size_t)CELLS * CELL);
  for (size_t width = 1; width <= 8; width *= 2) {
    for (size_t size = width; size <= 136; size += width) {
      for (size_t i = 0; i < CELLS; i++) mirror_fill(stream, &dst, i * CELL + i * width, size, width);
      mirror_check(stream, &dst);
    }
  }
}

CASE(P3, zeros_are_copied_like_any_other_bytes, PLUGIN, .entries = "copy") {
  /* For a plugin that skips what looks empty or unchanged. */
  SCOPED_STREAM stream = new_stream();
  SCOPED_MIRROR first = new_mirror(256 * KIB), second = new_mirror(first.size);
  memset(first.model, 0, first.size);
  first.model[first.size / 2 + 77] = 1;
  OK(weir_upload(stream, first.buffer, 0, first.model, first.size));
  mirror_copy_all(stream, &second, &first);
  expect_contents(stream, second.buffer, 0, first.model, first.size, "an upload and a copy of zeros");
}

CASE(P3, neighbouring_copies_are_not_merged_wrongly, PLUGIN, .checks = "P5", .entries = "copy") {
  SCOPED_STREAM stream = new_stream();
  for (trial t = trial_begin(); trial_next(&t);) {
    trial_occupy(&t, stream);
    /* Runs that are adjacent at one end only, and then adjacent by offset but in different buffers. */
    for (size_t i = 0; i < 16; i++) mirror_copy(stream, &t.result, i * 64, &t.source, (15 - i) * 64, 64);
    for (size_t i = 16; i < 32; i++) mirror_copy(stream, &t.result, (47 - i) * 64, &t.source, i * 64, 64);
    for (size_t i = 32; i < 48; i++) mirror_copy(stream, &t.result, i * 64, i % 2 ? &t.source : &t.middle, i * 64, 64);
    trial_confirm(&t);
    mirror_check(stream, &t.result);
  }
}

CASE(P4, neighbouring_fills_are_not_merged_wrongly, PLUGIN, .checks = "P5", .entries = "fill") {
  SCOPED_STREAM stream = new_stream();
  for (trial t = trial_begin(); trial_next(&t);) {
    uint8_t pattern[8];
    randomize(pattern, sizeof pattern);
    trial_occupy(&t, stream);
    /* Each shares its first bytes with the one before, and differs in its width or its last byte. */
    for (size_t i = 0; i < 64; i++) {
      size_t width = i < 32 ? (size_t)1 << i % 4 : 8;
      pattern[7]++;
      OK(weir_fill(stream, t.result.buffer, i * 64, 64, pattern, width));
      for (size_t at = 0; at < 64; at++) t.result.model[i * 64 + at] = pattern[at % width];
    }
    trial_confirm(&t);
    expect_contents(stream, t.result.buffer, 0, t.result.model, t.result.size, "adjacent fills with similar patterns");
  }
}

/* The core passes 8 bytes that repeat the pattern, which hides a plugin that reads too many. */
static void fill_with_bare_patterns(lane queue, sheet *dst) {
  for (size_t i = 0; i < 16; i++) {
    size_t width = (size_t)1 << i % 4, offset = i * 256 + 8, size = 200;
    _Alignas(8) uint8_t pattern[16];
    randomize(pattern, sizeof pattern);
    weir_place place = place_in(dst->block, offset);
    weir_status status = ENTRY(fill, queue.device, queue.queue, &place, size, pattern, width);
    if (status == WEIR_UNSUPPORTED) continue;
    OK(status);
    for (size_t at = 0; at < size; at += width) memcpy(dst->model + offset + at, pattern, width);
    explicit_bzero(pattern, sizeof pattern);
    explicit_bzero(&place, sizeof place);
  }
}

static void fill_directly(rig *on) {
  SCOPED_LANE queue = new_lane(on);
  weir_memory kinds[3];
  for (size_t k = 0, count = rig_memory_kinds(on, kinds); k < count; k++) {
    sheet dst = new_sheet(on, kinds[k]);
    fill_with_bare_patterns(queue, &dst);
    OK(lane_finish(queue));
    sheet_check(&dst, 0, SHEET_SIZE, "fills whose patterns had other bytes after them");
    drop_sheet(&dst);
  }
}

CASE(P4, fill_reads_only_its_pattern, PLUGIN, .entries = "fill") {
  NEED_ENTRY(fill);
  on_each_device(fill_directly);
}

static void wipe_arguments_of_pending_work(rig *on) {
  SCOPED_LANE queue = new_lane(on);
  for (race r = race_begin(on); race_next(&r);) {
    race_occupy(&r, queue);
    fill_with_bare_patterns(queue, &r.result);
    race_confirm(&r);
    OK(lane_finish(queue));
    race_check_result(&r, "fills whose arguments were wiped after the call");
  }
}

CASE(P4, queued_fill_takes_its_arguments_at_the_call, PLUGIN, .entries = "fill", .needs = WEIR_CAP_NATIVE_QUEUES) {
  NEED_ENTRY(fill);
  on_target_device(wipe_arguments_of_pending_work);
}

static void copy_every_way(rig *on) {
  weir_memory kinds[3];
  size_t count = rig_memory_kinds(on, kinds);
  for (size_t pair = 0; pair < count * count; pair++) {
    sheet dst = new_sheet(on, kinds[pair / count]), src = new_sheet(on, kinds[pair % count]);
    OK(lane_copy(on->side, place_in(dst.block, 1001), place_in(src.block, 7), 2003));
    memcpy(dst.model + 1001, src.model + 7, 2003);
    OK(lane_finish(on->side));
    randomize(dst.model + 3101, 901);
    OK(lane_write(on->side, place_in(dst.block, 3101), dst.model + 3101, 901));
    sheet_check(&dst, 0, SHEET_SIZE, "the destination of a copy and an upload");
    sheet_check(&src, 3, SHEET_SIZE - 3, "the source of a copy");
    drop_sheet(&dst);
    drop_sheet(&src);
  }
}

CASE(P3, each_device_copies_between_its_kinds_of_memory, PLUGIN, .entries = "copy") { on_each_device(copy_every_way); }

static void copy_across(rig *near, rig *far) {
  if (!rigs_are_peers(near, far)) return;
  sheet own = new_sheet(near, WEIR_MEMORY_DEVICE), other = new_sheet(far, WEIR_MEMORY_DEVICE);
  sheet_copy(near->side, &other, &own, 5, 1001);
  sheet_copy(near->side, &own, &other, 2051, 1999);
  OK(lane_finish(near->side));
  sheet_check(&other, 0, SHEET_SIZE, "a copy that was pushed to a peer");
  sheet_check(&own, 0, SHEET_SIZE, "a copy that was pulled from a peer");
  drop_sheet(&own);
  drop_sheet(&other);
}

CASE(P1, either_device_makes_a_peer_copy_either_way, PLUGIN, .checks = "P3", .entries = "copy",
     .needs = WEIR_CAP_PEER_COPY, .needs_peer = true) {
  on_both_devices(copy_across);
}
