/* P14, by calling the strided entries directly. The core would redo a declined transfer, which hides what was done. */
#include "conformance/kit/race.h"
#include "conformance/kit/rows.h"

/* Laid out plainly, and in whole patterns of any size. */
static const layout layouts[] = {
    {{32, 4, 1}, {0, {64, 256}}, {0, {128, 512}}},      {{32, 4, 1}, {80, {32, 128}}, {16, {48, 192}}},
    {{32, 4, 3}, {16, {64, 384}}, {32, {48, 240}}},     {{32, 4, 3}, {16, {64, 384}}, {32, {64, 384}}},
    {{32, 4, 3}, {16, {32, 192}}, {32, {32, 160}}},     {{32, 4, 3}, {16, {48, 208}}, {32, {64, 320}}},
    {{32, 4, 3}, {16, {64, 320}}, {32, {48, 208}}},     {{48, 1, 5}, {1008, {48, 80}}, {2000, {64, 64}}},
    {{16, 2, 2}, {0, {1008, 3024}}, {16, {528, 1584}}},
};

/* The rows of one end, moved so that the last byte is the sheet's. */
static rows_end at_the_end(rows_end end, weir_extent extent) {
  end.offset += SHEET_SIZE - rows_reach(end, extent);
  return end;
}

/* The same shape, with an odd width and offsets, and odd pitches. */
static layout made_odd(layout rows) {
  rows.extent.width -= 3;
  rows.dst = (rows_end){rows.dst.offset + 1, {rows.dst.pitch.row - 1, rows.dst.pitch.slice - 1}};
  rows.src = (rows_end){rows.src.offset + 3, {rows.src.pitch.row - 3, rows.src.pitch.slice - 3}};
  return rows;
}

static bool was_taken(weir_status status) {
  if (status != WEIR_UNSUPPORTED) OK(status);
  return status == WEIR_OK;
}

/* Both wipe their arguments, which are valid during the call only. They return false if the plugin declined. */
static bool try_copy(lane queue, weir_place dst, weir_place src, layout rows) {
  weir_plugin_rows given = {sizeof given, rows.extent, rows.dst.pitch, rows.src.pitch};
  weir_status status = ENTRY(copy_strided, queue.device, queue.queue, &dst, &src, &given);
  explicit_bzero(&given, sizeof given);
  explicit_bzero(&dst, sizeof dst);
  explicit_bzero(&src, sizeof src);
  return was_taken(status);
}

static bool try_fill(lane queue, sheet *dst, layout rows, size_t pattern_size) {
  _Alignas(LONGEST_PATTERN) uint8_t pattern[LONGEST_PATTERN];
  random_pattern(pattern);
  weir_place place = place_in(dst->block, rows.dst.offset);
  weir_plugin_rows given = {.size = sizeof given, .extent = rows.extent, .dst = rows.dst.pitch};
  bool taken = was_taken(ENTRY(fill_strided, queue.device, queue.queue, &place, &given, pattern, pattern_size));
  if (taken) model_fill_rows(dst->model, rows, pattern, pattern_size);
  explicit_bzero(pattern, sizeof pattern);
  explicit_bzero(&given, sizeof given);
  explicit_bzero(&place, sizeof place);
  return taken;
}

static bool copy_between(lane queue, sheet *dst, const sheet *src, layout rows) {
  bool taken = try_copy(queue, place_in(dst->block, rows.dst.offset), place_in(src->block, rows.src.offset), rows);
  if (taken) model_copy_rows(dst->model, src->model, rows);
  return taken;
}

/* Checks the whole sheet, and gives it new contents. */
static void expect_whole_or_nothing(lane queue, sheet *dst, bool taken, const char *operation, layout rows) {
  char whole[64];
  (void)snprintf(whole, sizeof whole, "a %s%s", taken ? "" : "declined ", operation);
  OK(lane_finish(queue));
  sheet_check(dst, 0, SHEET_SIZE, layout_text(whole, rows));
  randomize(dst->model, SHEET_SIZE);
  OK(lane_write(dst->on->side, dst->block.place, dst->model, SHEET_SIZE));
}

/* Each layout as it is, made odd, and at the end of both sheets. */
enum { VARIANTS = 3 * COUNT(layouts) };

static layout variant(size_t index) {
  layout rows = layouts[index / 3];
  if (index % 3 == 2)
    return (layout){rows.extent, at_the_end(rows.dst, rows.extent), at_the_end(rows.src, rows.extent)};
  return index % 3 ? made_odd(rows) : rows;
}

static void copy_each_variant(lane queue, sheet *dst, const sheet *src) {
  for (size_t i = 0; i < VARIANTS; i++) {
    expect_whole_or_nothing(queue, dst, copy_between(queue, dst, src, variant(i)), "copy", variant(i));
  }
  sheet_check(src, 0, SHEET_SIZE, "the source of strided copies");
}

static void copy_between_kinds(rig *on) {
  weir_memory kinds[3];
  size_t count = rig_memory_kinds(on, kinds);
  for (size_t pair = 0; pair < count * count; pair++) {
    sheet dst = new_sheet(on, kinds[pair / count]), src = new_sheet(on, kinds[pair % count]);
    copy_each_variant(on->side, &dst, &src);
    drop_sheet(&dst);
    drop_sheet(&src);
  }
}

CASE(P14, copy_of_rows_is_exact_or_declined_whole, PLUGIN, .entries = "copy_strided") {
  NEED_ENTRY(copy_strided);
  on_each_device(copy_between_kinds);
}

static void copy_with_the_host(rig *on) {
  weir_memory kinds[3];
  for (size_t k = 0, count = rig_memory_kinds(on, kinds); k < count; k++) {
    sheet device = new_sheet(on, kinds[k]);
    for (size_t i = 0; i < VARIANTS; i++) {
      layout rows = variant(i);
      SCOPED_BYTES *host = random_bytes(SHEET_SIZE), *expected = zeroed_bytes(SHEET_SIZE);
      memcpy(expected, host, SHEET_SIZE);
      bool taken =
          try_copy(on->side, place_in(device.block, rows.dst.offset), place_on_host(host + rows.src.offset), rows);
      if (taken) model_copy_rows(device.model, expected, rows);
      expect_whole_or_nothing(on->side, &device, taken, "copy from the host", rows);
      taken = try_copy(on->side, place_on_host(host + rows.dst.offset), place_in(device.block, rows.src.offset), rows);
      if (taken) model_copy_rows(expected, device.model, rows);
      OK(lane_finish(on->side));
      expect_bytes(expected, host, SHEET_SIZE,
                   layout_text(taken ? "a copy to the host" : "a declined copy to the host", rows));
    }
    drop_sheet(&device);
  }
}

CASE(P14, host_copy_of_rows_is_exact_or_declined_whole, PLUGIN, .entries = "copy_strided") {
  NEED_ENTRY(copy_strided);
  on_target_device(copy_with_the_host);
}

static void copy_across(rig *near, rig *far) {
  if (!rigs_are_peers(near, far)) return;
  sheet own = new_sheet(near, WEIR_MEMORY_DEVICE), other = new_sheet(far, WEIR_MEMORY_DEVICE);
  copy_each_variant(near->side, &other, &own);
  copy_each_variant(near->side, &own, &other);
  drop_sheet(&own);
  drop_sheet(&other);
}

CASE(P14, peer_copy_of_rows_is_exact_or_declined_whole, PLUGIN, .entries = "copy_strided", .needs = WEIR_CAP_PEER_COPY,
     .needs_peer = true) {
  NEED_ENTRY(copy_strided);
  on_both_devices(copy_across);
}

static void copy_within_a_sheet(rig *on) {
  static const layout within[] = {{{16, 8, 1}, {16, {32, 256}}, {0, {32, 256}}},
                                  {{16, 8, 1}, {0, {64, 512}}, {16, {32, 256}}},
                                  {{16, 3, 4}, {96, {32, 192}}, {0, {32, 192}}},
                                  {{16, 3, 4}, {16, {32, 96}}, {0, {32, 192}}},
                                  {{5, 3, 2}, {2001, {7, 28}}, {3, {9, 27}}}};
  sheet both = new_sheet(on, WEIR_MEMORY_DEVICE);
  for (size_t i = 0; i < COUNT(within); i++) {
    bool taken = copy_between(on->side, &both, &both, within[i]);
    expect_whole_or_nothing(on->side, &both, taken, "copy within an allocation", within[i]);
  }
  drop_sheet(&both);
}

CASE(P14, rows_of_a_copy_may_interleave, PLUGIN, .entries = "copy_strided") {
  NEED_ENTRY(copy_strided);
  on_target_device(copy_within_a_sheet);
}

static void fill_with_each_pattern(lane queue, sheet *dst, layout rows) {
  size_t lengths = rows.extent.width | rows.dst.offset | rows.dst.pitch.row | rows.dst.pitch.slice;
  bool is_single = rows.extent.rows * rows.extent.slices == 1;
  for (size_t size = is_single ? LONGEST_PATTERN : 1; size <= LONGEST_PATTERN && lengths % size == 0; size *= 2) {
    char operation[32];
    (void)snprintf(operation, sizeof operation, "fill, %zu wide,", size);
    expect_whole_or_nothing(queue, dst, try_fill(queue, dst, rows, size), operation, rows);
  }
}

static void fill_each_kind(rig *on) {
  weir_memory kinds[3];
  for (size_t k = 0, count = rig_memory_kinds(on, kinds); k < count; k++) {
    sheet dst = new_sheet(on, kinds[k]);
    for (size_t i = 0; i < VARIANTS; i++) fill_with_each_pattern(on->side, &dst, variant(i));
    /* Multiples of one size of pattern and of no larger, and then single rows. */
    for (size_t n = 2; n <= 8; n *= 2) {
      fill_with_each_pattern(on->side, &dst, (layout){.extent = {3 * n, 3, 2}, .dst = {n, {5 * n, 17 * n}}});
    }
    for (size_t width = 16; width < SHEET_SIZE; width = 3 * width + 32) {
      fill_with_each_pattern(on->side, &dst,
                             (layout){.extent = {width, 1, 1}, .dst = {SHEET_SIZE - width, {width, width}}});
    }
    drop_sheet(&dst);
  }
}

CASE(P14, fill_of_rows_is_exact_or_declined_whole, PLUGIN, .entries = "fill_strided") {
  NEED_ENTRY(fill_strided);
  on_each_device(fill_each_kind);
}

static void queue_rows_behind_busy_work(rig *on) {
  SCOPED_LANE queue = new_lane(on);
  for (race r = race_begin(on); race_next(&r);) {
    race_produce(&r, queue);
    for (size_t i = 0; i < COUNT(layouts); i++) {
      if (target.plugin.copy_strided) copy_between(queue, &r.result, &r.middle, layouts[i]);
      if (target.plugin.fill_strided) try_fill(queue, &r.middle, layouts[i], (size_t)1 << i % 5);
    }
    race_confirm(&r);
    OK(lane_finish(queue));
    race_check_result(&r, "strided copies behind busy work, whose arguments were wiped after the call");
    sheet_check(&r.middle, 0, SHEET_SIZE, "strided fills behind busy work, whose arguments were wiped after the call");
  }
}

CASE(P14, queued_rows_keep_their_order_and_their_arguments, PLUGIN, .checks = "P5",
     .entries = "copy_strided, fill_strided", .needs = WEIR_CAP_NATIVE_QUEUES) {
  if (!target.plugin.fill_strided) NEED_ENTRY(copy_strided);
  on_target_device(queue_rows_behind_busy_work);
}
