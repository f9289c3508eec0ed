/* Strided transfers move exactly the bytes of their rows (M11). */
#include <sys/mman.h>
#include <unistd.h>

#include "conformance/kit/rows.h"

#define BY_ROWS PLUGIN, .checks = "P3, P4, P14", .entries = "copy_strided, fill_strided, copy, fill"

enum { ROOM = 20000 };

static void move_each(weir_stream stream, mirror *dst, const mirror *src, const layout *layouts, size_t count) {
  for (size_t i = 0; i < count; i++) move_rows_every_way(stream, dst, src, layouts[i]);
  mirror_check(stream, src);
}

static void move_on_device(const layout *layouts, size_t count) {
  SCOPED_STREAM stream = new_stream();
  SCOPED_MIRROR dst = new_mirror(ROOM), src = new_mirror(ROOM);
  move_each(stream, &dst, &src, layouts, count);
}

CASE(M11, moves_rows, BY_ROWS) {
  static const layout layouts[] = {
      {{64, 4, 1}, {0, {256, 0}}, {0, {512, 0}}},
      {{48, 5, 1}, {32, {80, 0}}, {16, {48, 0}}},
      {{48, 5, 1}, {32, {48, 0}}, {16, {80, 0}}},
      {{48, 5, 1}, {32, {48, 0}}, {16, {48, 0}}},
      {{1, 300, 1}, {5, {3, 0}}, {2, {7, 0}}},
      {{37, 11, 1}, {1, {38, 0}}, {259, {41, 0}}},
      {{4097, 3, 1}, {3, {4099, 0}}, {7, {5001, 0}}},
      {{16, 9, 1}, {1000, {64, 0}}, {3000, {32, 0}}}, /* the offsets are many pitches */
      {{32, 9, 1}, {48, {64, 0}}, {40, {48, 0}}},     /* the rows cross multiples of their pitch */
  };
  move_on_device(layouts, COUNT(layouts));
}

CASE(M11, moves_slices, BY_ROWS) {
  static const layout layouts[] = {
      {{32, 4, 3}, {0, {64, 512}}, {0, {128, 640}}},
      {{32, 4, 3}, {16, {64, 256}}, {32, {48, 192}}}, /* no gap between slices */
      {{32, 4, 3}, {16, {64, 256}}, {32, {48, 240}}}, /* none at one end */
      {{32, 4, 3}, {16, {32, 160}}, {32, {32, 192}}}, /* no gap between rows */
      {{32, 4, 3}, {16, {32, 160}}, {32, {48, 192}}},
      {{32, 4, 3}, {16, {32, 128}}, {32, {32, 128}}}, /* no gap at all */
      {{32, 4, 3}, {16, {48, 208}}, {32, {64, 272}}}, /* slices that are no whole number of rows */
      {{32, 4, 3}, {16, {48, 240}}, {32, {64, 272}}},
      {{32, 4, 3}, {16, {64, 224}}, {32, {48, 176}}}, /* a slice begins where the last row of another ends */
      {{7, 5, 6}, {3, {9, 47}}, {1, {11, 61}}},
      {{16, 2, 40}, {0, {32, 80}}, {0, {48, 112}}},
      {{16, 3, 2}, {5000, {32, 128}}, {7000, {64, 256}}},
  };
  move_on_device(layouts, COUNT(layouts));
}

CASE(M11, ignores_the_pitch_of_a_dimension_of_1, BY_ROWS) {
  static const layout layouts[] = {
      {{48, 1, 1}, {16, {0, 0}}, {3, {0, 0}}},          {{48, 1, 1}, {16, {SIZE_MAX, 1}}, {3, {1, SIZE_MAX}}},
      {{48, 3, 1}, {16, {64, SIZE_MAX}}, {3, {50, 1}}}, {{48, 3, 1}, {16, {64, 1}}, {3, {50, SIZE_MAX}}},
      {{48, 1, 3}, {16, {SIZE_MAX, 64}}, {3, {1, 50}}}, {{48, 1, 3}, {16, {0, 64}}, {3, {SIZE_MAX, 50}}},
  };
  move_on_device(layouts, COUNT(layouts));
}

CASE(M11, transposes_rows_and_slices, BY_ROWS) {
  static const layout layouts[] = {
      {{16, 5, 7}, {0, {16, 80}}, {0, {112, 16}}},   {{16, 5, 7}, {0, {112, 16}}, {0, {16, 80}}},
      {{16, 5, 7}, {16, {256, 32}}, {3, {200, 24}}}, {{4, 33, 17}, {4, {4, 132}}, {8, {68, 4}}},
      {{1, 19, 23}, {1, {47, 2}}, {2, {1, 19}}},
  };
  move_on_device(layouts, COUNT(layouts));
}

CASE(M11, source_may_repeat_and_overlap_itself, BY_ROWS) {
  static const layout layouts[] = {
      {{24, 7, 1}, {8, {24, 0}}, {5, {0, 0}}},     {{24, 7, 3}, {8, {40, 320}}, {5, {0, 0}}},
      {{24, 7, 3}, {8, {40, 320}}, {5, {0, 100}}}, {{24, 7, 3}, {8, {24, 168}}, {5, {24, 0}}},
      {{24, 7, 3}, {8, {40, 320}}, {5, {30, 0}}},  {{24, 7, 3}, {8, {40, 320}}, {5, {1, 2}}},
      {{24, 7, 3}, {8, {40, 320}}, {5, {24, 24}}}, {{1, 100, 1}, {8, {1, 0}}, {5, {0, 0}}},
  };
  move_on_device(layouts, COUNT(layouts));
}

CASE(M11, fills_rows_with_each_pattern_at_each_alignment, BY_ROWS) {
  enum { CELL = 512 };
  SCOPED_STREAM stream = new_stream();
  SCOPED_MIRROR dst = new_mirror((size_t)LONGEST_PATTERN * CELL);
  for (size_t size = 1; size <= LONGEST_PATTERN; size *= 2) {
    /* Each row starts the pattern anew, also where one pitch alone is no multiple of it. */
    const weir_pitch pitches[] = {{64, 240}, {3 * size + 1, 240}, {64, 241}, {3 * size + size / 2, 200}};
    for (size_t p = 0; p < COUNT(pitches); p++) {
      for (size_t i = 0; i < LONGEST_PATTERN; i++) {
        mirror_fill_rows(stream, &dst, (layout){.extent = {3 * size, 3, 2}, .dst = {i * CELL + i, pitches[p]}}, size);
      }
      mirror_check(stream, &dst);
    }
  }
}

/* For the cases that vary the memory. One suits any driver, and the other has nothing in line. */
static const layout mixed[] = {{{32, 5, 3}, {64, {64, 384}}, {128, {48, 288}}},
                               {{13, 4, 2}, {3, {17, 71}}, {5, {29, 131}}}};

static void move_between_kinds(weir_device mover, weir_device to, weir_device from) {
  SCOPED_STREAM stream = stream_on(mover);
  weir_memory kinds[3];
  size_t count = memory_kinds(kinds);
  for (size_t pair = 0; pair < count * count; pair++) {
    SCOPED_MIRROR dst = mirror_in(to, kinds[pair / count], 2 * KIB),
                  src = mirror_in(from, kinds[pair % count], 2 * KIB);
    move_each(stream, &dst, &src, mixed, COUNT(mixed));
  }
}

CASE(M11, moves_rows_between_every_kind_of_memory, BY_ROWS) {
  move_between_kinds(target.device, target.device, target.device);
}

CASE(M11, moves_rows_to_from_and_within_a_peer, BY_ROWS, .needs_peer = true) {
  move_between_kinds(target.device, target.peer, target.device);
  move_between_kinds(target.device, target.device, target.peer);
  move_between_kinds(target.device, target.peer, target.peer);
}

CASE(M11, moves_rows_between_backends_on_a_stream_of_either, BY_ROWS) {
  const weir_device both[] = {target.device, other_backend()};
  for (size_t way = 1; way < 7; way++) move_between_kinds(both[way & 1], both[way >> 1 & 1], both[way >> 2]);
}

CASE(M11, moves_rows_of_wrapped_memory_and_through_pinned_addresses, PLUGIN, .checks = "P13, P14",
     .entries = "wrap, copy_strided, fill_strided") {
  SCOPED_STREAM stream = new_stream();
  SCOPED_BYTES *host = zeroed_bytes(2 * KIB + 3);
  witness released;
  SCOPED_MIRROR wrapped = mirror_of(witness_wrap(&released, host + 3, 2 * KIB)), device = new_mirror(2 * KIB);
  SCOPED_MIRROR pinned = mirror_in(target.device, WEIR_MEMORY_PINNED, 2 * KIB);
  move_each(stream, &wrapped, &device, mixed, COUNT(mixed));
  move_each(stream, &device, &wrapped, mixed, COUNT(mixed));
  mirror *const named[] = {&wrapped, &pinned};
  for (size_t i = 0; i < COUNT(named) * COUNT(mixed); i++) {
    mirror *near = named[i % 2];
    mirror_upload(stream, near, 0, near->size);
    OK(upload_rows(stream, device.buffer, address_of(near->buffer), mixed[i / 2]));
    model_copy_rows(device.model, near->model, mixed[i / 2]);
    OK(download_rows(stream, address_of(near->buffer), device.buffer, mixed[i / 2]));
    model_copy_rows(near->model, device.model, mixed[i / 2]);
    expect_contents(stream, device.buffer, 0, device.model, device.size, "rows uploaded from a buffer's address");
    expect_bytes(near->model, address_of(near->buffer), near->size, "rows downloaded to a buffer's address");
  }
  OK(weir_buffer_release(wrapped.buffer));
  EXPECT_CALLBACK(WEIR_OK, &released);
}

CASE(M11, last_row_may_end_with_its_buffer, BY_ROWS) {
  /* No buffer has room for the gap after its last row, nor for the rest of its last slice. */
  static const layout layouts[] = {{{16, 3, 1}, {0, {2040, 0}}, {0, {4088, 0}}},
                                   {{16, 2, 2}, {0, {1024, 3072}}, {0, {512, 2048}}},
                                   {{16, 2, 2}, {0, {16, 4064}}, {0, {16, 4064}}},
                                   {{5, 3, 2}, {7, {300, 1001}}, {9, {7, 700}}}};
  SCOPED_STREAM stream = new_stream();
  weir_memory kinds[3];
  for (size_t k = 0, count = memory_kinds(kinds); k < count; k++) {
    for (size_t i = 0; i < COUNT(layouts); i++) {
      SCOPED_MIRROR dst = mirror_in(target.device, kinds[k], rows_reach(layouts[i].dst, layouts[i].extent));
      SCOPED_MIRROR src = new_mirror(rows_reach(layouts[i].src, layouts[i].extent));
      move_rows_every_way(stream, &dst, &src, layouts[i]);
    }
  }
}

CASE(M11, copies_within_one_buffer, BY_ROWS) {
  static const layout layouts[] = {
      {{16, 9, 1}, {16, {32, 0}}, {0, {32, 0}}}, /* each row to the gap after it */
      {{16, 9, 1}, {0, {32, 0}}, {16, {32, 0}}},     {{1, 200, 1}, {1, {2, 0}}, {0, {2, 0}}},
      {{16, 9, 1}, {16, {64, 0}}, {0, {32, 0}}},     /* with pitches that differ */
      {{16, 3, 4}, {96, {32, 192}}, {0, {32, 192}}}, /* each slice to the gap after it */
      {{16, 3, 4}, {16, {32, 96}}, {0, {32, 192}}},  {{16, 9, 2}, {2000, {40, 400}}, {3, {24, 240}}}, /* far apart */
      {{16, 9, 1}, {16, {16, 0}}, {0, {0, 0}}}, /* the first row to all others */
      {{3, 4, 4}, {3, {6, 24}}, {0, {24, 6}}},
  };
  SCOPED_STREAM stream = new_stream();
  weir_memory kinds[3];
  for (size_t k = 0, count = memory_kinds(kinds); k < count; k++) {
    SCOPED_MIRROR both = mirror_in(target.device, kinds[k], 4 * KIB);
    for (size_t i = 0; i < COUNT(layouts); i++) {
      mirror_upload(stream, &both, 0, both.size);
      mirror_copy_rows(stream, &both, &both, layouts[i]);
      mirror_check(stream, &both);
    }
  }
}

CASE(M11, moves_more_rows_than_a_drivers_queue_holds, BY_ROWS) {
  const layout rows = {{3, 50, fitting_repeats(50, 200)}, {1, {5, 251}}, {2, {4, 203}}};
  move_on_device(&rows, 1);
}

/* A driver's grid, or its count of rows, may have only 16 bits. */
enum { MANY = 65600 };

/* Not of ordinary host memory, where a plugin that goes by rows may take a round trip for each. */
CASE(M11, copies_and_fills_more_rows_than_16_bits_count, BY_ROWS) {
  /* Where the core makes a command of each row, their number is nothing to the plugin. */
  const layout rows = {
      {3, target.plugin.copy_strided && target.plugin.fill_strided ? MANY : fitting_repeats(MANY, 1), 1},
      {1, {5, 0}},
      {2, {4, 0}}};
  SCOPED_STREAM stream = new_stream();
  SCOPED_MIRROR dst = new_mirror(6 * (size_t)MANY), src = new_mirror(dst.size);
  mirror_copy_rows(stream, &dst, &src, rows);
  mirror_check(stream, &dst);
  if (!target.plugin.fill_strided) return;
  mirror_fill_rows(stream, &dst, rows, 1);
  mirror_check(stream, &dst);
}

CASE(M11, copies_more_slices_than_16_bits_count, BY_ROWS) {
  NEED_ENTRY(copy_strided);
  SCOPED_STREAM stream = new_stream();
  SCOPED_MIRROR dst = new_mirror(8 * (size_t)MANY), src = new_mirror(dst.size);
  mirror_copy_rows(stream, &dst, &src, (layout){{1, 2, MANY}, {0, {2, 6}}, {1, {2, 8}}});
  mirror_check(stream, &dst);
}

/* Each is more than one part of a staged copy: by its slices, by its rows, or in a single row. */
static void move_large_rows(weir_device to) {
  size_t unit = fitting_mebibyte(3, 6), part = MIB / unit;
  const layout layouts[] = {{{4112, 90 / part, 7}, {16, {4128, 400000 / part / 16 * 16}}, {3, {4113, 380001 / part}}},
                            {{10007, 290 / part, 1}, {1, {10009, 0}}, {2, {10008, 0}}},
                            {{unit + 4099, 2, 1}, {7, {unit + 5001, 0}}, {5, {unit + 4100, 0}}}};
  SCOPED_STREAM stream = new_stream();
  SCOPED_MIRROR dst = mirror_in(to, WEIR_MEMORY_DEVICE, 3 * unit), src = new_mirror(3 * unit);
  move_each(stream, &dst, &src, layouts, COUNT(layouts));
}

CASE(M11, moves_large_rows, BY_ROWS) { move_large_rows(target.device); }
CASE(M11, moves_large_rows_to_a_peer, BY_ROWS, .needs_peer = true) { move_large_rows(target.peer); }
CASE(M11, moves_large_rows_to_another_backend, BY_ROWS) { move_large_rows(other_backend()); }

/* Often none, so that dimensions can merge. */
static size_t random_gap(size_t unit) { return random_below(3) ? random_below(6) * unit : 0; }

static rows_end random_destination(weir_extent extent, size_t unit) {
  bool transposed = !random_below(5);
  size_t inner = extent.width + random_gap(unit), count = transposed ? extent.slices : extent.rows;
  size_t outer =
      random_below(2) ? (count + random_below(2)) * inner : (count - 1) * inner + extent.width + random_gap(unit);
  return (rows_end){random_below(40) * unit, {transposed ? outer : inner, transposed ? inner : outer}};
}

static layout random_layout(void) {
  size_t unit = (size_t)1 << random_below(5);
  weir_extent extent = {(1 + random_below(9)) * unit, 1 + random_below(7), 1 + random_below(4)};
  layout rows = {extent, random_destination(extent, random_below(4) ? unit : 1), random_destination(extent, unit)};
  if (!random_below(5)) rows.src.pitch.row = random_gap(1);
  if (!random_below(5)) rows.src.pitch.slice = random_gap(unit);
  return rows;
}

CASE(M11, random_layouts_match_plain_loops, BY_ROWS) {
  SCOPED_STREAM stream = new_stream();
  weir_memory kinds[3];
  size_t count = memory_kinds(kinds);
  weir_device peer = optional_peer();
  for (int round = 0; round < 12; round++) {
    SCOPED_MIRROR dst = mirror_in(round % 4 == 3 && peer.id ? peer : target.device, kinds[random_below(count)], ROOM);
    SCOPED_MIRROR src = mirror_in(target.device, kinds[random_below(count)], ROOM);
    for (size_t i = 0; i < fitting_repeats(12, 700); i++) move_rows_every_way(stream, &dst, &src, random_layout());
  }
}

CASE(M11, host_memory_between_rows_is_not_touched, BY_ROWS) {
  /* Each row fills a page, and the pages around it fault. */
  size_t page = (size_t)getpagesize();
  const rows_end spread = {page, {2 * page, 6 * page}}, packed = {1, {page, 2 * page + 3}};
  const weir_extent extent = {page, 2, 2};
  size_t size = rows_reach(spread, extent) + page;
  uint8_t *host = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  EXPECT(host != MAP_FAILED, "the host cannot map %zu bytes", size);
  for (size_t i = 0; i < 4; i++)
    EXPECT_EQUAL(0, mprotect(host + row_offset(spread, extent, i), page, PROT_READ | PROT_WRITE));
  SCOPED_STREAM stream = new_stream();
  SCOPED_MIRROR src = new_mirror(5 * page), dst = new_mirror(5 * page);
  OK(download_rows(stream, host, src.buffer, (layout){extent, spread, packed}));
  OK(upload_rows(stream, dst.buffer, host, (layout){extent, packed, spread}));
  model_copy_rows(dst.model, src.model, (layout){extent, packed, packed});
  expect_contents(stream, dst.buffer, 0, dst.model, dst.size, "rows that went through pages with others between");
  munmap(host, size);
}

CASE(M11, streams_write_interleaved_rows_at_once, BY_ROWS) {
  /* A transfer that reads its gaps and writes them back would undo the other stream's work. */
  enum { ROWS = 64, PITCH = 8192 };
  SCOPED_STREAM first = new_stream(), second = new_stream();
  SCOPED_MIRROR dst = new_mirror((size_t)ROWS * PITCH), src = new_mirror(dst.size);
  for (size_t round = 0; round < 12; round++) {
    SCOPED_EVENT hold = hold_stream(first);
    OK(weir_stream_wait_event(second, hold));
    for (size_t half = 0; half < 2; half++) {
      const layout rows = {{PITCH / 2, ROWS, 1}, {half * PITCH / 2, {PITCH, 0}}, {round, {PITCH, 0}}};
      weir_stream stream = half ? second : first;
      if (round % 3 == 0) mirror_fill_rows(stream, &dst, rows, LONGEST_PATTERN);
      if (round % 3 == 1) mirror_copy_rows(stream, &dst, &src, rows);
      if (round % 3 == 2) mirror_upload_rows(stream, &dst, src.noise, rows);
    }
    LET_GO(hold);
    FINISH(second);
    mirror_check(first, &dst);
  }
}

/* Each step reads what the one before wrote, and the one after overwrites it. */
static void relay_rows(weir_stream stream, trial *t, uint8_t *host, uint8_t *host_model) {
  const layout rows = {{48, 6, 3}, {16, {64, 512}}, {16, {64, 512}}};
  mirror_copy_all(stream, &t->middle, &t->source);
  mirror_copy_rows(stream, &t->result, &t->middle, rows);
  mirror_fill_rows(stream, &t->middle, mixed[0], LONGEST_PATTERN);
  mirror_copy_rows(stream, &t->pinned, &t->middle, rows);
  mirror_fill_rows(stream, &t->middle, mixed[0], 4);
  mirror_copy_rows(stream, &t->source, &t->pinned, mixed[0]);
  OK(download_rows(stream, host, t->source.buffer, rows));
  model_copy_rows(host_model, t->source.model, rows);
  mirror_fill(stream, &t->source, 0, 2 * KIB, 8);
  OK(upload_rows(stream, t->middle.buffer, host, mixed[1]));
  model_copy_rows(t->middle.model, host_model, mixed[1]);
  mirror_copy(stream, &t->result, 2 * KIB, &t->middle, 0, 2 * KIB);
}

CASE(M11, rows_keep_their_place_behind_busy_work, PLUGIN, .checks = "P5, P14",
     .entries = "copy_strided, fill_strided") {
  SCOPED_STREAM stream = new_stream();
  for (trial t = trial_begin(); trial_next(&t);) {
    uint8_t host[2 * KIB] = {0}, host_model[2 * KIB] = {0};
    trial_occupy(&t, stream);
    relay_rows(stream, &t, host, host_model);
    trial_confirm(&t);
    mirror_check(stream, &t.result);
    mirror_check(stream, &t.source);
    mirror_check(stream, &t.pinned);
    expect_bytes(host_model, host, sizeof host, "rows that were downloaded behind busy work");
  }
}

CASE(M11, each_transfer_is_one_operation_and_waits_for_a_hold, CORE) {
  const layout rows = {{4, 30, 3}, {0, {6, 200}}, {1, {5, 170}}};
  SCOPED_STREAM stream = described_stream((weir_stream_desc){.max_pending = 8}), other = new_stream();
  SCOPED_MIRROR uploaded = new_mirror(KIB), copied = new_mirror(KIB), filled = new_mirror(KIB), src = new_mirror(KIB);
  uint8_t sent[KIB] = {0}, seen[KIB] = {0}, expected[KIB] = {0};
  SCOPED_EVENT hold = hold_stream(stream);
  uint64_t before = stream_info(stream).pending_operations;
  OK(upload_rows(stream, uploaded.buffer, sent, rows));
  OK(copy_rows(stream, copied.buffer, src.buffer, rows));
  OK(download_rows(stream, seen, src.buffer, rows));
  OK(fill_rows(stream, filled.buffer, rows, "weir", 4));
  EXPECT_EQUAL(before + 4, stream_info(stream).pending_operations);
  EXPECT_PENDING(stream);
  mirror_check(other, &filled);
  randomize(sent, sizeof sent);
  mirror_upload(other, &src, 0, KIB);
  FINISH(other);
  LET_GO(hold);
  model_copy_rows(uploaded.model, sent, rows);
  model_copy_rows(copied.model, src.model, rows);
  model_copy_rows(expected, src.model, rows);
  model_fill_rows(filled.model, rows, (const uint8_t *)"weir", 4);
  expect_contents(stream, uploaded.buffer, 0, uploaded.model, KIB, "an upload of rows that changed behind a hold");
  expect_contents(stream, copied.buffer, 0, copied.model, KIB, "a copy of rows that changed behind a hold");
  expect_contents(stream, filled.buffer, 0, filled.model, KIB, "a fill of rows behind a hold");
  expect_bytes(expected, seen, KIB, "a download of rows that changed behind a hold");
}
