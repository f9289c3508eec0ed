/* P3, P4 and P14 near every power of two of each size, offset, extent and pitch, on a busy queue.
 *
 * A long transfer is known by windows, which lie across the places where a plugin would cut it into parts. Small copies
 * on the same queue give the windows their contents just before it, overwrite its source just after, and gather what it
 * wrote in a log. So one that runs early or late shows, as well as one that is wrong. */
#include "conformance/kit/pace.h"
#include "conformance/kit/rows.h"
#include "conformance/kit/site.h"
#include "conformance/kit/sparse.h"

enum { GUARD = 16, WHOLE = 4096, WINDOW = 256, CUTS = 8, MOST_WINDOWS = 64, NOISE = 16384, LOG = 131072 };
enum { BATCH = 16, BATCH_WINDOWS = 64, SLACK = 8192, SAMPLE = 7, SLOW_SAMPLE = 29 };

/* Past these, a power of two is visited once, and not three times. */
#define FINE_BYTES (4 * MIB)
#define MOST_BYTES (256 * MIB)

typedef enum store { DEVICE, SECOND, PINNED, UNIFIED, HOST, PEER, STORES } store;

/* A pattern's size makes it a fill. */
typedef struct route {
  const char *name;
  store to, from;
  size_t pattern_size;
  bool is_main; /* goes up to the largest size */
} route;

typedef struct window {
  size_t dst, src, size;
  size_t before, after; /* bytes beside it that must not change */
} window;

typedef struct sweep {
  site *in;
  lane queue;
  block stores[STORES], noise, log;
  uint8_t noise_model[NOISE], expected[LOG], seen[LOG];
  const route *way;
  bool strided;
  layout batch[BATCH];
  size_t batch_count, batch_windows, logged;
  pace time;       /* of this route */
  size_t overtime; /* layouts since that ran out */
} sweep;

static size_t smaller(size_t a, size_t b) { return a < b ? a : b; }

static size_t cut_step(size_t length) { return ((size_t)1 << (63 - __builtin_clzll(length))) / CUTS; }

static size_t add_windows_of_row(layout rows, size_t row, window *out) {
  size_t width = rows.extent.width, count = 0;
  size_t dst = row_offset(rows.dst, rows.extent, row), src = row_offset(rows.src, rows.extent, row);
  size_t step = width <= WHOLE ? width : cut_step(width), half = width <= WHOLE ? width : WINDOW / 2;
  for (size_t cut = 0, end = 0; end < width; cut = smaller(cut + step, width)) {
    size_t start = cut > end + half ? cut - half : end;
    end = smaller(cut + half, width);
    out[count++] = (window){.dst = dst + start, .src = src + start, .size = end - start};
  }
  bool is_last = row + 1 == rows.extent.rows * rows.extent.slices;
  out[0].before = row ? 0 : smaller(GUARD, dst);
  out[count - 1].after = is_last ? GUARD : smaller(GUARD, row_offset(rows.dst, rows.extent, row + 1) - dst - width);
  return count;
}

/* Of many rows, those on either side of each cut. No layout has many rows that are long. */
static size_t list_windows(layout rows, window out[MOST_WINDOWS]) {
  size_t all = rows.extent.rows * rows.extent.slices, step = all < 2 * (size_t)CUTS ? 1 : cut_step(all), count = 0;
  for (size_t row = 0; row < all;) {
    count += add_windows_of_row(rows, row, out + count);
    row = (row + 1) % step == 0 || row + 1 == all ? row + 1 : smaller(row / step * step + step - 1, all - 1);
  }
  return count;
}

static bool needs_idle(weir_place dst, weir_place src) {
  if (!target.plugin.queue_create || target.plugin.flags & WEIR_PLUGIN_QUEUES_HOST_COPIES) return false;
  return !dst.device || !src.device || (dst.memory == WEIR_MEMORY_PINNED && src.memory == WEIR_MEMORY_PINNED);
}

/* Where the queue cannot be busy for the transfer, the host reads and writes its own windows. */
static bool is_hosts(const sweep *self, weir_place place) {
  return !place.device && needs_idle(place, self->log.place);
}

static const uint8_t *stamp(sweep *self, weir_place place, size_t size) {
  size_t from = random_below(NOISE - size);
  if (is_hosts(self, place)) {
    memcpy(place.address, self->noise_model + from, size);
  } else {
    OK(lane_copy(self->queue, place, place_in(self->noise, from), size));
  }
  return self->noise_model + from;
}

static bool transfer(sweep *self, layout rows, const uint8_t *pattern) {
  const route *way = self->way;
  lane queue = self->queue;
  weir_place dst = place_in(self->stores[way->to], rows.dst.offset);
  weir_place src = place_in(self->stores[way->from], rows.src.offset);
  weir_plugin_rows given = {sizeof given, rows.extent, rows.dst.pitch, rows.src.pitch};
  bool alone = !way->pattern_size && needs_idle(dst, src);
  weir_status status = WEIR_OK;
  if (alone) OK(lane_finish(queue));
  if (way->pattern_size && (self->strided || way->pattern_size == LONGEST_PATTERN)) {
    given.src = (weir_pitch){0};
    status = ENTRY(fill_strided, queue.device, queue.queue, &dst, &given, pattern, way->pattern_size);
  } else if (way->pattern_size) {
    status = ENTRY(fill, queue.device, queue.queue, &dst, rows.extent.width, pattern, way->pattern_size);
  } else if (self->strided) {
    status = ENTRY(copy_strided, queue.device, queue.queue, &dst, &src, &given);
  } else {
    OK(lane_copy(queue, dst, src, rows.extent.width));
  }
  if (status != WEIR_UNSUPPORTED) OK(status);
  if (alone) OK(lane_finish(queue));
  return status == WEIR_OK;
}

static void add_transfer(sweep *self, layout rows) {
  window windows[MOST_WINDOWS];
  const uint8_t *sources[MOST_WINDOWS] = {0}, *earlier[MOST_WINDOWS];
  _Alignas(LONGEST_PATTERN) uint8_t pattern[LONGEST_PATTERN];
  block dst = self->stores[self->way->to], src = self->stores[self->way->from];
  size_t count = list_windows(rows, windows), width = self->way->pattern_size;
  random_pattern(pattern);
  for (size_t i = 0; i < count; i++) {
    window each = windows[i];
    if (!width) sources[i] = stamp(self, place_in(src, each.src), each.size);
    earlier[i] = stamp(self, place_in(dst, each.dst - each.before), each.before + each.size + each.after);
  }
  bool taken = transfer(self, rows, pattern);
  for (size_t i = count; i-- > 0 && !width;) {
    if (i == 0 || i + 1 == count) stamp(self, place_in(src, windows[i].src), windows[i].size);
  }
  for (size_t i = 0; i < count; i++) {
    window each = windows[i];
    weir_place place = place_in(dst, each.dst - each.before);
    size_t size = each.before + each.size + each.after;
    uint8_t *expected = self->expected + self->logged;
    memcpy(expected, earlier[i], size);
    for (size_t at = 0; at < each.size && taken; at++) {
      expected[each.before + at] = width ? pattern[(each.dst + at) % width] : sources[i][at];
    }
    if (is_hosts(self, place)) {
      memcpy(self->seen + self->logged, place.address, size);
    } else {
      OK(lane_copy(self->queue, place_in(self->log, self->logged), place, size));
    }
    self->logged += size;
  }
}

static void expect_logged(const sweep *self) {
  for (size_t i = 0, at = 0; i < self->batch_count; i++) {
    window windows[MOST_WINDOWS];
    layout rows = self->batch[i];
    for (size_t k = 0, count = list_windows(rows, windows); k < count; k++) {
      size_t size = windows[k].before + windows[k].size + windows[k].after;
      at += size;
      if (memcmp(self->expected + at - size, self->seen + at - size, size) == 0) continue;
      char what[2 * MIRROR_NOTE], plain[MIRROR_NOTE];
      (void)snprintf(plain, sizeof plain, "%s of %zu bytes to offset %zu", self->way->name, rows.extent.width,
                     rows.dst.offset);
      if (!self->way->pattern_size)
        (void)snprintf(plain + strlen(plain), sizeof plain - strlen(plain), " from offset %zu", rows.src.offset);
      (void)snprintf(what, sizeof what, "the bytes from offset %zu, after %s, between other work on its queue",
                     windows[k].dst - windows[k].before, self->strided ? layout_text(self->way->name, rows) : plain);
      expect_bytes(self->expected + at - size, self->seen + at - size, size, what);
    }
  }
}

static void run_batch(sweep *self) {
  ballast *weight = &self->in->weight;
  weir_place dst = self->stores[self->way->to].place, src = self->stores[self->way->from].place;
  while (self->batch_count && ballast_attempt(weight, needs_idle(dst, src) ? 0 : 200000 + 4000 * self->batch_windows)) {
    self->logged = 0;
    ballast_occupy(weight, self->queue);
    for (size_t i = 0; i < self->batch_count; i++) add_transfer(self, self->batch[i]);
    ballast_confirm(weight);
    OK(lane_finish(self->queue));
    if (!is_hosts(self, dst)) OK(lane_read(self->queue, self->seen, self->log.place, self->logged));
    expect_logged(self);
  }
  self->batch_count = self->batch_windows = 0;
}

/* Leaves out what the memory has no room for. A slow device gets a sample, so that it still comes to the far end. */
static void visit(sweep *self, layout rows) {
  window windows[MOST_WINDOWS];
  if (rows_reach(rows.dst, rows.extent) + GUARD > self->stores[self->way->to].size) return;
  if (rows_reach(rows.src, rows.extent) > self->stores[self->way->from].size) return;
  size_t count = list_windows(rows, windows);
  if (self->overtime || (!self->batch_count && !pace_allows(&self->time, 1))) {
    if (self->overtime++ % (device_is_slow() ? SLOW_SAMPLE : SAMPLE) && rows.extent.width <= FINE_BYTES) return;
  }
  self->batch[self->batch_count++] = rows;
  self->batch_windows += count + (rows.extent.width <= WHOLE ? count * rows.extent.width / 2048 : 0);
  if (self->batch_count == BATCH || self->batch_windows >= BATCH_WINDOWS) run_batch(self);
}

static size_t unit_of(const sweep *self) { return self->way->pattern_size ? self->way->pattern_size : 1; }

static layout one_row(size_t size, size_t dst, size_t src) {
  return (layout){{size, 1, 1}, {dst, {size, size}}, {src, {size, size}}};
}

/* Exact multiples of a part and sizes just past one take turns. */
static bool is_left_out(size_t size, size_t unit) {
  size_t power = (size_t)1 << (63 - __builtin_clzll(size));
  return size > FINE_BYTES + unit && size != power + (__builtin_ctzll(power) % 2 ? 0 : unit);
}

static void sweep_plainly(sweep *self) {
  size_t unit = unit_of(self), most = fitting_traffic(self->way->is_main ? MOST_BYTES : 2 * FINE_BYTES, 16);
  size_t turn = 0;
  FOR_NEAR_POWERS(count, MOST_BYTES / unit + 1) {
    visit(self, one_row(3 * (size_t)LONGEST_PATTERN, count * unit, 7));
    if (unit == 1) visit(self, one_row(3 * (size_t)LONGEST_PATTERN, 5, count));
  }
  run_batch(self);
  pace time = pace_of(MILLISECONDS(self->way->is_main ? 250 : 100));
  FOR_NEAR_POWERS(count, most / unit + 1) {
    size_t size = count * unit, skew = turn++ % 2;
    if (is_left_out(size, unit)) continue;
    if (size > FINE_BYTES && !pace_allows(&time, size)) break;
    visit(self, one_row(size, 256 + skew * unit, skew * 3));
    if (size > FINE_BYTES) run_batch(self);
  }
}

static layout box(weir_extent extent, size_t dst_row, size_t src_row, size_t slice_gap) {
  return (layout){extent, {256, {dst_row, extent.rows * dst_row + slice_gap}}, {0, {src_row, extent.rows * src_row}}};
}

static void sweep_rows(sweep *self) {
  size_t unit = unit_of(self), width = 3 * unit;
  pace time = pace_of(MILLISECONDS(100));
  FOR_NEAR_POWERS(count, 131073) {
    if (count > 256 && !pace_allows(&time, count + 4096)) break;
    if (count > 1) visit(self, box((weir_extent){width, count, 1}, width + unit, width + 2 * unit, 0));
    visit(self, box((weir_extent){width, 2, count}, width + unit, width, 2 * (width + unit)));
    if (count > 256) run_batch(self);
  }
  FOR_NEAR_POWERS(count, fitting_traffic(MOST_BYTES / 2, 2) / unit + 1) {
    size_t far = count * unit;
    if (far <= 2 * FINE_BYTES + unit && !is_left_out(far, unit))
      visit(self, box((weir_extent){far, 2, 1}, far + unit, far, 0));
    if (far < 2 * width) continue;
    visit(self, box((weir_extent){width, 2, 1}, far, width, 0));
    visit(self, box((weir_extent){width, 2, 2}, width, width, far - 2 * width));
    if (!self->way->pattern_size) visit(self, box((weir_extent){width, 2, 1}, width, far, 0));
  }
}

static void open_store(sweep *self, store which) {
  static const weir_memory kinds[STORES] = {[PINNED] = WEIR_MEMORY_PINNED, [UNIFIED] = WEIR_MEMORY_UNIFIED};
  static const size_t sizes[STORES] = {MOST_BYTES, MOST_BYTES, 4 * FINE_BYTES, 2 * FINE_BYTES, MOST_BYTES, 32 * MIB};
  if (self->stores[which].size || (which == PEER && !sites_reach_each_other(self->in))) return;
  if (which == PINNED && !device_has(WEIR_CAP_PINNED_MEMORY)) return;
  if (which == UNIFIED && !device_has(WEIR_CAP_UNIFIED_MEMORY)) return;
  /* ThreadSanitizer has to shadow every byte. */
  size_t size = fitting_bytes(UNDER_TSAN ? smaller(sizes[which], 8 * MIB) : sizes[which], 5) + SLACK;
  if (which == HOST) {
    self->stores[HOST] = (block){place_on_host(zeroed_bytes(size)), size};
  } else {
    OK(block_alloc(which == PEER ? &self->in->peer->on : &self->in->on, kinds[which], size, &self->stores[which]));
  }
}

/* After each route, since the host is far quicker to find pages that it has just been given back. */
static void close_stores(sweep *self) {
  for (store each = 0; each < STORES; each++) {
    if (each != HOST && self->stores[each].size) OK(block_free(self->stores[each]));
  }
  free(self->stores[HOST].place.address);
  memset(self->stores, 0, sizeof self->stores);
}

static void sweep_routes(site *here, const route *routes, size_t count, bool strided) {
  static sweep self;
  self = (sweep){.in = here, .queue = here->on.side, .strided = strided};
  randomize(self.noise_model, NOISE);
  OK(block_alloc(&here->on, WEIR_MEMORY_DEVICE, NOISE, &self.noise));
  OK(block_alloc(&here->on, WEIR_MEMORY_DEVICE, LOG, &self.log));
  OK(lane_write(self.queue, self.noise.place, self.noise_model, NOISE));
  for (self.way = routes; self.way < routes + count; self.way++) {
    bool in_rows = strided || self.way->pattern_size == LONGEST_PATTERN;
    if (self.way->pattern_size && !(in_rows ? !!target.plugin.fill_strided : !!target.plugin.fill)) continue;
    if (!self.way->pattern_size && strided && !target.plugin.copy_strided) continue;
    close_stores(&self);
    open_store(&self, self.way->to);
    if (!strided && self.way->is_main && self.stores[self.way->to].size)
      ask_for_huge_pages(self.stores[self.way->to].size);
    open_store(&self, self.way->from);
    if (!self.stores[self.way->to].size || !self.stores[self.way->from].size) continue;
    self.time = pace_of(MILLISECONDS(80));
    self.overtime = 0;
    if (strided) sweep_rows(&self);
    if (!strided) sweep_plainly(&self);
    run_batch(&self);
  }
  close_stores(&self);
  OK(block_free(self.noise));
  OK(block_free(self.log));
}

static const route copies[] = {
    {"a copy on the device", DEVICE, SECOND, .is_main = true},
    {"a copy from the host", DEVICE, HOST, .is_main = true},
    {"a copy to the host", HOST, DEVICE, .is_main = true},
    {"a copy from pinned memory", DEVICE, PINNED, .is_main = true},
    {"a copy to pinned memory", PINNED, DEVICE, .is_main = true},
    {"a copy from a peer", DEVICE, PEER, .is_main = true},
    {"a copy to a peer", PEER, DEVICE, .is_main = true},
    {"a copy from unified memory", DEVICE, UNIFIED, .is_main = false},
    {"a copy to unified memory", UNIFIED, DEVICE, .is_main = false},
};

static const route fills[] = {
    {"a fill, 1 wide,", DEVICE, DEVICE, 1, true},
    {"a fill, 8 wide,", DEVICE, DEVICE, 8, true},
    {"a fill, 16 wide,", DEVICE, DEVICE, 16, false},
    {"a fill, 4 wide,", DEVICE, DEVICE, 4, false},
    {"a fill, 2 wide,", DEVICE, DEVICE, 2, false},
    {"a fill of pinned memory", PINNED, PINNED, 4, false},
    {"a fill of unified memory", UNIFIED, UNIFIED, 2, false},
};

static void sweep_copies(site *here) { sweep_routes(here, copies, COUNT(copies), false); }
static void sweep_fills(site *here) { sweep_routes(here, fills, COUNT(fills), false); }

static void sweep_strided(site *here) {
  sweep_routes(here, copies, 3, true);
  sweep_routes(here, fills, 4, true);
}

CASE(P3, sweep_of_sizes_and_offsets_on_a_busy_queue, PLUGIN, .entries = "copy") { on_site(sweep_copies); }

CASE(P4, sweep_of_sizes_and_offsets_on_a_busy_queue, PLUGIN, .checks = "P5", .entries = "fill") {
  NEED_ENTRY(fill);
  on_site(sweep_fills);
}

CASE(P14, sweep_of_extents_and_pitches_on_a_busy_queue, PLUGIN, .entries = "copy_strided, fill_strided") {
  if (!target.plugin.fill_strided) NEED_ENTRY(copy_strided);
  on_site(sweep_strided);
}
