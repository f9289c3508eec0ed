/* A plugin may remember what it did last, and leave out a fill, an upload or a barrier that seems needless. So these
 * cases do a piece of work, disturb its memory in each possible way, and do the very same work again. */
#include "conformance/kit/pace.h"
#include "conformance/kit/rows.h"

/* There are two of most, so that a disturbance has a source of its own. */
typedef enum spot {
  DEVICE_1,
  DEVICE_2,
  DEVICE_3,
  PINNED_1,
  PINNED_2,
  HOST_1,
  HOST_2,
  UNIFIED,
  FAR_1,
  FAR_2,
  SPOTS
} spot;

static const char *const spot_names[SPOTS] = {"device", "device", "device",  "pinned",   "pinned",
                                              "host",   "host",   "unified", "a peer's", "a peer's"};

typedef enum verb { COPY, COPY_ROWS, FILL, FILL_ROWS, MIX, HOST_WRITES, HOST_FLIPS, READ, RENEW } verb;

static const char *const verb_names[] = {"a copy",
                                         "a strided copy",
                                         "a fill",
                                         "a strided fill",
                                         "a launch",
                                         "a write by the host",
                                         "a change of one byte by the host",
                                         "a read",
                                         "a release and an allocation"};

typedef struct deed {
  verb verb;
  spot dst, src; /* with no source they are the same */
  size_t width;
  uint64_t pattern[2];
} deed;

#define RANDOM_BYTES \
  { UINT64_C(0x8f1d3b5977a5c3e1), UINT64_C(0x2b4d6f81a3c5e709) }

/* Drivers have paths of their own for clears, and some take a pattern for a floating-point number. */
static const deed works[] = {
    {COPY, DEVICE_1, DEVICE_2, 0, {0}},
    {COPY, DEVICE_1, PINNED_1, 0, {0}},
    {COPY, DEVICE_1, HOST_1, 0, {0}},
    {COPY, DEVICE_1, UNIFIED, 0, {0}},
    {COPY, DEVICE_1, FAR_1, 0, {0}},
    {COPY, PINNED_1, DEVICE_2, 0, {0}},
    {COPY, HOST_1, DEVICE_2, 0, {0}},
    {COPY, UNIFIED, DEVICE_2, 0, {0}},
    {COPY, FAR_1, DEVICE_2, 0, {0}},
    {COPY_ROWS, DEVICE_1, DEVICE_2, 0, {0}},
    {COPY_ROWS, DEVICE_1, HOST_1, 0, {0}},
    {COPY_ROWS, HOST_1, DEVICE_2, 0, {0}},
    {FILL, DEVICE_1, DEVICE_1, 1, {0}},
    {FILL, DEVICE_1, DEVICE_1, 4, {0}},
    {FILL, DEVICE_1, DEVICE_1, 1, {0xff}},
    {FILL, DEVICE_1, DEVICE_1, 4, {0x7fa00001}},
    {FILL, DEVICE_1, DEVICE_1, 4, {0x80000000}},
    {FILL, DEVICE_1, DEVICE_1, 8, {UINT64_C(0xfff4000000000001)}},
    {FILL, DEVICE_1, DEVICE_1, 8, {1}},
    {FILL, DEVICE_1, DEVICE_1, 16, RANDOM_BYTES},
    {FILL, PINNED_1, PINNED_1, 2, {0}},
    {FILL_ROWS, DEVICE_1, DEVICE_1, 1, {0}},
    {FILL_ROWS, DEVICE_1, DEVICE_1, 8, RANDOM_BYTES},
    {FILL_ROWS, DEVICE_1, DEVICE_1, 4, {0x7fa00001}},
    {MIX, DEVICE_1, DEVICE_2, 0, RANDOM_BYTES},
    {MIX, DEVICE_1, PINNED_1, 0, RANDOM_BYTES},
};

/* Each gets the work's destination or source for its own destination. */
static const deed disturbances[] = {
    {COPY, 0, DEVICE_3, 0, {0}},        {COPY, 0, HOST_2, 0, {0}},           {COPY, 0, PINNED_2, 0, {0}},
    {COPY, 0, FAR_2, 0, {0}},           {COPY_ROWS, 0, DEVICE_3, 0, {0}},    {COPY_ROWS, 0, HOST_2, 0, {0}},
    {FILL, 0, DEVICE_3, 2, {0x1d5b}},   {FILL_ROWS, 0, DEVICE_3, 4, {0x3c}}, {MIX, 0, DEVICE_3, 0, {77}},
    {HOST_WRITES, 0, DEVICE_3, 0, {0}}, {HOST_FLIPS, 0, DEVICE_3, 0, {0}},   {READ, 0, DEVICE_3, 0, {0}},
    {RENEW, 0, DEVICE_3, 0, {0}},
};

typedef struct stage {
  size_t size;
  bool scalars; /* plain work is on 8 bytes in the middle, which a disturbance encloses */
  weir_buffer buffers[SPOTS];
  uint8_t *addresses[SPOTS]; /* where the host can reach them */
  uint8_t *models[SPOTS];    /* NULL where the device has no such memory */
  mirror noise;
  weir_buffer busy_work;
  weir_stream streams[3]; /* the last is on the peer, if there is one */
  weir_module module;
} stage;

static bool is_host(spot which) { return which == HOST_1 || which == HOST_2; }

static void allocate(stage *self, spot which) {
  weir_memory kind = which == UNIFIED                         ? WEIR_MEMORY_UNIFIED
                     : which == PINNED_1 || which == PINNED_2 ? WEIR_MEMORY_PINNED
                                                              : WEIR_MEMORY_DEVICE;
  weir_device device = which >= FAR_1 ? optional_peer() : target.device;
  if (!device.id || (which == UNIFIED && !device_has(WEIR_CAP_UNIFIED_MEMORY))) return;
  if (!self->models[which]) self->models[which] = zeroed_bytes(self->size);
  if (is_host(which)) {
    self->addresses[which] = zeroed_bytes(self->size);
    return;
  }
  self->buffers[which] = buffer_of(device, kind, self->size);
  if (kind != WEIR_MEMORY_DEVICE || device_info(device).capabilities & WEIR_CAP_HOST_ACCESS)
    self->addresses[which] = address_of(self->buffers[which]);
}

static void refresh(stage *self, spot which) {
  size_t from = random_below(self->noise.size - self->size);
  memcpy(self->models[which], self->noise.model + from, self->size);
  if (is_host(which)) memcpy(self->addresses[which], self->models[which], self->size);
  if (!is_host(which)) OK(weir_copy(self->streams[0], self->buffers[which], 0, self->noise.buffer, from, self->size));
}

static stage new_stage(size_t size) {
  stage self = {.size = size, .noise = new_mirror(size + 4 * KIB), .streams = {new_stream(), new_stream()}};
  self.streams[2] = stream_on(optional_peer().id ? optional_peer() : target.device);
  if (device_has(WEIR_CAP_NATIVE_QUEUES)) self.busy_work = new_buffer(fitting_traffic(fitting_bytes(4 * MIB, 4), 2000));
  if (device_has(WEIR_CAP_KERNELS) && target.module[0]) self.module = test_module();
  for (spot each = 0; each < SPOTS; each++) {
    allocate(&self, each);
    if (self.models[each]) refresh(&self, each);
  }
  FINISH(self.streams[0]);
  return self;
}

static void drop_stage(stage *self) {
  for (spot each = 0; each < SPOTS; each++) {
    drop_buffer(&self->buffers[each]);
    if (is_host(each)) free(self->addresses[each]);
    free(self->models[each]);
  }
  drop_mirror(&self->noise);
  drop_buffer(&self->busy_work);
  drop_module(&self->module);
  for (size_t i = 0; i < COUNT(self->streams); i++) drop_stream(&self->streams[i]);
}

static bool kernels_reach(spot which) {
  return which <= DEVICE_3 || which == UNIFIED || (which <= PINNED_2 && device_has(WEIR_CAP_PINNED_MEMORY));
}

static bool is_possible(const stage *self, deed what) {
  if (!self->models[what.dst] || !self->models[what.src]) return false;
  if (what.verb == MIX) return self->module.id && kernels_reach(what.dst) && kernels_reach(what.src);
  if (what.verb == HOST_WRITES || what.verb == HOST_FLIPS) return self->addresses[what.dst];
  if (what.verb == COPY || what.verb == COPY_ROWS) return !is_host(what.dst) || !is_host(what.src);
  return !is_host(what.dst);
}

static void transfer(stage *self, weir_stream stream, spot dst, spot src, layout rows) {
  bool plain = rows.extent.rows == 1;
  size_t at = rows.dst.offset, size = rows.extent.width;
  weir_buffer to = self->buffers[dst], from = self->buffers[src];
  if (is_host(src)) {
    OK(plain ? weir_upload(stream, to, at, self->addresses[src] + at, size)
             : upload_rows(stream, to, self->addresses[src], rows));
  } else if (is_host(dst)) {
    OK(plain ? weir_download(stream, self->addresses[dst] + at, from, at, size)
             : download_rows(stream, self->addresses[dst], from, rows));
  } else {
    OK(plain ? weir_copy(stream, to, at, from, at, size) : copy_rows(stream, to, from, rows));
  }
  model_copy_rows(self->models[dst], self->models[src], rows);
}

static void mix(stage *self, weir_stream stream, deed what) {
  uint32_t count = fitting_items(self->size < KIB ? 16 : 256, 64), factor = (uint32_t)what.pattern[0] | 3;
  weir_grid grid = weir_grid_1d(count, fitting_group_size(64));
  weir_arg args[] = {weir_arg_buffer(self->buffers[what.dst], WEIR_READ_WRITE),
                     weir_arg_buffer(self->buffers[what.src], WEIR_READ), weir_arg_value(&count, sizeof count),
                     weir_arg_value(&factor, sizeof factor)};
  OK(weir_launch(stream, kernel_of(self->module, "mix_in"), &grid, args, COUNT(args)));
  uint32_t *out = (uint32_t *)self->models[what.dst], *in = (uint32_t *)self->models[what.src];
  for (uint32_t i = 0; i < count; i++) out[i] = out[i] * factor + in[i];
}

static void write_from_the_host(stage *self, weir_stream stream, deed what, size_t offset, size_t size) {
  uint8_t *model = self->models[what.dst] + offset;
  FINISH(stream);
  if (what.verb == HOST_WRITES) randomize(model, size);
  if (what.verb == HOST_FLIPS) model[size / 4 + random_below(size / 2)] ^= 0x10;
  memcpy(self->addresses[what.dst] + offset, model, size);
}

/* Strided work has four rows, with gaps at both ends. */
static void perform(stage *self, weir_stream stream, deed what, size_t offset, size_t size) {
  bool strided = what.verb == COPY_ROWS || what.verb == FILL_ROWS;
  rows_end end = {offset, {size / 4, size}};
  layout rows = {strided ? (weir_extent){size / 8, 4, 1} : (weir_extent){size, 1, 1}, end, end};
  weir_buffer dst = self->buffers[what.dst];
  if (what.verb == COPY || what.verb == COPY_ROWS) transfer(self, stream, what.dst, what.src, rows);
  if (what.verb == READ) transfer(self, stream, what.src, what.dst, rows);
  if (what.verb == FILL) OK(weir_fill(stream, dst, offset, size, what.pattern, what.width));
  if (what.verb == FILL_ROWS) OK(fill_rows(stream, dst, rows, what.pattern, what.width));
  if (what.verb == FILL || what.verb == FILL_ROWS)
    model_fill_rows(self->models[what.dst], rows, (const uint8_t *)what.pattern, what.width);
  if (what.verb == MIX) mix(self, stream, what);
  if (what.verb == HOST_WRITES || what.verb == HOST_FLIPS) write_from_the_host(self, stream, what, offset, size);
}

/* The new memory most likely has the address of the old, and what that last held. */
static void renew(stage *self, spot which, bool fills_it) {
  if (!fills_it) refresh(self, which);
  FINISH(self->streams[0]);
  drop_buffer(&self->buffers[which]);
  OK(weir_device_trim(which >= FAR_1 ? optional_peer() : target.device));
  allocate(self, which);
  if (fills_it) refresh(self, which);
}

static void check(const stage *self, spot which, const char *story) {
  char what[MIRROR_NOTE];
  (void)snprintf(what, sizeof what, "%s memory after %s", spot_names[which], story);
  if (is_host(which)) {
    FINISH(self->streams[0]);
    expect_bytes(self->models[which], self->addresses[which], self->size, what);
  } else {
    expect_contents(self->streams[0], self->buffers[which], 0, self->models[which], self->size, what);
  }
}

/* Busy work keeps the three pending together. Without the repeat, the disturbance must not be overtaken. */
static void play(stage *self, deed work, deed disturbance, bool repeats, bool by_peer) {
  char story[MIRROR_NOTE / 2];
  weir_stream own = self->streams[0], other = self->streams[random_below(3) == 0];
  bool in_part = self->size >= KIB && random_below(2);
  /* Either device may make a copy between the two. */
  if (disturbance.src == FAR_2 && by_peer) other = self->streams[2];
  refresh(self, work.dst);
  if (work.src != work.dst) refresh(self, work.src);
  if (self->busy_work.id && (!repeats || random_below(2))) {
    size_t half = buffer_info(self->busy_work).length / 2;
    OK(weir_copy(own, self->busy_work, 0, self->busy_work, half, half));
  }
  bool is_scalar = self->scalars;
  size_t offset = is_scalar ? self->size * 5 / 8 : 0, size = is_scalar ? 8 : self->size;
  perform(self, own, work, offset, size);
  OK(weir_stream_wait_stream(other, own));
  perform(self, other, disturbance, in_part ? self->size / 2 : 0, in_part ? self->size / 4 : self->size);
  OK(weir_stream_wait_stream(own, other));
  bool overwrites = repeats && !is_scalar && disturbance.dst == work.dst && (work.verb == COPY || work.verb == FILL);
  if (disturbance.verb == RENEW) renew(self, disturbance.dst, !overwrites);
  if (repeats) perform(self, own, work, offset, size);
  (void)snprintf(story, sizeof story, "%s of %zu bytes, then %s of its %s on %s stream%s", verb_names[work.verb], size,
                 verb_names[disturbance.verb], disturbance.dst == work.dst ? "destination" : "source",
                 own.id == other.id ? "the same" : "another", repeats ? ", and the first again" : "");
  check(self, work.dst, story);
  if (disturbance.dst != work.dst) check(self, work.src, story);
  if (disturbance.verb == READ) check(self, disturbance.src, story);
}

static bool is_plain(deed work) { return (work.verb == COPY || work.verb == FILL) && work.width <= 8; }

/* A change of one byte is never left out, since only large work is known by a sample of it. */
static void play_all(size_t size, size_t one_in, bool scalars) {
  stage self = new_stage(size);
  self.scalars = scalars;
  size_t plays = COUNT(works) * COUNT(disturbances) * 4, affordable = fitting_repeats(plays / one_in, 12);
  for (size_t i = 0; i < plays; i++) {
    deed work = works[i / 4 / COUNT(disturbances)], disturbance = disturbances[i / 4 % COUNT(disturbances)];
    disturbance.dst = i & 1 ? work.src : work.dst;
    bool is_chosen = random_below(plays) < affordable || disturbance.verb == HOST_FLIPS;
    bool is_new = (!(i & 1) || work.src != work.dst) && (!scalars || (is_plain(work) && i & 2));
    if (is_new && is_chosen && is_possible(&self, work) && is_possible(&self, disturbance))
      play(&self, work, disturbance, i & 2, (i & 2) == (size < KIB ? 2U : 0U));
  }
  drop_stage(&self);
}

#define ENTRIES "copy, fill, copy_strided, fill_strided, launch"

CASE(P5, work_counts_again_after_each_kind_of_disturbance, PLUGIN, .checks = "P3, P4, P11, P14", .entries = ENTRIES) {
  play_all(4 * KIB, UNDER_TSAN ? 8 : 1, false);
}

CASE(P5, small_work_counts_again_after_each_kind_of_disturbance, PLUGIN, .checks = "P3, P4, P11, P14",
     .entries = ENTRIES) {
  play_all(64, UNDER_TSAN ? 8 : 1, false);
  play_all(4 * KIB, UNDER_TSAN ? 8 : 1, true);
}

CASE(P5, large_work_counts_again_after_each_kind_of_disturbance, PLUGIN, .checks = "P3, P4, P11, P14",
     .entries = ENTRIES) {
  play_all(fitting_traffic(fitting_bytes(MIB, 2 * SPOTS), 2000), UNDER_SANITIZER ? 16 : 4, false);
}

/* A plugin that merges neighbours, or keeps its last pattern, must compare all of it. */
CASE(P4, fills_that_differ_in_one_byte_are_told_apart, PLUGIN, .checks = "P14", .entries = "fill, fill_strided") {
  stage self = new_stage(4 * KIB);
  for (verb each = FILL; each <= FILL_ROWS; each++) {
    for (deed fill = {each, DEVICE_1, DEVICE_1, 1, RANDOM_BYTES}; fill.width <= LONGEST_PATTERN; fill.width *= 2) {
      for (size_t part = 0; part < 32; part++) {
        ((uint8_t *)fill.pattern)[part / 2 % fill.width] ^= part % 2 ? 0x81 : 0;
        perform(&self, self.streams[0], fill, part * 128, 128);
      }
      check(&self, DEVICE_1, "fills of 128 bytes each, of which every second has one byte of its pattern changed");
    }
  }
  drop_stage(&self);
}

/* Each copy continues the last at both ends, and so looks like one that could be merged with it. */
CASE(P5, copy_that_continues_the_last_may_read_what_that_wrote, PLUGIN, .checks = "P3", .entries = "copy",
     .needs = WEIR_CAP_NATIVE_QUEUES) {
  enum { LINKS = 7 };
  SCOPED_STREAM stream = new_stream();
  for (trial t = trial_begin(); trial_next(&t);) {
    trial_occupy(&t, stream);
    for (size_t i = 0, size = 512; i < LINKS; i++)
      mirror_copy(stream, &t.middle, (i + 1) * size, &t.middle, i * size, size);
    for (size_t i = LINKS, size = 64; i > 0; i--)
      mirror_copy(stream, &t.result, (i - 1) * size, &t.result, i * size, size);
    trial_confirm(&t);
    mirror_check(stream, &t.middle);
    mirror_check(stream, &t.result);
  }
}

/* A plugin that keeps the descriptor of its last transfer must compare all of it. */
CASE(P14, layouts_that_differ_in_one_number_are_told_apart, PLUGIN, .entries = "copy_strided, fill_strided") {
  layout rows = {{16, 3, 2}, {0, {64, 512}}, {0, {64, 512}}};
  size_t *const numbers[] = {&rows.extent.width,    &rows.dst.offset,  &rows.dst.pitch.row,
                             &rows.dst.pitch.slice, &rows.src.offset,  &rows.src.pitch.row,
                             &rows.src.pitch.slice, &rows.extent.rows, &rows.extent.slices};
  SCOPED_STREAM stream = new_stream();
  SCOPED_MIRROR dst = new_mirror(2 * KIB), src = new_mirror(2 * KIB);
  for (size_t i = 0; i < 6 * COUNT(numbers); i++) {
    size_t way = i / 2 / COUNT(numbers), *changed = numbers[i / 2 % COUNT(numbers)];
    *changed ^= changed == &rows.extent.rows || changed == &rows.extent.slices ? 1 : 8;
    if (way == 0) mirror_copy_rows(stream, &dst, &src, rows);
    if (way == 1) mirror_upload_rows(stream, &dst, src.noise, rows);
    if (way == 2) mirror_fill_rows(stream, &dst, rows, 4);
    mirror_check(stream, &dst);
  }
}
